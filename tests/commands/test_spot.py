"""The example keyword model, from samples to events."""

import json
import shutil
import subprocess
import sys
import tracemalloc
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import edgernn
from benchmarks.recorded import TABLE
from edgernn.data.audio.background import open_background
from edgernn.data.audio.clips import open_clip_folder
from edgernn.data.audio.files import read_clip
from edgernn.formats.export_folder import open_export
from edgernn.formats.notes import read_notes
from tests.hardware.cable import PowerCut, cable_to

MODEL = Path(__file__).parents[2] / "examples" / "keywords" / "model.keras"
WORDS = ["yes", "no", "right", "go"]
KEYWORDS = [*WORDS, "up", "down", "left", "stop"]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spot") / "kws"
    edgernn.export(MODEL, out=folder)
    return folder


@pytest.fixture(scope="module")
def words(export):
    path, text = export.with_name("words.wav"), ". ".join(WORDS) + "."
    subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "150", "-g", "80", "-w", path, text], check=True
    )
    return path


def test_the_smallest_board_hears_what_the_reference_hears(export, words, cli):
    heard = edgernn.spot(export, words)
    assert [detection["label"] for detection in heard["detections"]] == WORDS
    assert json.loads(cli("spot", export, words, "--device", "qemu-m0", "--json").stdout) == heard


def test_an_array_gives_what_a_file_gives(export, words):
    samples, heard = read_clip(words, 60), edgernn.spot(export, words)
    assert edgernn.spot(export, samples) == edgernn.spot(export, samples / 32768) == heard
    for unclear in (samples * 1.0, np.stack([samples, samples]), samples.astype(np.uint16)):
        with pytest.raises(edgernn.InputError, match="The audio"):
            edgernn.spot(export, unclear)


def test_the_example_and_its_export_hold_no_word(export):
    (stored,), (samples,) = read_notes(MODEL)[1].values(), open_export(export).samples.values()
    thresholds = open_export(export).notes.thresholds[: len(KEYWORDS)]
    scores = edgernn.run(export, np.concatenate([stored, samples])).outputs[..., : len(KEYWORDS)]
    assert (scores < thresholds).all()


def test_a_layer_that_saturates_is_named(words, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("edgernn.quantizer.dense.HEADROOM", 0.1)
    edgernn.export(MODEL, out=tmp_path, tolerance=1000)
    assert edgernn.spot(tmp_path, words).saturated_layers
    assert "saturates on this data" in capsys.readouterr().err


def test_a_pipe_gives_what_a_file_gives(export, words):
    command = [sys.executable, "-m", "edgernn", "spot", export, "-", "--json"]
    samples = read_clip(words, 60).astype("<i2").tobytes()
    done = subprocess.run(command, input=samples + b"\0", capture_output=True, check=True)
    assert json.loads(done.stdout) == edgernn.spot(export, words)


def test_memory_does_not_grow_with_the_recording(export, tmp_path):
    peaks = []
    for seconds in (25, 60):
        soundfile.write(tmp_path / "long.wav", np.zeros(seconds * 16_000), 16_000)
        tracemalloc.start()
        assert edgernn.spot(export, tmp_path / "long.wav") == {"detections": [], "seconds": seconds}
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000


def test_it_fits_its_budget():
    costs = json.loads(TABLE.read_text())["keywords on qemu-m4"]  # test_recorded_costs measures it
    assert costs["flash_bytes"] <= 64_000 and costs["ram_bytes"] <= 8 * 1024
    assert costs["instructions_per_second"] <= 2_000_000
    assert MODEL.stat().st_size < 1_000_000


def test_accuracy_on_real_speech(export, real_data):
    scores = edgernn.evaluate(export, real_data / "data" / "speech_commands")
    assert scores["examples"] == 1409 and scores["keyword_accuracy"] >= 0.927
    assert abs(scores["accuracy"] - scores["float_accuracy"]) <= 0.003
    assert scores["agreement"] >= 0.99


@pytest.mark.parametrize(
    ("gain", "offset", "least"), [(0.1, 0, 0.92), (10, 0, 0.88), (1, 3000, 0.92)]
)
def test_accuracy_holds_on_quiet_clipped_and_offset_speech(
    export, real_data, tmp_path, gain, offset, least
):
    clips = open_clip_folder(real_data / "data" / "speech_commands").test_clips()
    for clip in [clip for clip in clips if clip.word in KEYWORDS][::3]:
        samples = np.rint(read_clip(clip.path, 2) * float(gain) + offset).clip(-32768, 32767)
        (tmp_path / clip.word).mkdir(exist_ok=True)
        soundfile.write(tmp_path / clip.word / clip.path.name, samples.astype(np.int16), 16_000)
    assert edgernn.evaluate(export, tmp_path)["accuracy"] >= least


def test_a_word_at_the_very_end_is_heard(export, words, tmp_path):
    samples = read_clip(words, 60)
    soundfile.write(tmp_path / "cut.wav", samples[: np.flatnonzero(abs(samples) > 500)[-1]], 16_000)
    heard = edgernn.spot(export, tmp_path / "cut.wav")
    assert [detection["label"] for detection in heard["detections"]] == WORDS
    assert heard["detections"][-1]["time"] > heard["seconds"]


def test_a_wav_in_a_pipe_is_read_at_its_own_rate(export, words, tmp_path, cli):
    stereo = np.tile(soxr.resample(read_clip(words, 60), 16_000, 44_100)[:, None], 2)
    for name in ("a.wav", "a.flac"):
        soundfile.write(tmp_path / name, stereo, 44_100)
    with (tmp_path / "a.wav").open() as wav, (tmp_path / "a.flac").open() as flac:
        heard = json.loads(cli("spot", export, "-", "--json", stdin=wav).stdout)
        assert "by its name" in cli("spot", export, "-", stdin=flac, status=2).stderr
    assert [detection["label"] for detection in heard["detections"]] == WORDS
    assert "no samples" in cli("spot", export, "-", input="", status=2).stderr


def test_one_reset_of_the_device_costs_no_word_and_repeats_none(export, words):
    requests, said = count(), []

    def tamper(frame, to_device):
        if to_device and next(requests) == 120:
            raise PowerCut
        return frame

    with cable_to(export, tamper=tamper) as port:
        heard = edgernn.spot(export, words, port=port, timeout=60, on_detection=said.append)
    assert heard == edgernn.spot(export, words) and said == heard["detections"]


def test_a_folder_called_denoised_holds_clips(export, words, tmp_path):
    (tmp_path / "denoised").mkdir()
    shutil.copy(words, tmp_path / "denoised")
    assert len(edgernn.run(export, tmp_path / "denoised")["outputs"]) == 1
    assert [own.is_noise for own in open_background(tmp_path / "denoised", "test")] == [False]
