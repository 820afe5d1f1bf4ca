"""Print our counts beside the peers', draw the chart, and fail if a target is missed."""

import argparse
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import chart
from benchmarks.layers import CELLS
from benchmarks.results import (
    CORES,
    ODD_SHAPE,
    PEERS,
    USUAL_SHAPE,
    Results,
    label,
    measure,
    misses,
    peer_counts,
)
from benchmarks.tables import table_of
from edgernn.errors import EdgernnError
from edgernn.messages import progress

CHART = Path(__file__).parents[1] / "docs" / "benchmark.svg"


def speed_table(results: dict[tuple[str, str], Results]) -> Table:
    headings = ("edgernn", "Peer, stated", "Ratio", "Target", "Peer, recounted")
    table = table_of("Instructions for one step", ("Cell", "Core", "Shape", "Peer"), headings)
    for cell, peers in PEERS.items():
        for device, peer in peers.items():
            recounts = peer_counts(peer, "recounted")
            for shape, stated in peer_counts(peer).items():
                ours = results[cell, device][shape]["instructions_per_step"]
                recounted = f"{recounts[shape]:,}" if recounts else ""
                figures = f"{ours:,}", f"{stated:,}", f"{stated / ours:.2f}", str(peer["target"])
                table.add_row(cell, CORES[device], label(shape), peer["name"], *figures, recounted)
    return table


def size_table(results: dict[tuple[str, str], Results]) -> Table:
    columns = {
        "Instructions": "instructions_per_step",
        "Est. cycles": "estimated_cycles_per_step",
        "Code": "code_bytes",
        "Weights": "weights_bytes",
        "RAM": "ram_bytes",
    }
    title = f"At {label(USUAL_SHAPE)}, with sizes in bytes"
    table = table_of(title, ("Cell", "Core"), (*columns, f"{label(ODD_SHAPE)} costs"))
    for (cell, device), reports in results.items():
        usual, odd = reports[USUAL_SHAPE], reports[ODD_SHAPE]
        figures = (f"{usual[key]:,}" if usual[key] else "" for key in columns.values())
        cost = odd["instructions_per_step"] / usual["instructions_per_step"]
        table.add_row(cell, CORES[device], *figures, f"{cost:.2f}")
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, default=CHART, help="an .svg or .png to write")
    arguments = parser.parse_args()
    pairs = [(cell, device) for cell in CELLS for device in CORES]
    try:
        results = {pair: measure(*pair) for pair in progress(pairs, "Measuring")}
    except EdgernnError as error:
        sys.exit(str(error))
    Console(width=110).print(speed_table(results), size_table(results))
    chart.draw(results, arguments.chart)
    missed = [
        f"Missed: {cell} on {CORES[device]}: {miss}."
        for (cell, device), reports in results.items()
        for miss in misses(cell, device, reports)
    ]
    print("\n".join(missed) or "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
