"""Misses against false accepts, for `evaluate --plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgernn.reports.charts import chart, legend
from edgernn.tasks.keywords.stream_errors import KeywordErrors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def detection_curves(keywords: list[KeywordErrors]) -> Figure:
    figure, axes = chart("false accepts an hour", "missed, %", width=7)
    for keyword in keywords:
        percent = 100 / max(keyword.clips, 1)
        curve = keyword.curve
        (line,) = axes.plot(curve.false_accepts_per_hour, np.array(curve.misses) * percent)
        axes.scatter(
            keyword.false_accepts_per_hour,
            keyword.misses * percent,
            color=line.get_color(),
            zorder=3,
            clip_on=False,
        )
    legend(axes, [keyword.label for keyword in keywords])
    axes.set_xscale("symlog", linthresh=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(
        xlim=(0, None), ylim=(0, 50), title="As each threshold moves; a dot marks the export's"
    )
    return figure
