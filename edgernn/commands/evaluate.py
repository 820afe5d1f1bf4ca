"""edgernn evaluate"""

import math
from dataclasses import replace
from pathlib import Path

from edgernn.data.splits import part_of
from edgernn.errors import CheckError, InputError
from edgernn.formats.files import AnyPath, check_writable, replacing
from edgernn.reports import charts
from edgernn.tasks.evaluation import evaluation_on
from edgernn.tasks.keywords.chart import detection_curves
from edgernn.tasks.keywords.stream_errors import stream_errors
from edgernn.tasks.keywords.task import KeywordEvaluation
from edgernn.tasks.task import Evaluation
from edgernn.updates.files import open_with_weights

NO_ACCURACY = "--min-accuracy needs a classifier. This model gives values, and has no accuracy."


def evaluate(
    export: AnyPath,
    data: AnyPath,
    *,
    weights: AnyPath | None = None,
    targets: AnyPath | None = None,
    background: AnyPath | None = None,
    plot: AnyPath | None = None,
    min_accuracy: float | None = None,
) -> Evaluation:
    """`accuracy` and `float_accuracy`, or `mae` and `float_mae`, on the test part of the data.

    A classifier of rows gets `events`, and an alarm `f1`, `false_alarm_rate` and
    `missed_alarm_rate`. For those, `background` is tables that hold no event, and the result's
    `background` has the false events an hour. For a keyword model it is speech and noise, and
    `streams` has each keyword's misses and false accepts.

    A denoiser takes pairs, and gets `si_sdr`, `pesq` and `stoi`, each also with `float_` and
    `noisy_` before it.

    If the int8 model's accuracy is under `min_accuracy` percent, it raises CheckError.
    `weights` is a file from `update`. It holds no float model, so the float scores are None.
    """
    opened = open_with_weights(export, weights)
    model, notes = opened.model, opened.notes
    if background is not None and not (
        model.row_spotter or (model.spotter and Path(data).is_dir())
    ):
        raise InputError(
            "--background needs a keyword model and a folder of its clips, or a model that finds "
            "events in rows."
        )
    if plot is not None:
        if model.row_spotter:
            raise InputError("--plot is for keyword models. `edgernn report` draws events in rows.")
        if background is None or Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError("--plot needs --background, and a name ending in .png, .svg or .pdf.")
        check_writable(Path(plot), own_mark=b"Matplotlib", option="--plot")
        charts.require_matplotlib()
    if min_accuracy is not None:
        _check_percent(min_accuracy)
        if (notes.table or (notes.audio and notes.audio.gives)) and not notes.labels:
            raise InputError(NO_ACCURACY)

    false_events = None
    if background is not None and model.row_spotter:
        from edgernn.tasks.sequences.background import background_events  # it loads pandas

        false_events = background_events(opened, Path(background))
    report = evaluation_on(opened, Path(data), Path(targets) if targets else None)
    report = replace(report, background=false_events)
    if background is not None and model.spotter:
        assert isinstance(report, KeywordEvaluation)
        streams = stream_errors(model, notes.labels, part_of(Path(data), "test"), Path(background))
        if plot is not None:
            with replacing(Path(plot)) as new:
                detection_curves(streams.keywords).savefig(new)
        report = replace(report, streams=streams)
    if min_accuracy is not None:
        _hold_to(min_accuracy, report)
    return report


def _check_percent(min_accuracy: float) -> None:
    if not 0 <= min_accuracy <= 100:
        raise InputError(f"--min-accuracy is in percent, from 0 to 100, not {min_accuracy:g}.")
    if 0 < min_accuracy < 1:
        raise InputError(
            f"--min-accuracy is in percent, and any model passes {min_accuracy:g}%. For "
            f"{100 * min_accuracy:g}%, give {100 * min_accuracy:g}."
        )


def _hold_to(min_accuracy: float, report: Evaluation) -> None:
    if report.accuracy is None:  # only the answers show whether an imported model classifies
        raise InputError(NO_ACCURACY)
    percent = round(100 * report.accuracy, 9)  # 100 * 0.57 is under 57
    if percent < min_accuracy:
        shown = math.floor(100 * percent) / 100  # never rounded up to the limit
        raise CheckError(
            f"The accuracy is {shown:.2f}%, which is under --min-accuracy {min_accuracy:g}.", report
        )
