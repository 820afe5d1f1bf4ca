"""Fixtures for every test."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Tests run side by side, so each keeps to one thread.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(variable, "1")

# The frameworks keep a million objects, which Python would search for cycles again and again.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Where edgernn notes the files that it wrote, in place of the home folder."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def real_data():
    """The folder that EDGERNN_TEST_DATA names, with real recordings in data/ and models/."""
    folder = Path(os.environ.get("EDGERNN_TEST_DATA", "unset"))
    if not (folder / "data").is_dir():
        pytest.skip("EDGERNN_TEST_DATA names no folder of real data")
    return folder.resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the edgernn command. It must end with `status`, and never with a traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "edgernn", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
