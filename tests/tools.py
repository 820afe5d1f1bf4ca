"""Outside tools that some tests need, and that `make test` puts in .tools/."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[1] / ".tools"
# For the slowest few tests, which would take CI past its 20 minutes.
long_run = pytest.mark.skipif(
    os.environ.get("EDGERNN_TEST_SEEDS", "1") == "1", reason="needs EDGERNN_TEST_SEEDS=2 or more"
)


def require(is_present, what):
    """Skips the rest of a test that needs what is missing. In CI nothing may be."""
    if not is_present:
        stop = pytest.fail if os.environ.get("EDGERNN_TEST_STRICT") else pytest.skip
        stop(f"{what} is not installed")


def gcc_8():
    path = TOOLS / "gcc8" / "bin" / "arm-none-eabi-gcc"
    require(path.exists(), "gcc 8")
    return path


def path_with_renode():
    path = f"{os.environ['PATH']}{os.pathsep}{TOOLS / 'renode' / 'bin'}"
    require(shutil.which("renode", path=path), "Renode")
    return path
