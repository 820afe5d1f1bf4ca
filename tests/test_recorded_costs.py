"""Instructions, code and stack are those of the recorded table, so no kernel is lost unseen."""

import json
import subprocess
from functools import cache

import pytest

import edgernn
from benchmarks.recorded import CASES, COMPILER, TABLE, exported
from benchmarks.results import MOST_BYTES, PEERS, target_for
from tests.tools import require


@pytest.fixture(scope="module")
def export_of(tmp_path_factory):
    return cache(lambda model, target: exported(tmp_path_factory.mktemp(model), model, target))


@pytest.mark.parametrize("case", CASES)
def test_costs_are_as_recorded_and_near_what_export_states(case, export_of, monkeypatch):
    model, device = case.split(" on ")
    if model != "gru":  # one trace on each core will do, since no figure here comes from it
        monkeypatch.setattr("edgernn.hardware.counting.LONGEST_TRACE", 0)
    export = export_of(model, target_for(device))
    report = edgernn.bench(export, device=device)
    if model in PEERS and target_for(device) == "cortex-m":
        stated = json.loads((export / "edgernn.json").read_text())
        assert all(report[key] <= most for key, most in MOST_BYTES.items())
        for key in ("flash_bytes", "ram_bytes"):
            assert 0.75 * stated[key] <= report[key] <= 1.02 * stated[key]
        estimate = stated["estimated_instructions_per_step"][device.replace("qemu", "cortex")]
        assert estimate == pytest.approx(report["instructions_per_step"], rel=0.05)

    version = subprocess.check_output(["arm-none-eabi-gcc", "-dumpversion"], text=True).strip()
    require(version == COMPILER, f"arm-none-eabi-gcc {COMPILER}")
    recorded = json.loads(TABLE.read_text())[case]
    # Another machine's BLAS may round a weight the other way, and so change a few branches.
    assert {key: report[key] for key in recorded} == pytest.approx(recorded, rel=0.002), (
        "If this is meant, run: python -m benchmarks.recorded"
    )
