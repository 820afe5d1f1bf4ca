"""The parts of keyword training: scenes, hard negatives, thresholds, warnings and folding."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgernn.data.audio.background import BackgroundFile
from edgernn.data.audio.clips import Clip
from edgernn.tasks.keywords import advice, mixes, networks, thresholds
from edgernn.tasks.keywords.levels import BANDS, levels_of
from edgernn.tasks.keywords.material import Material, Word
from edgernn.tasks.keywords.scenes import FORBIDDEN, WANTED, Composer
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.keywords.talk import Talk
from edgernn.training.trained import Threshold


@pytest.fixture
def composer():
    def steady(frames):
        return np.full((frames, BANDS), 120, np.uint8)

    words = [Word(steady(50), label, 10, 35) for label in (0, 1, 2, 2, 2)]
    return Composer(Material.join(2, 4, words, [steady(20_000)]), np.random.default_rng(0))


def test_blocks_of_any_length_give_the_same_levels():
    samples = np.random.default_rng(0).integers(-3000, 3000, 9000).astype(np.int16)
    np.testing.assert_equal(levels_of(np.split(samples, [100, 101, 4000])), levels_of([samples]))


def test_a_keyword_is_wanted_around_its_end_and_forbidden_where_it_is_not_said(composer):
    scenes, material = composer.scenes(200), composer.material
    for label in (0, 1):
        first, end = material.sounds[label]
        is_said = (scenes.sources >= first) & (scenes.sources < end)
        assert is_said.any(axis=1).sum() > 30
        for said, demands in zip(is_said, scenes.demands[..., label], strict=True):
            last_frames = np.flatnonzero(said & ~np.append(said[1:], False))
            assert (demands[last_frames] > FORBIDDEN).all()
            assert all(
                np.abs(last_frames - frame).min() < 21
                for frame in np.flatnonzero(demands == WANTED)
            )
            assert (demands == WANTED).any() == said.any()


def test_many_keywords_follow_straight_on_from_speech(composer):
    sources, material = composer.scenes(1500).sources, composer.material
    rows, starts = np.nonzero(sources[:, 4:] == material.sounds[0, 0])
    assert np.isin(sources[rows, starts], material.speech).mean() > 0.06


def test_what_was_taken_for_a_keyword_is_drawn_more_often(composer):
    material = composer.material
    moment, word = 7000, material.sounds[3, 1]
    material.levels[[moment, word]] = 255

    def share_with(frame):
        return np.mean([(abs(composer.scenes(100).sources - frame) < 3).any(axis=1) for _ in "ab"])

    before = share_with(moment), share_with(word)
    composer.hard.listen(lambda features: (features[:, :, :1] > 30).astype(float))
    assert before[0] < 0.02 and share_with(moment) > 0.2
    assert share_with(word) > 1.3 * before[1]


def test_a_typed_phrase_varies_more_in_pace_and_may_lose_its_start(composer):
    material, (first, end) = composer.material, composer.material.sounds[0]

    def lengths_and_starts(mix):
        sources = Composer(material, np.random.default_rng(0), mix).scenes(600).sources
        is_said = (sources >= first) & (sources < end)
        is_once = np.diff(is_said.astype(int), axis=1, prepend=0).clip(0).sum(axis=1) == 1
        starts = sources[np.arange(len(sources)), is_said.argmax(axis=1)]
        return is_said.sum(axis=1)[is_once], starts[is_once] - first

    (usual, whole), (varied, cut) = map(lengths_and_starts, (mixes.RECORDED, mixes.TYPED))
    assert varied.std() > 1.35 * usual.std()
    assert (cut > 0).mean() > (whole > 0).mean() + 0.04


def test_a_typed_phrases_near_misses_are_not_dwelt_on(composer):
    material = composer.material
    material.levels[word := material.sounds[3, 1]] = 255

    def share(mix):
        mixed = Composer(material, np.random.default_rng(0), mix)
        mixed.hard.listen(lambda features: (features[:, :, :1] > 30).astype(float))
        return (mixed.scenes(400).sources == word - 10).any(axis=1).mean()

    assert share(mixes.TYPED) < 0.75 * share(mixes.RECORDED)


def peaks(hours, counts, seed, slope=1.0):
    """Each keyword's peaks thin out by e for every `slope` in log odds, from `counts` at -4."""
    rng = np.random.default_rng(seed)
    keywords = np.repeat(np.arange(len(counts)), np.multiply(counts, hours).astype(int))
    log_odds = rng.exponential(slope, len(keywords)) - 4
    order = np.argsort(-log_odds)
    rates = np.full(len(order), 1 / hours)
    return thresholds.Peaks(log_odds[order], keywords[order], rates, rates > 0, hours)


@pytest.mark.parametrize("rate", [0.5, 2, 20])
def test_thresholds_hold_the_rate_on_other_talk_even_where_it_is_too_low_to_count(rate):
    counts, found = [400, 100, 100], []
    other_talk = peaks(200, counts, 99)
    for seed in range(41):
        chosen = thresholds.choose_thresholds(peaks(2, counts, seed), 3, rate)
        found.append(sum(thresholds.rates_at(other_talk, chosen)))
        counted = sum(thresholds.rates_at(peaks(2, counts, seed), chosen))
        assert counted <= thresholds.most_by_luck(rate, 2)
        assert chosen[0] >= max(chosen[1:])
    assert 0.6 * rate < np.median(found) < 1.3 * rate


def threshold_in_log_odds(found):
    (threshold,) = thresholds.choose_thresholds(found, 1, 1)
    return np.log(threshold / (1 - threshold))


def test_four_minutes_of_talk_give_a_steady_threshold_even_with_one_high_peak():
    found = []
    for seed in range(40):
        little = peaks(1 / 15, [13_500], seed)
        little.log_odds[0] += 8
        found.append(threshold_in_log_odds(little))
    assert np.abs(np.array(found) - (np.log(13_500) - 4)).max() < 0.5


def test_the_low_peaks_of_half_a_minute_of_talk_do_not_make_a_keyword_deaf():
    little = peaks(1 / 120, [18_000], 0)
    little.log_odds[:] -= 4
    little.log_odds[-10:] -= np.linspace(0, 3, 10)  # as in pauses
    assert abs(threshold_in_log_odds(little) - (np.log(18_000) - 8)) < 0.5


def test_a_network_whose_scores_are_far_from_usual_is_judged_by_its_own():
    timid = peaks(1, [400], 0, slope=0.3)
    timid.log_odds[:] += 3
    assert threshold_in_log_odds(timid) < timid.log_odds[0] + 1.5


def test_hushed_talk_is_not_believed_but_a_high_rate_lowers_the_threshold():
    hushed = peaks(2, [100], 0)
    hushed.log_odds[:] -= 10
    assert [thresholds.choose_thresholds(hushed, 1, rate) for rate in (1, 4)] == [[0.5], [0.2]]


def test_talk_is_also_heard_in_other_orders_and_with_pauses():
    def scorer(features):  # fires where sound gives way to silence
        loud = features[:, ::2].mean(axis=2, keepdims=True) > 1
        return (np.roll(loud, 1, axis=1) & ~loud) * 0.9

    unbroken = np.full((2000, BANDS), 100, np.uint8)
    assert thresholds.rates_at(thresholds.peaks_in([unbroken], scorer), [0.5])[0] > 100


def test_for_several_phrases_syllables_are_heard_in_orders_that_the_talk_never_has():
    def scorer(features):  # fires on three sounds in a row that lie far apart in the talk
        sound = features[:, ::2].mean(axis=2, keepdims=True)
        low, middle, high = (np.abs(sound - level) < 4 for level in (8, 18, 28))
        return (np.roll(low, 8, axis=1) & np.roll(high, 4, axis=1) & middle) * 0.9

    talk = np.repeat([56, 126, 196], 2000).astype(np.uint8)[:, None].repeat(BANDS, axis=1)
    by_words, by_syllables = (
        thresholds.rates_at(thresholds.peaks_in([talk], scorer, shuffle), [0.5])[0]
        for shuffle in (thresholds.shuffle_for(1, True), thresholds.shuffle_for(2, True))
    )
    assert by_syllables > 5 * by_words and by_syllables > 100


def test_a_few_true_sayings_in_the_talk_do_not_make_a_keyword_deaf():
    usual, said = peaks(2, [100], 0), peaks(2, [100], 0)
    said.log_odds[:6] = 12
    (low,), (high,) = (thresholds.choose_thresholds(own, 1, 1) for own in (usual, said))
    assert 1 < np.log(high / (1 - high) * (1 - low) / low) < 4


def test_a_peak_counts_once_and_no_source_for_more_than_an_hour():
    def scorer(features):
        return (features[:, ::2, :1] > 20) * 0.9

    short, long = (np.zeros((frames, BANDS), np.uint8) for frames in (18_000, 360_000))
    short[500:510] = 200
    found = thresholds.peaks_in([short, long], scorer)
    assert thresholds.rates_at(thresholds.as_recorded(found), [0.5]) == pytest.approx([1 / 1.1])


def test_what_ruins_a_model_is_named(capsys):
    def said(check, *given):
        check(*given)
        return capsys.readouterr().err

    def clips(count, speakers):
        return [Clip(Path(), "go", str(index % speakers)) for index in range(count)]

    assert not said(advice.check_clips, clips(100, 10), ["go"])
    assert "few clips of go (99)" in said(advice.check_clips, clips(99, 10), ["go"])
    assert "few speakers of go (2)" in said(advice.check_clips, clips(100, 2), ["go"])
    assert "no background speech" in said(advice.check_talk, Talk())

    deaf = Threshold(label="go", threshold=0.9, clips=10, misses=4, false_accepts_per_hour=0)
    assert "misses many validation clips of go" in said(advice.check_misses, [deaf])
    assert not said(advice.check_misses, [replace(deaf, misses=2)])

    talk = [BackgroundFile(Path(), 600, False, "", "", "my dear sir, my dear madam")] * 2
    warning = said(advice.check_rarity, talk, ["my dear", "hey lantern"])
    assert "'my dear' is too common" in warning and "lantern" not in warning


@pytest.mark.parametrize("heard_bands", [BANDS, 23])
@pytest.mark.parametrize("options", [{"size": "small"}, {"filters": 0, "units": 8}])
def test_the_saved_network_computes_what_the_trained_one_does(options, heard_bands):
    settings = KeywordSettings(**options)
    trained, saved = (
        networks.training_network(settings, 2, 9, 3, heard_bands),
        networks.plain_network(settings, 3),
    )
    networks.copy_folded(trained, saved)
    features = np.random.default_rng(0).uniform(0, 25, (2, 9, 2 * BANDS)).astype(np.float32)
    odds = np.exp(trained(features))
    np.testing.assert_allclose(saved(features), odds / odds.sum(axis=2, keepdims=True), atol=1e-5)
