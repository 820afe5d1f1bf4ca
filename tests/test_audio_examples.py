"""Silero VAD and DTLN through their examples, on less audio than those measure with."""

import json

import pytest

import edgernn
from examples import audio_streams as audio
from examples.dtln import measure as dtln
from examples.voice_detection import measure as silero
from tests.tools import long_run

UNSEEN = [(-20, 15), (-30, 0), (-40, 60)]


@pytest.fixture
def background(real_data):
    return real_data / "data" / "background"


def stated_costs(export):
    manifest = json.loads((export / "edgernn.json").read_text())
    instructions = manifest["estimated_instructions_per_step"]["cortex-m4"]
    return instructions, manifest["flash_bytes"], manifest["ram_bytes"]


def test_silero_makes_onnxruntimes_decisions_within_its_budget(real_data, background, tmp_path):
    model = real_data / "models" / "silero_vad" / "silero_vad.onnx"
    silero.export(model, audio.streams(background / "train", audio.CALIBRATION, 2), tmp_path)
    unseen = audio.streams(background / "test", 2 * UNSEEN, 10)
    assert silero.agreement(model, tmp_path, unseen).mean() >= 0.99
    instructions, flash, ram = stated_costs(tmp_path)
    assert instructions <= 900_000 and flash <= 360_000 and ram <= 16_000
    assert edgernn.verify(tmp_path, device="host")["passed"]


@long_run
def test_dtln_gives_onnxruntimes_audio_within_its_budget(real_data, background, tmp_path):
    models = real_data / "models" / "dtln"
    dtln.export(models, audio.streams(background / "train", audio.CALIBRATION, 0.7), tmp_path)
    assert (
        dtln.closeness(models, tmp_path, audio.streams(background / "test", UNSEEN, 4)).min() > 25
    )
    for stage, weights in zip(dtln.STAGES, (361_088, 622_592), strict=True):
        assert stated_costs(tmp_path / stage)[0] <= 1.15 * weights
