"""Models that give a mask or a spectrum, from samples to samples."""

import shutil
import tracemalloc

import numpy as np
import onnx
import pytest
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.search import more_careful, quantize
from tests.audio.material import (
    MFCC,
    RATE,
    SPECTRUM,
    clips,
    constant,
    decibels,
    exported,
    front_end,
    masking,
    read,
    save_model,
    voice,
    write,
)
from tests.firmware_export.program import SELF_TEST, Program, run
from tests.importers.onnx_graphs import in_onnxruntime

MASK, WHOLE = SPECTRUM | {"gives": "mask"}, SPECTRUM | {"gives": "spectrum"}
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


def test_the_next_model_in_a_folder_does_not_inherit_the_front_end(masker, tmp_path):
    export = shutil.copytree(masker, tmp_path / "net")
    other = save_model(tmp_path / "other.onnx", constant([1] * 97), 97)
    with pytest.raises(edgernn.InputError, match=r"for another model.*Give --front-end again"):
        edgernn.export(other, calibration=masker.parent / "clips", out=export)


def test_nor_does_one_that_differs_only_in_the_file_of_its_weights(tmp_path):
    def saved(gain):
        model = onnx.load(save_model(tmp_path / "whole.onnx", constant([gain] * 33), 33))
        path = tmp_path / str(gain) / "model.onnx"
        path.parent.mkdir()
        onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=100)
        return path

    first, second, keys = saved(1), saved(0.5), MASK | {"power": 1}
    assert first.read_bytes() == second.read_bytes()
    options = {"calibration": clips(tmp_path / "clips", [400] * 2), "out": tmp_path / "net"}
    edgernn.export(first, front_end=front_end(tmp_path / "front.toml", keys), **options)
    with pytest.raises(edgernn.InputError, match="for another model"):
        edgernn.export(second, **options)


def times_mask(form, level=1):
    """A network whose result is its input, (bins, 2), times a mask that it sways a little."""

    def network(g, x, width):
        gains = g.Add(
            g.Mul(g.Tanh(g.MatMul(x, g.weights(width, width) / 100)), 0.1),
            np.resize([0.7 * level, 0], width),
        )
        x, gains = (g.Reshape(value, [1, -1, width // 2, 2]) for value in (x, gains))
        (re, im), (a, b) = (
            g.Split(value, axis=3, num_outputs=2, results=2) for value in (x, gains)
        )
        real, imaginary = g.Sub(g.Mul(re, a), g.Mul(b, im)), g.Add(g.Mul(im, a), g.Mul(re, b))
        return {
            "complex": lambda: g.Concat(real, imaginary, axis=3),
            "conjugate": lambda: g.Concat(
                g.Add(g.Mul(re, a), g.Mul(b, im)), g.Sub(g.Mul(im, a), g.Mul(re, b)), axis=3
            ),
            "real": lambda: g.Mul(x, a),
        }[form]()

    return network


@pytest.mark.parametrize("form", ["complex", "real"])
def test_a_spectrum_that_is_the_input_times_a_mask_keeps_every_level(form, tmp_path, capsys):
    export = exported(tmp_path, times_mask(form), (33, 2), WHOLE, lengths=[400] * 8)
    said = capsys.readouterr().err
    assert "ends at that mask" in said and "constant" not in said
    sounds = {"whisper": 30 * NOISE, "tone": SOUNDS["tone"]}
    exact = cleaned(export, tmp_path, sounds, engine="float")
    for name, samples in cleaned(export, tmp_path, sounds).items():
        assert decibels(exact[name], samples) > (45 if name == "whisper" else 25)

    whole = cleaned_in_numpy(tmp_path / "model.onnx", voice(1000))[100:900]
    assert decibels(whole, cleaned(export, tmp_path, {"a": voice(1000)})["a"][100:-100]) > 35


def test_an_update_ends_at_the_mask_too(tmp_path):
    network, lengths = times_mask("complex"), [400] * 8
    export = exported(tmp_path, network, (33, 2), WHOLE, lengths=lengths, updatable=True)
    model = save_model(tmp_path / "new.onnx", times_mask("complex", level=0.5), (33, 2))
    blob = edgernn.update(export, model, calibration=tmp_path / "clips", out=tmp_path / "b").out
    assert edgernn.verify(export, weights=blob, device="host")["passed"]
    heard = cleaned(export, tmp_path, {"a": voice(1000)}, weights=blob)["a"]
    assert decibels(cleaned_in_numpy(model, voice(1000))[100:900], heard[100:900]) > 35


def cleaned_in_numpy(model, samples):
    taper, samples = np.sin(np.pi * np.arange(64) / 64), np.pad(samples, 32).astype(float)
    bins = np.fft.rfft(sliding_window_view(samples / 32768, 64)[::32] * taper)
    parts = np.stack([bins.real, bins.imag], axis=2)[None].astype(np.float32)
    (made,) = in_onnxruntime(model, parts)
    frames = np.fft.irfft(made @ [1, 1j]) * taper * 32768
    return (frames[1:, :32] + frames[:-1, 32:]).ravel()


def test_any_other_spectrum_stops_at_a_sound_that_it_would_distort(tmp_path):
    export = exported(tmp_path, times_mask("conjugate"), (33, 2), WHOLE, lengths=[400] * 8)
    assert open_export(export).model.audio.synthesis.kind == "spectrum"
    sounds = {"a": voice(5000), "b": np.append(voice(3300), 32767 * np.sin(np.arange(900) * 2))}
    for options in ({}, {"device": "host"}):
        with pytest.raises(edgernn.InputError, match=r"b\.wav is too loud .* at 0\.2 s"):
            cleaned(export, tmp_path, sounds, **options)
        assert not (tmp_path / "cleaned" / "b.wav").exists()


@pytest.mark.parametrize("is_harmless", [True, False])
def test_a_surge_in_the_first_step_saturates_where_that_is_harmless(is_harmless, tmp_path):
    def network(g, x, width):
        level = g.Transpose(g.Add(g.MatMul(x, g.weights(width, 4) / 300), 1.0), perm=[0, 2, 1])
        change = g.Conv(level, np.eye(4)[:, :, None] * [-20, 20], pads=[1, 0])  # at first, from 0
        energy = g.Transpose(g.Mul(change, change), perm=[0, 2, 1])
        sums = g.MatMul(energy, np.abs(g.weights(4, width)) + 1)
        return g.Tanh(sums) if is_harmless else g.Mul(sums, 0.001)

    keys = MASK | {"power": 1, "log": "ln", "add": 1e-3}
    export = open_export(exported(tmp_path, network, 33, keys, tolerance=50))
    assert (min(export.model.bits.values()) > 5) == is_harmless
    if is_harmless:  # were it too far off on unseen data, the surge would get its room back
        x = {"x": np.random.default_rng(0).normal(size=(8, 50, 33))}
        quantized = quantize(export.float_graph, CalibrationData(x, x, x, is_heard=True))
        assert quantized.choice.caps_surges
        assert not next(more_careful(quantized, excess=2)).choice.caps_surges


def test_a_complex_mask_turns_the_phase_forwards(tmp_path):
    export = exported(tmp_path, constant([np.cos(0.3), np.sin(0.3)] * 33), (33, 2), MASK)
    turns = np.arange(3000) * np.pi / 2
    heard = cleaned(export, tmp_path, {"a": 9000 * np.cos(turns)})["a"]
    assert decibels(9000 * np.cos(turns + 0.3)[100:-100], heard[100:-100]) > 50


@pytest.mark.parametrize(
    ("network", "keys", "cause"),
    [
        (constant([0.3, -1] * 33), MASK, "turns the phase of all its audio by -73 degrees"),
        (constant([-1, 0] * 33), MASK, "turns the phase of all its audio by -?180 degrees"),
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


@pytest.mark.parametrize("frames", [1, 2])
def test_a_spectrum_that_comes_frames_late_is_refused(frames, tmp_path):
    def network(g, x, width):
        oldest = np.eye(width)[:, :, None] * np.eye(frames + 1)[0]
        late = g.Conv(g.Transpose(x, perm=[0, 2, 1]), oldest, pads=[frames, 0])
        return g.Transpose(late, perm=[0, 2, 1])

    keys = WHOLE | {"window": 128, "hop": 64}
    with pytest.raises(edgernn.InputError, match=f"the audio of {4 * frames} ms earlier"):
        exported(tmp_path, network, (65, 2), keys, lengths=[2000] * 3, tolerance=50)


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


def test_clipped_features_are_counted_when_a_device_cleans_too(tmp_path):
    export = exported(tmp_path, constant([1] * 33), 33, MASK | {"power": 1}, lengths=[400] * 2)
    loud = write(tmp_path / "loud.wav", np.resize(np.int16([32767, -32768]), 500))
    here, there = (
        edgernn.run(export, loud, out=tmp_path / "out.wav", device=device).clipped
        for device in (None, "host")
    )
    assert there == here > 0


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
