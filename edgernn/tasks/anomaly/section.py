"""An alarm's part of the report: its score over time, and which columns are to blame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgernn.formats.scores import Scores
from edgernn.reports import charts
from edgernn.reports.section import Section
from edgernn.tasks.anomaly.findings import AlarmTimeline
from edgernn.tasks.task import Evaluation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 10
TICKS = (0, 1, 2, 5, 10, 20, 50)
DARKEST = 4  # times the threshold


def alarm_section(scores: Scores) -> Section:
    figures = {}
    if isinstance(scores, Evaluation) and isinstance(shown := scores.timeline, AlarmTimeline):
        figures = {"alarm": _score_chart(shown), "blame": _blame_chart(shown)}
    return Section("Alarms", "tasks/anomaly/section.html.jinja", figures)


def _score_chart(shown: AlarmTimeline) -> Figure:
    figure, axes = charts.chart("row", "score, as a share of the threshold", WIDTH)
    scores = shown.scores or []
    axes.plot(np.linspace(0, shown.rows, len(scores)), scores, color=charts.INT8, linewidth=1)
    axes.axhline(1, color=charts.FLOAT, linewidth=1)
    axes.set_yscale("symlog", linthresh=1)  # a sensor's fault would flatten all else
    axes.set_yticks(TICKS, list(map(str, TICKS)))
    axes.set(xlim=(0, shown.rows), ylim=(0, 1.2 * max(*scores, 1)))
    charts.legend(axes, ["score", "threshold"])
    for start, end, _ in shown.true:
        axes.axvspan(start, end, color="#555", alpha=0.15, linewidth=0)
    for start, end, _ in shown.found:
        axes.axvspan(start, end, 0, 0.03, color=charts.FLOAT, linewidth=0)
    return figure


def _blame_chart(shown: AlarmTimeline) -> Figure:
    figure, axes = charts.chart("row", "", WIDTH)
    extent = 0, shown.rows, len(shown.columns) - 0.5, -0.5
    image = axes.imshow(
        shown.column_scores, "Oranges", aspect="auto", interpolation="nearest", extent=extent
    )
    image.set_clim(0.5, DARKEST)
    axes.set_yticks(range(len(shown.columns)), shown.columns, parse_math=False)
    axes.grid(False)
    return figure
