"""A user's five-line test, run by a pytest of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import edgernn
from tests.hardware.cable import cable_to
from tests.hardware.models import after_each_step, export_model, random_inputs

USERS_TEST = """
import numpy as np

def test_net(edgernn_device):
    edgernn_device.verify("net")
    assert (edgernn_device.run("net", "x.npy") == np.load("y.npy")).all()
"""
ONE_AT_A_TIME = """
import os, pytest

@pytest.fixture(autouse=True)
def alone(edgernn_device):
    os.mkdir("in use")  # fails if another worker has the board
    yield
    os.rmdir("in use")
"""


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "net")


@pytest.fixture
def users_pytest(tmp_path, export):
    np.save(tmp_path / "x.npy", random_inputs())
    edgernn.run(export, tmp_path / "x.npy", out=tmp_path / "y.npy")
    (tmp_path / "test_net.py").write_text(USERS_TEST)

    def run(*options):
        command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *options]
        variables = os.environ | {"TMPDIR": str(tmp_path), "PYTEST_ADDOPTS": ""}
        done = subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False
        )
        return done.stdout + done.stderr

    return run


def test_the_default_device_is_an_emulator(export, users_pytest):
    after_each_step(export, "\n#ifndef __ARM_ARCH_7EM__\n#error not a Cortex-M4\n#endif\n")
    assert "1 passed" in users_pytest()


def test_workers_take_turns_at_one_board(export, users_pytest, tmp_path):
    (tmp_path / "conftest.py").write_text(ONE_AT_A_TIME)
    with cable_to(export) as port:
        options = f"--edgernn-port={port}", "--edgernn-baud=921600", "--edgernn-timeout=120"
        assert "2 passed" in users_pytest("-n", "2", "--dist", "each", *options)


def test_a_mismatch_fails_with_its_place_and_no_traceback(export, users_pytest):
    after_each_step(export, "output[1] ^= calls == 3;")
    said = users_pytest("--edgernn-device=host")
    assert "1 failed" in said
    assert "Mismatch in sequence 0, step 2, layer 'head', unit 1" in said
    assert "pytest_plugin.py" not in said


def test_a_device_failure_fails_with_its_cause_and_no_traceback(users_pytest):
    said = users_pytest("--edgernn-port=loop://", "--edgernn-timeout=0.5")
    assert "1 failed" in said
    assert "only echoes" in said
    assert "link.py" not in said


@pytest.mark.parametrize("edgernn_device", [None], indirect=True)  # the default device
def test_run_uses_the_device(edgernn_device, export):
    after_each_step(export, "output[0] = 1234;")
    assert (edgernn_device.run(export, random_inputs(), raw=True)[:, 0] == 1234).all()


@pytest.mark.parametrize("edgernn_device", ["host"], indirect=True)
def test_spot_gives_the_detections(edgernn_device, tmp_path):
    export, audio = export_model(tmp_path / "net", labels=["yes", "no"]), tmp_path / "noise.wav"
    soundfile.write(audio, np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    assert edgernn_device.spot(export, audio) == edgernn.spot(export, audio)["detections"] != []
    samples = soundfile.read(audio, dtype="int16")[0]
    assert edgernn_device.spot(export, samples) == edgernn.spot(export, audio).detections


def test_loading_the_plugin_imports_nothing_heavy():
    listing = "import sys, edgernn.pytest_plugin; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert not {"numpy", "serial", "rich", "filelock"} & set(modules)
