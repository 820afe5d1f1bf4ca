"""Each chart as a matplotlib figure. matplotlib is an extra, so it loads only when one is drawn."""

from __future__ import annotations

import io
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from edgernn.errors import ToolError
from edgernn.formats.scores import Epoch

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INT8, FLOAT = "#1f6fb2", "#d9822b"
MOST_POINTS = 1500  # in a scatter plot, each of which is an element of the page


def require_matplotlib() -> None:
    if not find_spec("matplotlib"):
        raise ToolError('Charts need matplotlib. In edgernn\'s folder: pip install ".[plot]"')


def svg(figure: Figure) -> str:
    """Text stays text, so the browser draws users' words in a font that has them."""
    import warnings

    from matplotlib import rc_context

    file = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(
            file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return file.getvalue()


def chart(x_label: str, y_label: str, width: float = 5) -> tuple[Figure, Axes]:
    from matplotlib.figure import Figure

    figure = Figure((width, 3.3), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def legend(axes: Axes, names: list[str]) -> None:
    """Naming the lines here keeps a leading _ from hiding one, and a $ from starting a formula."""
    for text in axes.legend(
        axes.lines[: len(names)], names, frameon=False, fontsize="small"
    ).get_texts():
        text.set_parse_math(False)


def int8_against_float(int8: np.ndarray, original: np.ndarray) -> Figure:
    figure, axes = chart("float output", "int8 output")
    # Evenly spaced by size, so that the rare large values show too.
    order = np.argsort(original, axis=None)
    levels = np.linspace(original.min(), original.max(), MOST_POINTS)
    chosen = order[
        np.unique(np.searchsorted(original.ravel()[order], levels).clip(0, len(order) - 1))
    ]
    axes.plot(levels[[0, -1]], levels[[0, -1]], color=FLOAT, linewidth=1)
    axes.plot(original.ravel()[chosen], int8.ravel()[chosen], ".", color=INT8, markersize=3)
    return figure


def error_over_time(distances: dict[str, np.ndarray]) -> Figure:
    figure, axes = chart("step", "distance from float, %")
    for by_step in distances.values():
        axes.plot(np.arange(1, len(by_step) + 1), 100 * by_step, "-" if len(by_step) > 1 else "o")
    legend(axes, list(distances))
    axes.set_ylim(bottom=0)
    return figure


def training_curve(history: list[Epoch], key: str) -> Figure:
    figure, axes = chart("epoch", key.replace("_", " "))
    axes.plot(range(1, len(history) + 1), [epoch[key] for epoch in history], ".-", color=INT8)
    axes.locator_params("x", integer=True)
    return figure


def events(rows: int, true: list[list[int]], found: list[list[int]], labels: list[str]) -> Figure:
    """Spans are a first row, one past the last, and a label's index."""
    figure, axes = chart("row", "", width=10)
    for spans, shift, colour in ((true, 0.12, "#555"), (found, -0.12, INT8)):
        ends = [end for start, stop, _ in spans for end in (start, stop, np.nan)]
        axes.plot(
            ends,
            np.repeat([span[2] + shift for span in spans], 3),
            color=colour,
            linewidth=5,
            solid_capstyle="butt",
        )
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_xlim(0, rows)
    legend(axes, ["true", "found"])
    return figure
