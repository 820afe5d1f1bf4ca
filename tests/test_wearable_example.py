"""The wearable's Makefile, firmware and budget, with two untrained models in place of its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import edgernn
from examples.wearable import counts
from tests.hardware.models import COUNTS_DEVIATION, export_model

EXAMPLE = Path(counts.__file__).parent
COLUMNS = [f"{sensor}_{axis}" for sensor in ("acc", "gyro") for axis in "xyz"]
LABELS = ["sitting", "standing", "walking"]


def make(build, *targets):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_ADDOPTS": "-p no:cacheprovider -k 'not accurate'",  # untrained models are not
    }
    command = ["make", "--silent", "-C", EXAMPLE, f"BUILD={build}", *targets]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return (done.stdout + done.stderr).splitlines()


def test_the_firmware_gives_the_references_events_before_and_after_an_update(tmp_path):
    for seed, name in enumerate(["pilot", "retrained"]):
        export_model(tmp_path / name, seed=seed, labels=LABELS, rows="carried", counts=COLUMNS)
    rows = np.random.default_rng(0).normal(0, COUNTS_DEVIATION, (60, 6)).astype("<i2")
    rows.tofile(tmp_path / "imu.bin")
    heard = []
    for target, weights in [("run", None), ("run-updated", tmp_path / "retrained.weights")]:
        heard.append([line for line in make(tmp_path, target) if " from row " in line])
        events = edgernn.spot(tmp_path / "motion", rows, weights=weights).detections
        assert events and heard[-1] == [f"{e.label} from row {e.row}" for e in events]
    assert heard[0] != heard[1]
    assert "2 passed" in make(tmp_path, "test")[-1]
    symbols = subprocess.check_output(["arm-none-eabi-nm", tmp_path / "firmware.elf"], text=True)
    assert "__aeabi_f" not in symbols and "__aeabi_d" not in symbols


def test_motionsense_becomes_counts(real_data, tmp_path):
    counts.main(real_data / "data" / "motionsense", tmp_path)
    table = pd.read_csv(next((tmp_path / "pilot" / "standing").glob("*.csv")))
    assert list(table) == COLUMNS
    assert abs(np.linalg.norm(table.iloc[:, :3], axis=1).mean() / counts.COUNTS_PER_G - 1) < 0.02
    assert (tmp_path / "imu.bin").stat().st_size == 6 * 1000 * 12
