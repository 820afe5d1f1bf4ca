"""From a folder of clips to a spotter that is exact in C. Its words are sweeping tones."""

import json

import keras
import numpy as np
import pytest
import soundfile

import edgernn
from edgernn import InputError
from edgernn.formats.notes import read_notes

SWEEPS = {"rise": (400, 1600), "내려 */ ??/": (1600, 400), "hum": (250, 250)}  # Hz
KEYWORDS = list(SWEEPS)[:2]


def say(word, rng, rate=16_000):
    hertz = np.geomspace(*SWEEPS[word], int(rate * rng.uniform(0.25, 0.35))) * rng.uniform(0.9, 1.1)
    return np.pad(0.2 * np.sin(2 * np.pi * np.cumsum(hertz) / rate), rate // 5)


@pytest.fixture
def clips(tmp_path):
    rng = np.random.default_rng(0)
    for word in SWEEPS:
        folder = tmp_path / "clips" / word.replace("/", "")
        folder.mkdir(parents=True)
        for speaker, rate in enumerate([8000, 16_000, 22_050, 44_100] * 2):
            soundfile.write(folder / f"s{speaker}_0.wav", say(word, rng, rate), rate)
    return tmp_path / "clips"


def test_train_export_evaluate_and_spot(clips, tmp_path, cli):
    keywords, rng = [word.replace("/", "") for word in KEYWORDS], np.random.default_rng(1)
    model, export, noise = tmp_path / "model.keras", tmp_path / "kws", tmp_path / "noise.wav"
    soundfile.write(noise, rng.normal(0, 0.01, 160_000), 16_000)
    options = {"units": 12, "filters": 8, "epochs": 2, "cell": "lstm", "background": noise}
    report = edgernn.train(clips, keywords=keywords, out=model, **options)
    assert report["labels"] == [*keywords, "unknown", "silence"]
    assert keras.saving.load_model(model).output_shape == (None, None, 4)

    edgernn.export(model, out=export)
    assert edgernn.verify(export, device="host")["passed"]
    plot = tmp_path / "errors.png"
    done = cli("evaluate", export, clips, "--background", noise, "--plot", plot, "--json")
    scores = json.loads(done.stdout)
    assert scores["keyword_accuracy"] > 0.9 and np.sum(scores["confusion"]) == 24
    assert [row["clips"] for row in scores["streams"]["keywords"]] == [8, 8]
    assert plot.read_bytes().startswith(b"\x89PNG")

    assert scores["seen_in_training"]
    edgernn.report(export, clips, out=tmp_path / "page.html")
    stated = f"<b>{scores['distance_from_float']:.2%}</b>distance from float"
    assert stated in (tmp_path / "page.html").read_text()

    (stored,) = read_notes(model)[1].values()
    assert edgernn.run(export, stored).outputs[..., :2].max() < 0.7  # the file holds no word

    order = [0, 1, 1, 0]
    stream = [np.pad(say(KEYWORDS[index], rng), 4000) for index in order]
    soundfile.write(tmp_path / "stream.flac", np.concatenate(stream), 16_000)
    heard = edgernn.spot(export, tmp_path / "stream.flac")["detections"]
    assert [detection["label"] for detection in heard] == [keywords[index] for index in order]


def test_an_unreadable_clip_gets_one_message_and_no_model(clips, tmp_path, cli):
    (clips / "rise" / "s9_0.wav").write_bytes(b"RIFF")
    message = cli("train", clips, cwd=tmp_path, status=2).stderr.splitlines()[-1]
    assert "s9_0.wav" in message and not (tmp_path / "model.keras").exists()


def test_an_empty_folder_gets_one_message_and_no_model(tmp_path, cli):
    (tmp_path / "clips" / "yes").mkdir(parents=True)
    message = cli("train", "clips", cwd=tmp_path, status=2).stderr
    assert "clips" in message and message.count("\n") == 1
    assert not (tmp_path / "model.keras").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"keywords": "rise,fall"}, "no folder of clips for 'fall'"), ({"window": 8}, "--window")],
)
def test_options_that_do_not_suit_the_clips_are_named(clips, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        edgernn.train(clips, out=tmp_path / "model.keras", **options)
