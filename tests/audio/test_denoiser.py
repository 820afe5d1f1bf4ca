"""`train --denoise`, and the example that it made."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from pesq import pesq
from pystoi import stoi

import edgernn
from edgernn.formats.front_end import DENOISER
from edgernn.formats.notes import read_notes
from edgernn.signal.audio import clip_values, real_values
from edgernn.signal.conventions import features_for
from edgernn.tasks.denoise import loss, scenes, sounds
from edgernn.tasks.denoise.material import read_material
from edgernn.tasks.denoise.scenes import Scene, Sound, scenes_of
from examples import audio_streams
from tests.audio.material import RATE, decibels, read, voice, write

EXAMPLE = Path(__file__).parents[2] / "examples" / "noise_suppression" / "model.keras"


def hiss(samples, seed=0, level=800):
    return np.random.default_rng(99 + seed).normal(0, level, samples).astype(np.int16)


def pairs(folder, count=2, seconds=2):
    for seed in range(count):
        clean = voice(seconds * RATE, seed)
        write(folder / "clean" / f"p{seed}_1.wav", clean)
        write(folder / "noisy" / f"p{seed}_1.wav", clean + hiss(len(clean), seed))
    return folder


@pytest.fixture(scope="module")
def background(tmp_path_factory):
    folder = tmp_path_factory.mktemp("background")
    for seed in range(17):
        write(folder / "speech" / f"{seed}-0.wav", voice(2 * RATE, seed))
    write(folder / "speech" / "99-0.wav", voice(2 * RATE) + hiss(2 * RATE))
    write(folder / "noise" / "fan.wav", hiss(5 * RATE))
    return folder


def test_speech_that_has_noise_is_left_out_and_whole_speakers_validate(background, capsys):
    training, validation = read_material(None, background)
    assert "Leaving out 1 recordings of speech" in capsys.readouterr().err
    assert (len(training.talk), len(validation.talk)) == (16, 1)
    rng = np.random.default_rng(0)
    assert [len(side.noises.draw(rng)) / RATE for side in (training, validation)] == [4.5, 0.5]


def test_neither_music_nor_noisy_speech_is_taken_for_clean_speech(tmp_path):
    write(tmp_path / "clean" / "a.wav", voice(20 * RATE))
    write(tmp_path / "noise" / "fan.wav", hiss(2 * RATE))
    write(tmp_path / "music" / "song.wav", voice(RATE, 1))
    from_data, _ = read_material(tmp_path, None)
    write(tmp_path / "noisy" / "a.wav", voice(20 * RATE, 2))
    for training in (from_data, read_material(None, tmp_path)[0]):
        assert (len(training.talk), len(training.noises)) == (1, 2)


def test_pairs_give_their_noise_by_itself_too(tmp_path):
    training, _ = read_material(pairs(tmp_path, 1, 25), None)
    noise = training.noises.draw(np.random.default_rng(0))
    assert decibels(hiss(25 * RATE)[: len(noise)], noise) > 40


def test_training_stops_without_both_speech_and_noise(background, tmp_path):
    for options, cause in [
        ({}, "no speech to learn from"),
        ({"background": background / "speech"}, "no noise to learn from"),
        ({"data": pairs(tmp_path / "few")}, r"4\.0 s of speech\. Give at least 20"),
        ({"background": background, "cell": "lstm"}, "--cell does not apply to taking the noise"),
    ]:
        with pytest.raises(edgernn.InputError, match=cause):
            edgernn.train(denoise=True, out=tmp_path / "m.keras", **options)


def test_a_scene_has_the_features_that_the_device_makes_of_its_samples():
    samples, front_end = voice(5120) + hiss(5120, level=30), features_for(DENOISER)
    power = Sound.of(np.pad(samples, 256) / 32768).power
    made = real_values(front_end, clip_values(front_end, samples[None]))[0]
    np.testing.assert_allclose(made, Scene(power, power, power, unit=1).features, atol=0.1)


def test_the_powers_of_a_mixture_are_those_of_the_sum_of_its_samples():
    speech, noise = voice(5120), hiss(5120)
    a, b, both = (Sound.of(x) for x in (speech, noise, speech + noise))
    np.testing.assert_allclose(
        a.power + b.power + 2 * a.overlap(b), both.power, rtol=0.02, atol=500
    )


@pytest.mark.parametrize("kind", sounds.NOISE_SHARES)
def test_each_kind_of_noise_makes_scenes_that_the_right_gains_mend(kind, background, monkeypatch):
    monkeypatch.setattr(sounds, "NOISE_SHARES", {kind: 1})
    made = list(islice(scenes_of(read_material(None, background)[0], np.random.default_rng(1)), 6))
    targets = np.stack([loss.targets_of(scene) for scene in made])
    ideal = np.stack([(scene.shared / (scene.noisy + 1e-12)).clip(0, 1) for scene in made])
    ones, right, none = (np.mean(loss.loss(targets, g)) for g in (1 + 0 * ideal, ideal, 0 * ideal))
    assert right < 0.8 * ones and right < 0.5 * none


def test_silent_sounds_make_scenes_too(background, monkeypatch):
    monkeypatch.setattr(sounds, "noise", lambda *_: np.zeros(scenes.SCENE_SAMPLES))
    for scene in islice(scenes_of(read_material(None, background)[0], np.random.default_rng(1)), 6):
        assert np.isfinite(loss.targets_of(scene)).all() and np.isfinite(scene.features).all()


def test_a_recordings_own_noise_is_no_part_of_the_target():
    clean, own = (Sound.of(x).power for x in (voice(RATE), voice(RATE) + hiss(RATE, level=100)))
    kept, is_pause = own * scenes._without_own_noise(own), clean.sum(1) < 0.01 * clean.sum(1).mean()
    assert kept[is_pause].sum() < 0.6 * own[is_pause].sum() and kept.sum() > 0.95 * clean.sum()


def test_the_disturbance_ranks_noisy_speech_as_pesq_does(real_data):
    folder, length = real_data / "data" / "background" / "train", 129 * 256
    (clean,) = audio_streams.streams(folder, [(-26, 90)], length / RATE)
    level, found = scenes._level(Sound.of(clean).power), []
    for seed, (smoothing, size) in enumerate(
        [(1, 1e-3), (1, 1e-2), (30, 0.01), (30, 0.05), (4, 3e-3)]
    ):
        noise = np.convolve(hiss(length, seed), np.ones(smoothing), "same")
        noisy = clean + noise * size / noise.std()
        cells = [(Sound.of(x).power / level @ loss.TO_CELLS)[None] for x in (noisy, clean)]
        found.append((float(loss.disturbance(*cells)[0]), pesq(RATE, clean, noisy, "wb")))
    assert np.corrcoef(np.transpose(found))[0, 1] < -0.9


def test_a_trained_denoiser_needs_no_option_to_export_and_takes_noise_out(
    background, tmp_path, monkeypatch
):
    from edgernn.tasks.denoise import trainer

    monkeypatch.setattr(trainer, "STEPS_PER_EPOCH", 25)
    monkeypatch.setattr(trainer, "VALIDATION_SCENES", 12)
    data, model = pairs(tmp_path / "pairs"), tmp_path / "model.keras"
    trained = edgernn.train(data, denoise=True, background=background, units=8, epochs=2, out=model)
    assert trained["metric"] == "si_sdr" and len(trained["history"]) == 2
    edgernn.export(model, out=tmp_path / "net")
    report = edgernn.evaluate(tmp_path / "net", data)
    assert report["si_sdr"] > report["noisy_si_sdr"] + 2
    assert report["si_sdr"] == pytest.approx(report["float_si_sdr"], abs=0.2)
    assert read_notes(model)[0].audio == DENOISER


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    out = tmp_path_factory.mktemp("example")
    edgernn.export(EXAMPLE, out=out, max_flash=192, max_instructions=16e6 / 62.5)
    return out


def test_the_example_cleans_a_file_on_the_emulated_m4(example, tmp_path):
    noisy = write(tmp_path / "noisy.wav", voice(3000) + hiss(3000))
    edgernn.run(example, noisy, out=tmp_path / "here.wav")
    edgernn.run(example, noisy, out=tmp_path / "there.wav", device="qemu-m4")
    np.testing.assert_equal(read(tmp_path / "there.wav"), read(tmp_path / "here.wav"))


def test_no_sound_is_beyond_the_examples_input(example, tmp_path):
    waves = [np.sign(np.sin(np.arange(2000) * step)) * 32767 for step in (0.01, 0.7, 3)]
    sound = write(tmp_path / "loud.wav", np.int16(np.concatenate([np.zeros(2000), *waves])))
    assert edgernn.run(example, sound, out=tmp_path / "out.wav")["clipped"] == 0
    assert not read(tmp_path / "out.wav")[:1400].any()


def test_evaluate_gives_the_libraries_scores_for_real_speech(example, real_data, tmp_path):
    folder = real_data / "data" / "background" / "test"
    cleans, noisy = (audio_streams.streams(folder, [(-26, snr)] * 8, 4) for snr in (200, 8))
    for index, sides in enumerate(zip(cleans, noisy, strict=True)):
        for side, samples in zip(("clean", "noisy"), sides, strict=True):
            write(tmp_path / "pairs" / side / f"{index}.wav", samples)
    report = edgernn.evaluate(example, tmp_path / "pairs")
    edgernn.run(example, tmp_path / "pairs" / "noisy", out=tmp_path / "out")
    sides = [
        [read(tmp_path / side / f"{n}.wav") / 32768 for side in ("pairs/clean", "out")]
        for n in range(8)
    ]
    assert report["pesq"] == pytest.approx(np.mean([pesq(RATE, *x, "wb") for x in sides]), abs=1e-3)
    assert report["stoi"] == pytest.approx(np.mean([stoi(*x, RATE) for x in sides]), abs=1e-3)
    assert report["noisy_si_sdr"] == pytest.approx(8, abs=0.3)
    assert report["pesq"] > report["noisy_pesq"] + 0.3 and report["si_sdr"] > 10
    assert abs(report["pesq"] - report["float_pesq"]) < 0.05


def test_the_report_draws_spectrograms_with_or_without_scores(example, tmp_path, monkeypatch):
    monkeypatch.setattr("edgernn.commands.report.bench", lambda *_, **__: raise_no_tools())
    data = pairs(tmp_path / "pairs", seconds=1)
    for given, pictures in [(data, 2), (data / "noisy" / "p0_1.wav", 1)]:
        page = Path(edgernn.report(example, given, out=tmp_path / "page.html")["out"]).read_text()
        assert page.count("Spectrograms of a recording") == pictures
        assert ("SI-SDR" in page) == given.is_dir()


def raise_no_tools():
    raise edgernn.ToolError("There is no emulator.")
