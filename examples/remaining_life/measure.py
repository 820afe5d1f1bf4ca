"""Score an export on C-MAPSS's test engines: python -m examples.remaining_life.measure EXPORT DATA

DATA is the folder that holds test_FD001.txt and RUL_FD001.txt. Each test engine's log stops some
time before its failure, and the second file has the cycles that each then had left.
"""

import sys
from pathlib import Path

import numpy as np

import edgernn

CAP = 125  # cycles, as given to --remaining


def last_estimates(export: Path, logs: Path) -> np.ndarray:
    """For each engine, in the file's order, the int8 model's answer at its last row."""
    outputs = edgernn.run(export, logs).outputs
    return outputs[:, -1, 0]  # a shorter log's last answer is repeated to the end


def rmse(estimates: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((estimates - truth) ** 2)))


def main(export: Path, folder: Path) -> None:
    estimates = last_estimates(export, folder / "test_FD001.txt")
    truth = np.loadtxt(folder / "RUL_FD001.txt")
    print(
        f"RMSE on {len(truth)} engines: {rmse(estimates, np.minimum(truth, CAP)):.2f} cycles with "
        f"the truth capped at {CAP}, and {rmse(estimates, truth):.2f} without."
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
