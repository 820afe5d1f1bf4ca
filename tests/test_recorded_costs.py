"""Instructions, code and stack are those of the recorded table, so no kernel is lost unseen."""

import json
import subprocess

import pytest

from benchmarks.recorded import CASES, COMPILER, TABLE, measure
from tests.tools import require


@pytest.mark.parametrize("case", CASES)
def test_costs_are_as_recorded(case):
    version = subprocess.check_output(["arm-none-eabi-gcc", "-dumpversion"], text=True).strip()
    require(version == COMPILER, f"arm-none-eabi-gcc {COMPILER}")
    # Another machine's BLAS may round a weight the other way, and so change a few branches.
    recorded = pytest.approx(json.loads(TABLE.read_text())[case], rel=0.002)
    assert measure(case) == recorded, "If this is meant, run: python -m benchmarks.recorded"
