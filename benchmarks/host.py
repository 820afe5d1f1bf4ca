"""Time each command on this computer, from the command line and from Python.

It trains a small and a large classifier for one epoch, on made-up motion. Each command then runs
in a process of its own, which gives its peak memory.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console

from benchmarks.tables import table_of
from edgernn.messages import progress

CHANNELS, LABELS, ROWS_OF_A_LABEL = 6, ("rest", "walk", "run"), 500
# Prints the CPU-seconds of the call alone, as a program that has imported edgernn sees them.
PYTHON_CALL = """
import json, os, sys, edgernn
command, arguments, options = json.loads(sys.argv[1])
function, before = getattr(edgernn, command), sum(os.times()[:4])
function(*arguments, **options)
print(sum(os.times()[:4]) - before)
"""


@dataclass(frozen=True)
class Case:
    rows: int  # of the table that run, evaluate, spot and report get
    training: tuple[str, ...]


CASES = {
    "small": Case(10_000, ("--cell", "gru", "--units", "24")),
    "large": Case(20_000, ("--cell", "lstm", "--units", "256", "--layers", "2", "--carry-state")),
}


def write_table(path: Path, rows: int, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) // ROWS_OF_A_LABEL % len(LABELS)
    phases = np.cumsum(0.1 + 0.2 * labels)[:, None] + np.arange(CHANNELS)
    motion = labels[:, None] * np.sin(phases) + rng.normal(0, 0.3, (rows, CHANNELS))
    table = pd.DataFrame(motion.round(3), columns=[f"axis_{name}" for name in "abcdef"])
    table.assign(label=np.array(LABELS)[labels]).to_csv(path, index=False)
    return path


def calls_for(folder: Path, case: Case) -> dict[str, tuple[list[str], dict[str, Any]]]:
    """Each command's arguments and options."""
    model, export = str(folder / "model.keras"), str(folder / "export")
    training = write_table(folder / "training.csv", 6000, seed=0)
    options = (*case.training, "--epochs", "1", "--out", model)
    _run(sys.executable, "-m", "edgernn", "train", str(training), *options)
    table = str(write_table(folder / "table.csv", case.rows, seed=1))
    return {
        "export": ([model], {"out": export}),
        "run": ([export, table], {}),
        "evaluate": ([export, table], {}),
        "spot": ([export, table], {}),
        "verify": ([export], {}),
        "report": ([export, table], {"out": str(folder / "report.html")}),
    }


def _run(*command: str) -> tuple[str, float, float]:
    """What it printed, its CPU-seconds with those of its children, and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as said, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(command, stdout=said, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        said.seek(0), errors.seek(0)
        if child.returncode:
            sys.exit(errors.read())
        return said.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads would count as CPU time
    figures = ("Command line, s", "Peak MB", "Python, s", "Peak MB")
    table = table_of("CPU time and memory", ("Model", "Command"), figures)
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            calls = calls_for(Path(folder), case)
            for command in progress(list(calls), f"Timing the {name} model"):
                arguments, options = calls[command]
                flags = [f"--{option}={value}" for option, value in options.items()]
                _, seconds, peak = _run(
                    sys.executable, "-m", "edgernn", command, *arguments, *flags
                )
                call = json.dumps([command, arguments, options])
                said, _, python_peak = _run(sys.executable, "-c", PYTHON_CALL, call)
                cells = f"{seconds:.1f}", f"{peak:.0f}", f"{float(said):.1f}", f"{python_peak:.0f}"
                table.add_row(name, command, *cells)
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
