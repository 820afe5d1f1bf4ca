"""The chart that the README shows."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.results import ARM_CORES, PEERS, USUAL_SHAPE, Results, peer_counts

OURS, THEIRS, INK = "#1a66c2", "#b4bac2", "#24292f"
# Text stays text, and the same figures give the same bytes.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "edgernn", "font.size": 10, "text.color": INK}


def draw(results: dict[tuple[str, str], Results], path: Path) -> None:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(9.6, 3.0), layout="constrained")
        panels = figure.subplots(1, len(ARM_CORES))  # only these cores have a peer for each cell
        for axes, (device, core) in zip(panels, ARM_CORES.items(), strict=True):
            names, places = [], []
            for row, (cell, peers) in enumerate(PEERS.items()):
                ours = results[cell, device][USUAL_SHAPE]["instructions_per_step"] / 1000
                theirs = peer_counts(peers[device])[USUAL_SHAPE] / 1000
                places += [2.6 * row, 2.6 * row + 1]
                names += [f"{cell.upper()}, edgernn", f"{cell.upper()}, {peers[device]['name']}"]
                bars = axes.barh(places[-2:], [ours, theirs], 0.85, color=[OURS, THEIRS])
                labels = [f"{ours:#.3g} ({theirs / ours:.1f}x fewer)", f"{theirs:.3g}"]
                axes.bar_label(bars, labels, padding=3)
            axes.set_yticks(places, names)
            axes.set_title(core, loc="left", fontweight="bold", fontsize=11)
            axes.invert_yaxis()
            axes.margins(x=0.3)
            axes.tick_params(left=False, bottom=False, labelbottom=False)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        title = "Thousands of instructions for one step of {} inputs and {} units"
        figure.suptitle(title.format(*USUAL_SHAPE), x=0.01, ha="left", fontsize=13)
        footnote = (
            "Counted on emulated cores, beside the best other library. Each core has its own scale."
        )
        figure.supxlabel(footnote, x=0.01, ha="left", fontsize=9)
        figure.savefig(
            path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
        )
