"""Clips that are said again with pieces of the background, and the phonemes that guide it."""

import io
import itertools
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

from edgernn.tasks.keywords import loss, networks, rebuilding
from edgernn.tasks.keywords.examples import KeywordData
from edgernn.tasks.keywords.levels import BANDS, levels_of
from edgernn.tasks.keywords.material import NO_PHONEME, Material, Word
from edgernn.tasks.keywords.phonemes import SURE, phonemes_in, with_script
from edgernn.tasks.keywords.scenes import Composer
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.keywords.trainer import material_to_learn
from edgernn.voices.phonemes import SOUNDS, sounds_of

SHE, ZOO = sounds_of(["S", "'i:"]), sounds_of(["z", "'u:"])
TALK = (
    "She sees the cheese machine. Soon the moon is seen in the blue room. Please choose a sheep. "
    "Who sells the shoes? We need these keys. The sea is deep, and two geese feed on the beach."
)


def said(text, voice="en-us"):
    wav = subprocess.run(["espeak-ng", "--stdout", "-v", voice, text], capture_output=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wav), dtype="int16")
    return levels_of([soxr.resample(samples, rate, 16_000)])


@pytest.fixture(scope="module")
def material():
    words = [Word.whole(said(text, "en-us+f3"), label) for label, text in enumerate(["she", "zoo"])]
    return Material.join(1, 3, words, [said(TALK)])


@pytest.fixture(scope="module")
def heard(material):
    return phonemes_in(material.levels)


def test_the_body_names_each_phoneme_at_its_own_step(material, heard):
    first, end = material.clips[0] // 2
    named = [SOUNDS[index] for index in heard[first:end].argmax(axis=1)]
    assert len(heard) == (len(material.levels) + 1) // 2
    assert "sh" in named[:3] and "iy" in named[4:9]


def sure_of(names):
    return (SURE * np.eye(len(SOUNDS))[list(map(SOUNDS.index, names.split()))]).astype(np.uint8)


def test_a_misheard_sound_gives_way_to_the_script_and_the_timing_is_kept():
    told = with_script(sure_of("silence sh sh sh m z uw uw silence"), SHE + ZOO)
    named = " ".join(SOUNDS[index] for index in told.argmax(axis=1))
    assert named == "silence sh sh sh iy z uw uw silence"
    np.testing.assert_allclose(np.linalg.norm(told, axis=1), SURE, atol=2)


def test_a_clip_that_is_too_short_for_its_script_stays_as_it_was_heard():
    np.testing.assert_equal(with_script(sure_of("sh iy"), 4 * ZOO), sure_of("sh iy"))


def test_the_phonemes_to_learn_follow_each_clips_script(material):
    data = KeywordData([], material, material, [], np.zeros(0), [], 1, [ZOO], BANDS)
    learned = material_to_learn(data, np.random.default_rng(0))
    start, end = material.clips[0]  # which says "she"
    assert set(learned.phonemes[start + 2 : end - 2]) - {0} == set(ZOO)


def test_a_copy_is_made_of_the_speech_that_sounds_like_it(material, heard):
    rebuilt = rebuilding.with_rebuilt_clips(material, heard, [0, 1], np.random.default_rng(0))
    assert sorted(rebuilt.labels[2:]) == [0, 1]
    speech = {frame.tobytes() for frame in material.levels[material.speech]}
    for first, end in rebuilt.clips[2:]:
        assert all(frame.tobytes() in speech for frame in rebuilt.levels[first:end])
    first, end = rebuilt.clips[2:][rebuilt.labels[2:] == 0][0]
    named = [SOUNDS[index] for index in phonemes_in(rebuilt.levels)[first // 2 :].argmax(axis=1)]
    assert "sh" in named[:4] and "iy" in named[4:10]


def test_noise_that_is_filed_as_speech_is_not_learned_as_the_phrase(material, capsys):
    words = [Word.whole(material.levels[slice(*material.clips[0])], 0)]
    noisy = Material.join(1, 3, words, [material.levels[material.noise]])
    rng = np.random.default_rng(0)
    assert (
        len(rebuilding.with_rebuilt_clips(noisy, phonemes_in(noisy.levels), [0], rng).labels) == 1
    )
    assert "gave 0 of 1 copies" in capsys.readouterr().err


def test_the_path_is_the_best_of_all():
    rng = np.random.default_rng(0)
    costs = {1: 0, 2: rebuilding.SKIP, 0: rebuilding.STAY}
    for _ in range(20):
        pool, *clips = (rng.normal(0, 0.4, (steps, 2)) for steps in (6, 4, 1, 3))
        for clip, path in zip(clips, rebuilding.best_paths(clips, pool), strict=True):

            def merit(steps, clip=clip, pool=pool):
                moves = sum(costs.get(move, rebuilding.JUMP) for move in np.diff(steps))
                return (clip * pool[list(steps)]).sum() - moves

            best = max(map(merit, itertools.product(range(len(pool)), repeat=len(clip))))
            assert merit(path) == pytest.approx(best)


@pytest.mark.parametrize(("scripts", "words"), [([], 2), ([SHE], 5)])
def test_only_synthesized_clips_are_rebuilt_and_bring_phonemes(material, scripts, words):
    data = KeywordData([], material, material, [], np.zeros(0), [], 1, scripts, BANDS)
    learned = material_to_learn(data, np.random.default_rng(0))
    assert len(learned.labels) == words
    assert set(learned.phonemes != NO_PHONEME) == {bool(scripts)}


def test_a_network_starts_out_naming_the_phonemes_that_the_loss_asks_for(material):
    data = KeywordData([], material, material, [], np.zeros(0), [], 1, [SHE, ZOO], BANDS)
    rng, settings = np.random.default_rng(0), KeywordSettings()
    scenes = Composer(material_to_learn(data, rng), rng).scenes(24)
    model = networks.training_network(settings, 24, 64, 3 + networks.PHONEMES)
    assert networks.start_from_body(model, settings, networks.PHONEMES)
    logits, targets = np.array(model(scenes.features.reshape(24, 64, -1))), loss.targets_of(scenes)
    is_sound = targets[..., -1] > 0
    assert (logits[..., 3:].argmax(axis=2) == targets[..., -1])[is_sound].mean() > 0.3

    forgetful = np.concatenate([logits[..., :3], logits[..., :2:-1]], axis=2)

    def cost_of_forgetting(knows_phonemes):
        with_it, without = (loss.loss(1, knows_phonemes, targets, x) for x in (logits, forgetful))
        return np.mean(without - with_it)

    assert cost_of_forgetting(True) > 1 and cost_of_forgetting(False) == 0
