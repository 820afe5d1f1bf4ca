"""edgernn evaluate"""

from dataclasses import replace
from pathlib import Path

from edgernn.data.splits import part_of
from edgernn.errors import InputError
from edgernn.formats.export_folder import open_export
from edgernn.formats.files import AnyPath, check_writable, replacing
from edgernn.reports import charts
from edgernn.tasks.evaluation import evaluation_on
from edgernn.tasks.keywords.chart import detection_curves
from edgernn.tasks.keywords.stream_errors import stream_errors
from edgernn.tasks.keywords.task import KeywordEvaluation
from edgernn.tasks.task import Evaluation


def evaluate(
    export: AnyPath,
    data: AnyPath,
    *,
    targets: AnyPath | None = None,
    background: AnyPath | None = None,
    plot: AnyPath | None = None,
) -> Evaluation:
    """`accuracy` and `float_accuracy`, or `mae` and `float_mae`, on the test part of the data.

    With `background`, `streams` has each keyword's misses and false accepts. A classifier of rows
    gets `events`, and an alarm `f1`, `false_alarm_rate` and `missed_alarm_rate`.
    """
    opened = open_export(export)
    if background is not None and not (opened.model.spotter and Path(data).is_dir()):
        raise InputError("--background needs a keyword model and a folder of its clips.")
    if plot is not None:
        if background is None or Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError("--plot needs --background, and a name ending in .png, .svg or .pdf.")
        check_writable(Path(plot), own_mark=b"Matplotlib", option="--plot")
        charts.require_matplotlib()
    report = evaluation_on(opened, Path(data), Path(targets) if targets else None)
    if background is None:
        return report
    assert isinstance(report, KeywordEvaluation)
    clips = part_of(Path(data), "test")
    streams = stream_errors(opened.model, opened.notes.labels, clips, Path(background))
    if plot is not None:
        with replacing(Path(plot)) as new:
            detection_curves(streams.keywords).savefig(new)
    return replace(report, streams=streams)
