"""Large inputs are read a part at a time."""

import subprocess
import sys

import numpy as np
import pytest

import edgernn
from edgernn.formats.notes import Notes, add_notes, read_notes
from tests.hardware.models import FEATURES, export_model
from tests.tools import long_run

LIMIT = 300 << 20  # bytes


def peak_memory(*arguments):
    """Of the command alone: a child of this process would inherit its high-water mark."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, "-m", "edgernn", *arguments]
    return int(subprocess.check_output(command)) * (1 if sys.platform == "darwin" else 1024)


@pytest.mark.parametrize("steps", [64, 6_720_000])
@long_run
def test_a_calibration_file_of_256_mb(tmp_path, steps):
    model, path = export_model(tmp_path / "net").with_suffix(".keras"), tmp_path / "x.npy"
    x = np.lib.format.open_memmap(path, "w+", np.float32, (13_440_000 // steps, steps, FEATURES))
    x.reshape(-1, 64_000, FEATURES)[:] = np.random.default_rng(0).normal(size=(64_000, FEATURES))
    x.reshape(-1, FEATURES)[7_000_001, 2] = 50  # in no sample, but the range must hold it
    x.flush()
    assert peak_memory("export", model, "--calibration", path, "--out", tmp_path / "net") < LIMIT
    assert not edgernn.run(tmp_path / "net", np.float32([[[0, 0, 50, 0, 0]]]))["clipped"]
    path.unlink()


@pytest.mark.filterwarnings("ignore:Duplicate name")
@long_run
def test_a_long_table_with_a_window_at_every_row(tmp_path):
    model, columns = export_model(tmp_path / "net", units=1).with_suffix(".keras"), list("abcde")
    rows = np.random.default_rng(0).normal(size=(60_000, FEATURES))
    recipe = {"layout": "forecast", "columns": columns, "target": "a", "window": 128, "horizon": 1}
    add_notes(model, Notes(table=recipe), read_notes(model)[1])
    edgernn.export(model, calibration=rows[:1280].reshape(-1, 128, FEATURES), out=tmp_path / "net")
    np.savetxt(tmp_path / "x.csv", rows, "%.3f", ",", header=",".join(columns))
    assert (
        peak_memory("run", tmp_path / "net", tmp_path / "x.csv", "--out", tmp_path / "y.npy")
        < LIMIT
    )
    assert len(np.load(tmp_path / "y.npy")) == len(rows) - 127
