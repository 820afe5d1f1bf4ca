"""What the keyword trainer does with its data and options, in runs of two steps."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

from edgernn.tasks.keywords import mixes, networks, trainer
from edgernn.tasks.keywords.examples import KeywordData, read_keyword_data
from edgernn.tasks.keywords.levels import BANDS, FRAME_RATE, LEVELS_IN_A_FEATURE
from edgernn.tasks.keywords.material import Material, Word
from edgernn.tasks.keywords.scenes import WANTED, Composer
from edgernn.tasks.keywords.settings import KeywordSettings

TINY = {"units": 2, "filters": 0, "epochs": 1}
HARD_FRAME = 7000


@pytest.fixture(autouse=True)
def two_steps(monkeypatch):
    monkeypatch.setattr(trainer, "STEPS_PER_EPOCH", (2, 2))


def by_loudness(features):
    """Stands for a trained network: the keyword's log odds are the mean feature, less 16."""
    keyword = 1 / (1 + np.exp(16 - features.mean(axis=2)))
    return np.stack([keyword, 1 - keyword, np.zeros_like(keyword)], axis=2)


@pytest.fixture
def train(monkeypatch):
    """Gives the threshold, the false accepts an hour at it, and the composer of the scenes."""
    network = SimpleNamespace(predict_on_batch=by_loudness, count_params=lambda: 0)
    composers = []

    class KeptComposer(Composer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.arguments = arguments
            composers.append(self)

    monkeypatch.setattr(networks, "plain_network", lambda *_: network)
    monkeypatch.setattr(networks, "copy_folded", lambda *_: None)
    monkeypatch.setattr(trainer, "Composer", KeptComposer)

    def run(data, **options):
        trained = trainer.KeywordTrainer(data).train(KeywordSettings(**TINY, **options))
        (row,) = trained.thresholds
        assert trained.notes.thresholds == [row.threshold, None, None]
        return row.threshold, row.false_accepts_per_hour, composers[-1]

    return run


def data_with_talk(loudest):
    """Ten minutes of talk have a burst each second, and the louder ones are ever rarer."""
    features = np.random.default_rng(0).exponential(1.0, 600)
    talk = np.zeros((600, FRAME_RATE, BANDS), np.uint8)
    talk[:, :8] = LEVELS_IN_A_FEATURE * (features - features.max() + loudest)[:, None, None]
    speech = np.full((20_000, BANDS), 40, np.uint8)
    speech[HARD_FRAME - 4 : HARD_FRAME + 4] = 200
    words = [Word(np.full((50, BANDS), 40, np.uint8), label, 10, 35) for label in (0, 1)]
    material = Material.join(1, 3, words, [speech])
    shout = np.random.default_rng(0).integers(-30_000, 30_000, 8000).astype(np.int16)
    return KeywordData(
        labels=["go", "unknown", "silence"],
        material=material,
        calibration=material,
        validation_clips=[shout],
        validation_labels=np.array([0]),
        validation_talk=[talk.reshape(-1, BANDS)],
        typed_count=0,
        scripts=[],
        heard_bands=BANDS,
    )


def test_the_threshold_follows_the_false_accepts_that_were_asked_for(train):
    (strict, few, _), (lax, many, _) = (train(data_with_talk(18), false_accepts=n) for n in (5, 60))
    assert strict > lax and 20 < many <= 60
    assert few <= 6  # one false accept in the ten minutes


def test_a_background_that_can_say_no_clip_lowers_no_threshold(train, monkeypatch, capsys):
    monkeypatch.setattr(trainer, "material_to_learn", lambda data, *_: data.material)
    threshold, rate, _ = train(replace(data_with_talk(10), scripts=[[1]]), false_accepts=60)
    assert threshold >= 0.4 and rate is None
    assert "trusted as talk" in capsys.readouterr().err


def test_a_typed_phrase_has_its_own_mix_and_is_allowed_more_peaks_in_the_scored_talk(train):
    typed, recorded = (train(replace(data_with_talk(18), typed_count=count)) for count in (1, 0))
    assert typed[0] < recorded[0]
    assert (typed[2].arguments[-1], recorded[2].arguments[-1]) == (mixes.TYPED, mixes.RECORDED)


def test_after_an_epoch_the_speech_that_fired_it_is_drawn_more_often(train):
    def share(composer):
        return (abs(composer.scenes(200).sources - HARD_FRAME) < 3).any(axis=1).mean()

    data = data_with_talk(8)
    assert share(Composer(data.material, np.random.default_rng(0))) < 0.03
    assert share(train(data)[2]) > 0.1


def test_a_single_phrase_with_copies_is_heard_less_often(train, monkeypatch):
    """The copy is long, so it also makes the scenes longer."""

    def share(copies):
        def with_copies(data, *_):
            return data.material.with_copies([0] * copies, [np.arange(100)] * copies)

        monkeypatch.setattr(trainer, "material_to_learn", with_copies)
        return (
            (train(data_with_talk(8))[2].scenes(400).demands[..., 0] == WANTED).any(axis=1).mean()
        )

    assert share(copies=1) < 0.8 * share(copies=0)


def hiss(path, rate, seconds=0.5):
    """Always saved at 16 kHz, whatever the rate that it once had."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).normal(0, 0.1, int(rate * seconds))
    soundfile.write(path, soxr.resample(noise, rate, 16_000), 16_000)


def read(folder, rates_of_go, rate_of_talk):
    for speaker, rate in enumerate(rates_of_go):
        hiss(folder / "clips" / "go" / f"s{speaker}_1.wav", rate)
        hiss(folder / "clips" / "stop" / f"s{speaker}_1.wav", 16_000)
    hiss(folder / "talk.wav", rate_of_talk, 4)
    return read_keyword_data(folder / "clips", KeywordSettings(background=folder / "talk.wav"))


def test_a_model_of_telephone_clips_is_not_swayed_by_the_sound_that_they_lack(tmp_path, capsys):
    data = read(tmp_path, [8000] * 6, 16_000)
    assert "no sound above 4 kHz: clips of 'go'." in capsys.readouterr().err
    model = trainer.KeywordTrainer(data).train(KeywordSettings(**TINY)).model
    features = np.random.default_rng(0).uniform(5, 15, (1, 9, 2, BANDS)).astype(np.float32)

    def answer(gains):
        return model.predict_on_batch((features * gains).reshape(1, 9, -1))

    np.testing.assert_equal(answer(np.arange(BANDS) < 23), answer(1))
    assert not np.allclose(answer(np.arange(BANDS) < 22), answer(1))


@pytest.mark.parametrize(
    ("rates_of_go", "rate_of_talk", "bands"),
    [([16_000] * 6, 8000, 23), ([8000, *[16_000] * 5], 16_000, BANDS)],
)
def test_telephone_talk_counts_too_but_not_a_few_clips(tmp_path, rates_of_go, rate_of_talk, bands):
    assert read(tmp_path, rates_of_go, rate_of_talk).heard_bands == bands
