"""Models that give a mask or a spectrum, from samples to samples."""

import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile

import edgernn
from edgernn.formats.export_folder import open_export
from tests.audio.material import (
    MFCC,
    RATE,
    SPECTRUM,
    constant,
    decibels,
    exported,
    masking,
    read,
    save_model,
    voice,
    write,
)
from tests.firmware_export.program import SELF_TEST, Program, run

MASK = SPECTRUM | {"gives": "mask"}
NOISE = np.random.default_rng(0).normal(size=5000)
SOUNDS = {
    "silence": np.zeros(5000),
    "one step": NOISE.clip(-1, 1),
    "whisper": 30 * NOISE,
    "speech": voice(5000),
    "tone": 32767 * np.sin(np.arange(5000) / 7),
    "square": np.where(np.arange(5000) // 40 % 2, 32767, -32768),
    "loud noise": np.sign(NOISE) * 32767,
    "a few samples": np.array([5, -30_000, 7]),
}


def cleaned(export, folder, sounds, rate=RATE, **options):
    for name, samples in sounds.items():
        write(folder / "noisy" / f"{name}.wav", np.rint(samples).astype(np.int16), rate)
    edgernn.run(export, folder / "noisy", out=folder / "cleaned", **options)
    return {name: read(folder / "cleaned" / f"{name}.wav") for name in sounds}


@pytest.mark.parametrize(
    "keys",
    [
        {"window": 512, "hop": 256},
        {"window": 512, "hop": 128, "taper": "rectangular", "power": 1},
        {"window": 400, "fft": 512, "hop": 160, "taper": "hann"},
        {"window": 320, "hop": 160, "like": "tensorflow", "power": 2, "log": "ln", "add": 1e-6},
        {"window": 960, "hop": 480, "taper": "vorbis", "sample_rate": 48_000, "power": 1},
    ],
    ids=str,
)
def test_a_mask_of_ones_gives_every_sound_back(keys, tmp_path):
    bins = max(keys["window"], 512) // 2 + 1
    frame = bins if "power" in keys else (bins, 2)
    export = exported(tmp_path, constant([1] * bins), frame, MASK | keys, lengths=[4000])
    results = cleaned(export, tmp_path, SOUNDS, keys.get("sample_rate", RATE))
    for name, samples in SOUNDS.items():
        assert decibels(np.rint(samples), results[name]) >= 60, name


@pytest.mark.parametrize(
    ("network", "frame", "gives", "gain", "least"),
    [
        (constant([3, 0] * 33), (33, 2), "mask", 3, 60),
        (constant([0.25] * 33 + [0] * 33), (2, 33), "mask", 0.25, 55),
        ("halved", (33, 2), "spectrum", 0.5, 45),
        ("halved", (2, 33), "spectrum", 0.5, 45),
    ],
)
def test_complex_results_are_read_in_the_models_order(network, frame, gives, gain, least, tmp_path):
    export = exported(tmp_path, network, frame, SPECTRUM | {"gives": gives})
    speech = voice(3000, 20, 2000)
    assert (
        decibels(gain * speech.astype(float), cleaned(export, tmp_path, {"a": speech})["a"]) > least
    )
    assert edgernn.verify(export, device="host")["passed"]


@pytest.mark.parametrize(("like", "first"), [("torch", -32), ("tf.signal", 0)])
def test_the_frames_lie_where_the_librarys_do(like, first, tmp_path):
    gains, speech = np.arange(33) % 2, voice(1000)
    keys = MASK | {"like": like, "hop": 20, "power": 1}
    export = exported(tmp_path, constant(gains), 33, keys, lengths=[400] * 2)
    taper, sums = np.sin(np.pi * np.arange(64) / 64), np.zeros((2, 1000))
    for start in range(first + 40, 930, 20):
        frame = np.fft.irfft(gains * np.fft.rfft(speech[start : start + 64] * taper))
        sums[:, start : start + 64] += frame * taper, taper**2
    heard = cleaned(export, tmp_path, {"a": speech})["a"]
    assert decibels(sums[0, 100:900] / sums[1, 100:900], heard[100:900]) > 50
    assert edgernn.verify(export, device="host")["passed"]


def test_a_part_mask_has_a_gain_for_each_part(tmp_path):
    keys = SPECTRUM | {"gives": "part-mask"}
    export = exported(tmp_path, constant([1, 0] * 33), (33, 2), keys, lengths=[400] * 2)
    turns = np.arange(3000) * np.pi / 2  # every frame starts at the same phase
    heard = cleaned(export, tmp_path, {"a": 9000 * (np.cos(turns) + np.sin(turns))})["a"]
    assert decibels(9000 * np.cos(turns)[100:-100], heard[100:-100]) > 40
    assert edgernn.verify(export, device="host")["passed"]


def test_a_mask_with_a_one_for_each_part_gives_the_sound_back(tmp_path):
    export = exported(tmp_path, constant([1] * 66), 66, MASK, lengths=[400] * 2)
    assert decibels(voice(1000), cleaned(export, tmp_path, {"a": voice(1000)})["a"]) > 60


def test_the_next_model_in_a_folder_does_not_inherit_a_part_mask(tmp_path):
    export = exported(tmp_path, constant([1] * 66), 66, MASK, lengths=[400] * 2)
    other = save_model(tmp_path / "complex.onnx", constant([1, 0] * 33), 66)
    with pytest.raises(edgernn.InputError, match="Give --front-end again"):
        edgernn.export(other, calibration=tmp_path / "clips", out=export)


def test_a_complex_mask_turns_the_phase_forwards(tmp_path):
    export = exported(tmp_path, constant([np.cos(0.3), np.sin(0.3)] * 33), (33, 2), MASK)
    turns = np.arange(3000) * np.pi / 2
    heard = cleaned(export, tmp_path, {"a": 9000 * np.cos(turns)})["a"]
    assert decibels(9000 * np.cos(turns + 0.3)[100:-100], heard[100:-100]) > 50


@pytest.mark.parametrize(
    ("network", "keys", "cause"),
    [
        (constant([0.3, -1] * 33), MASK, "turns the phase of all its audio by -73 degrees"),
        (constant([1] * 33 + [0] * 33), MASK, 'Give parts = "planar"'),
        (constant([1] * 20), MASK, "gives 20 values a frame, but a mask has 33 gains"),
        (constant([1] * 33), SPECTRUM | {"gives": "spectrum"}, "a spectrum has 66 values"),
        ("both ways", MASK, "needs a model that streams"),
        ("last step", MASK, "gives one for each frame"),
        ("strided, every step", MASK, "gives one for each frame"),
    ],
)
def test_a_result_that_is_no_such_thing_is_refused(network, keys, cause, tmp_path):
    with pytest.raises(edgernn.InputError, match=cause):
        exported(tmp_path, network, 66, keys, lengths=[2000] * 2)


@pytest.fixture(scope="module")
def masker(tmp_path_factory):
    keys = MASK | {"window": 192, "hop": 96, "power": 1, "log": "ln", "add": 1e-4}
    return exported(tmp_path_factory.mktemp("masker"), masking(97), 97, keys)


@pytest.fixture(scope="module")
def cepstra(tmp_path_factory):
    keys = MFCC | {"like": "librosa", "window": 128}
    return exported(tmp_path_factory.mktemp("cepstra"), "last step", 6, keys, lengths=[400] * 12)


@pytest.mark.parametrize(
    ("device", "compiler", "flags"),
    [
        ("qemu-m0", "gcc", []),
        ("qemu-m0", "clang", ["-Os"]),
        ("qemu-m3", "gcc", ["-O0"]),
        ("qemu-m4", "gcc 8", ["-Os"]),
        ("qemu-m4", "clang", ["-O3", "C++"]),
        ("qemu-m55", "gcc", ["C++"]),
        ("qemu-m55", "gcc", ["-O0"]),
        ("qemu-m55", "clang", []),
        ("qemu-rv32", "gcc", []),
    ],
    ids=str,
)
def test_every_core_gives_the_same_bits(masker, cepstra, device, compiler, flags, tmp_path):
    for export in (masker, cepstra):
        options = [flag for flag in flags if flag != "C++"]
        model = open_export(export).model
        program = Program(model, tmp_path, device, compiler, options, cpp="C++" in flags)
        assert program.call([SELF_TEST]) == [[0]]


def test_the_c_takes_chunks_of_any_length_in_place_with_its_stated_delay(masker, tmp_path):
    (tmp_path / "main.c").write_text(
        """#include <stdio.h>
        #include "net.h"
        int main(void)
        {
            static net_audio audio;
            static int16_t samples[1000];
            size_t wanted = 1, count;
            net_audio_reset(&audio);
            while ((count = fread(samples, 2, wanted, stdin)) > 0) {
                net_audio_process(&audio, samples, samples, 0);
                net_audio_process(&audio, samples, samples, count);
                fwrite(samples, 2, count, stdout);
                wanted = 1 + wanted * 7 % 997;
            }
            return NET_DELAY_SAMPLES != 192;
        }"""
    )
    sources = tmp_path / "main.c", masker / "src" / "net.c", f"-I{masker / 'src'}"
    run("gcc", "-fsanitize=address,undefined", *sources, "-o", tmp_path / "main")
    speech = voice(20_000)
    given = np.frombuffer(run(tmp_path / "main", input=np.pad(speech, (0, 192)).tobytes()), "i2")
    others = {"a": speech, "b": speech[:15_000], "c": speech[:100]}
    np.testing.assert_equal(given[192:], cleaned(masker, tmp_path, others)["a"])


def test_a_device_and_the_float_network_clean_a_file_too(masker, tmp_path):
    noisy, results = write(tmp_path / "noisy.wav", voice(1500)), {}
    for name, options in {"a": {}, "b": {"device": "host"}, "c": {"engine": "float"}}.items():
        edgernn.run(masker, noisy, out=tmp_path / f"{name}.flac", **options)
        results[name] = read(tmp_path / f"{name}.flac")
    np.testing.assert_equal(results["b"], results["a"])
    assert 25 < decibels(results["c"], results["a"]) < np.inf


def test_verify_finds_a_wrong_sample(masker, tmp_path):
    export = shutil.copytree(masker, tmp_path / "net")
    header = export / "src" / "edgernn_synthesis.h"
    header.write_text(header.read_text().replace(") + 1) >> 1, -32768", ") + 0) >> 1, -32768"))
    mismatch = edgernn.verify(export, device="host")["mismatch"]
    assert (mismatch["layer"], mismatch["what"]) == ("way back", "sample")
    assert not edgernn.verify(export, device="host", inputs=mismatch["replay"])["passed"]


def test_a_folder_keeps_its_names_and_nothing_of_the_users_is_lost(masker, tmp_path, cli):
    noisy, out = tmp_path / "noisy", tmp_path / "out"
    write(noisy / "a.WAV", voice(900))
    write(noisy / "more" / "b.ogg", voice(4410, rate=44_100), 44_100)
    for _ in range(2):
        assert "mono audio at 16 kHz" in cli("run", masker, noisy, "--out", out).stderr
    written = {str(p.relative_to(out)): soundfile.info(p) for p in out.rglob("*.*")}
    assert {name: info.frames for name, info in written.items()} == {
        "a.WAV": 900,
        "more/b.wav": 1600,
    }

    mine = write(tmp_path / "mine" / "a.WAV", voice(50))
    for source, target, cause in [
        (noisy, mine.parent, "edgernn did not write it"),
        (noisy, noisy, "is the input"),
        (noisy, noisy / "cleaned", "lies within the input"),
        (noisy / "a.WAV", noisy, "is an input"),
        (noisy, tmp_path / "x.wav", "must be one too"),
        (noisy / "a.WAV", tmp_path / "x.mp3", "must end in .wav or .flac"),
        (noisy / "a.WAV", None, "Give --out"),
    ]:
        with pytest.raises(edgernn.InputError, match=cause):
            edgernn.run(masker, source, out=target)
    write(noisy / "more" / "b.wav", voice(50))
    with pytest.raises(edgernn.InputError, match="would both become"):
        edgernn.run(masker, noisy, out=out)
    np.testing.assert_equal(read(mine), voice(50))


def test_memory_does_not_grow_with_a_files_length(tmp_path):
    keys = MASK | {"window": 512, "hop": 512, "taper": "rectangular", "power": 1}
    export, peaks = exported(tmp_path, constant([1] * 257), 257, keys, lengths=[4000]), []
    for seconds in (25, 100):
        noisy = write(tmp_path / "long.wav", np.resize(voice(RATE), seconds * RATE))
        tracemalloc.start()
        edgernn.run(export, noisy, out=tmp_path / "clean.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
