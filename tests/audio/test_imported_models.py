"""`export --front-end`, for models that give answers."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import edgernn
from edgernn.engines.encoding import decode_outputs
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import open_export
from edgernn.pipeline.pipeline import Pipeline
from edgernn.signal.audio import clip_values, real_values
from edgernn.tasks.front_ends.spec_file import described, read_front_end
from tests.audio.material import (
    LIBROSA,
    MFCC,
    SPECTRUM,
    clips,
    exported,
    front_end,
    read,
    save_model,
    voice,
    write,
)
from tests.importers.onnx_graphs import in_onnxruntime

EXAMPLES = Path(__file__).parents[2] / "examples" / "front_ends"
POWERS = {"kind": "mel", "like": "librosa", "window": 90, "hop": 90, "bands": 6}
# The network, its frame, the front end, its steps, and the answers that 2,000 samples give.
MODELS = {
    "a clip": ("last step", 6, MFCC, 19, 1),
    "a stream": ("every step", 6, MFCC, "steps", 19),
    "a centred clip with a peak": ("last step", 6, LIBROSA, "steps", 1),
    "every step of such a clip": ("every step", 6, LIBROSA, 21, 21),
    "a stride that leaves a frame out": ("strided", 6, MFCC | {"window": 100}, 20, 1),
    "a stride that pads a frame": ("strided", 6, MFCC, 19, 1),
    "a strided stream": ("strided, every step", 6, MFCC | {"window": 100}, "steps", 9),
    "a whole clip": ("both ways", 6, MFCC, "steps", 1),
    "plain powers": ("every step", 6, POWERS | {"center": False, "deviation": 1e-3}, "steps", 22),
    "planar parts": ("last step", (2, 33), SPECTRUM | {"deviation": 0.01}, 63, 1),
}


@pytest.mark.parametrize("name", MODELS)
def test_samples_give_the_models_answers_in_run_and_in_the_c(name, tmp_path):
    network, frame, keys, steps, answers = MODELS[name]
    export = exported(tmp_path, network, frame, keys, steps)
    model, samples = open_export(export).model, voice(2000, seed=20, level=1000)
    features = real_values(model.audio.features, clip_values(model.audio.features, samples[None]))
    features = features.reshape(1, -1, *np.atleast_1d(frame))
    expected = in_onnxruntime(tmp_path / "model.onnx", features)
    ran = edgernn.run(export, write(tmp_path / "new.wav", samples))["outputs"]
    np.testing.assert_allclose(ran, expected, atol=0.1 * expected.std())

    moments = list(Pipeline.of(model).follow([samples], Reference(model.graph.stages[0])))
    shown, port = moments[0].back_end, model.graph.outputs[0]
    assert shown["number of answers"] == [answers]
    (latest,) = decode_outputs(model, {port.name: shown["output"].reshape(-1, port.width)}).values()
    np.testing.assert_equal(latest[-1], ran.reshape(-1, port.width)[-1])
    assert edgernn.verify(export, device="host")["passed"]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    keys = MFCC | {"labels": ["low", "_unknown_", "high"]}
    return exported(tmp_path_factory.mktemp("classifier"), "last step", 6, keys, 19)


def test_a_folder_gives_a_row_for_each_file_by_name_at_any_rate(classifier, tmp_path, cli):
    folder, samples = tmp_path / "heard", voice(2000, 3)
    write(folder / "b.wav", samples)
    write(folder / "a" / "short.flac", samples[:1500])
    write(folder / "c.WAV", np.pad(samples[:1500], (0, 500)))
    write(folder / "d.wav", voice(6000, 3, rate=48_000), 48_000)
    done = cli("run", classifier, folder, "--out", tmp_path / "y.npy")
    short, whole, padded, resampled = np.load(tmp_path / "y.npy")
    assert "Silence fills up 1 " in done.stderr
    np.testing.assert_equal(short, padded)
    assert np.abs(resampled - whole).max() < np.abs(short - whole).max() / 2
    assert [Path(name).name for name in edgernn.run(classifier, folder)["files"]][:2] == [
        "short.flac",
        "b.wav",
    ]


def test_a_long_recording_gives_a_row_for_each_clip_but_only_alone(classifier, tmp_path):
    long = write(tmp_path / "clips" / "long.wav", np.tile(voice(2000), 3))
    first, *others = edgernn.run(classifier, long)["outputs"]
    np.testing.assert_equal(others, [first, first])
    with pytest.raises(edgernn.InputError, match=r"long\.wav lasts 0\.38 s.*clips of 0\.125 s"):
        edgernn.run(classifier, clips(tmp_path / "clips"))


def test_recordings_of_any_length_keep_their_own_steps(tmp_path):
    export = exported(tmp_path, "every step", 6, MFCC, lengths=(1500, 900, 2000))
    result = edgernn.run(export, tmp_path / "clips")
    assert result["lengths"] == [14, 8, 19]
    alone = edgernn.run(export, tmp_path / "clips" / "01.wav")["outputs"]
    np.testing.assert_equal(result["outputs"][1, :8], alone[0])


def test_labels_in_the_file_let_evaluate_and_report_score_clips(classifier, tmp_path):
    for word in ("Low", "other"):
        clips(tmp_path / "words" / word, (2000, 2000))
    classes = edgernn.run(classifier, tmp_path / "words")["outputs"].argmax(axis=1)
    report = edgernn.evaluate(classifier, tmp_path / "words")
    assert report["accuracy"] == np.mean(classes == [0, 0, 1, 1]) and report["agreement"] == 1
    assert np.sum(report["confusion"], axis=1).tolist() == [2, 2, 0]
    assert "NET_LABEL_high 2" in (classifier / "src" / "net.h").read_text()


def test_a_second_export_keeps_the_front_end_and_an_update_follows_it(tmp_path, capsys):
    export = exported(tmp_path, "last step", 6, LIBROSA, 21, io="int8", tolerance=30)
    model, quiet = tmp_path / "model.onnx", tmp_path / "quiet"
    edgernn.export(model, calibration=tmp_path / "clips", updatable=True, out=export)
    assert "Keeping the front end" in capsys.readouterr().err
    for seed in range(8):
        write(quiet / f"{seed}.wav", voice(2000, seed, 100))
    blob = edgernn.update(export, model, calibration=quiet, out=tmp_path / "new.weights")["out"]
    assert edgernn.verify(export, weights=blob, device="host")["passed"]
    old, new = (edgernn.run(export, quiet, weights=w)["outputs"] for w in (None, blob))
    assert 0 < np.abs(new - old).max() < old.std()


def test_calibration_leaves_room_for_silence_and_for_full_scale(classifier, tmp_path):
    write(tmp_path / "silence.wav", np.zeros(2000, np.int16))
    write(tmp_path / "loud.wav", voice(2000, 5, 18_000))
    assert edgernn.run(classifier, tmp_path)["clipped"] == 0


@pytest.mark.parametrize(
    ("frame", "keys", "steps", "lengths", "cause"),
    [
        (7, MFCC, 19, [2000] * 2, "gives 6 features a frame, but the model's input 'x' takes 7"),
        (33, SPECTRUM, "steps", [2000] * 2, "give power = 1"),
        ((2, 33), SPECTRUM | {"parts": "interleaved"}, "steps", [2000], "its parts are planar"),
        (6, MFCC, 21, [2000] * 2, "have 19 frames, but the model takes 21. Check the window"),
        (6, MFCC | {"hop": 50}, 19, [2000] * 2, "have 37 frames, but the model takes 19"),
        (6, LIBROSA, 28, [2000] * 2, r"takes 28. .*sample_rate \(librosa.load makes it 22050"),
        (6, MFCC | {"samples": 3000}, 19, [2000], "has 29 frames, but the model takes 19"),
        (6, LIBROSA, "steps", [2000, 3000], "loudest moment of a whole clip"),
        (6, MFCC | {"labels": ["a", "b"]}, 19, [2000], "2 labels, but the model gives 3"),
    ],
)
def test_a_front_end_that_does_not_fit_is_refused(frame, keys, steps, lengths, cause, tmp_path):
    with pytest.raises(edgernn.InputError, match=cause):
        exported(tmp_path, "last step", frame, keys, steps, lengths)


def test_equal_recordings_that_no_hop_would_fit_are_cut_into_clips(tmp_path):
    export = exported(tmp_path, "last step", 6, MFCC, 19, lengths=[6000] * 4)
    assert open_export(export).model.audio.features.clip_frames == 19


def test_the_printed_front_end_shows_its_mean_and_deviation(tmp_path):
    spec, _ = read_front_end(front_end(tmp_path / "f", MFCC | {"mean": [2] * 6, "deviation": 4}))
    assert described(spec).endswith("mean = [2, ...], deviation = 4")


def test_calibration_must_hold_sound(tmp_path):
    model, keys = save_model(tmp_path / "m.onnx", "last step", 6), front_end(tmp_path / "f", MFCC)
    silence = write(tmp_path / "silence.wav", np.zeros(4000, np.int16))
    for calibration, cause in [(None, "a folder of audio"), (silence, "only silence")]:
        with pytest.raises(edgernn.InputError, match=cause):
            edgernn.export(model, front_end=keys, calibration=calibration, out=tmp_path / "net")


def test_hello_edges_gru_agrees_with_its_float_self_from_samples(real_data, tmp_path):
    words = real_data / "data" / "speech_commands"
    names = (words / "testing_list.txt").read_text().split()[::7]
    for index, name in enumerate(names):
        (path,) = (words / name).parent.glob(f"{Path(name).stem}.*")
        write(tmp_path / ("heard" if index % 4 else "calibration") / f"{index:03}.wav", read(path))
    edgernn.export(
        real_data / "models" / "mfcc_gru" / "model.keras",
        front_end=EXAMPLES / "mfcc_gru.toml",
        calibration=tmp_path / "calibration",
        out=tmp_path / "net",
    )
    features = []
    for path in sorted((tmp_path / "heard").iterdir()):
        x = np.pad(read(path), (0, 16_000))[:16_000, None] / np.float32(32768)
        power = tf.raw_ops.AudioSpectrogram(
            input=x, window_size=640, stride=320, magnitude_squared=True
        )
        features += [tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16_000)[0, :, :10]]
    expected = edgernn.run(tmp_path / "net", np.array(features), engine="float")["outputs"]
    actual = edgernn.run(tmp_path / "net", tmp_path / "heard")["outputs"]
    assert np.mean(actual.argmax(axis=1) == expected.argmax(axis=1)) >= 0.98
    assert json.loads((tmp_path / "net" / "edgernn.json").read_text())["audio"]["hop"] == 320
