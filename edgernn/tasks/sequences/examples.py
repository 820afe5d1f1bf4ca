"""From tables or arrays to training windows and validation sequences that share no answer."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.options import DataOptions
from edgernn.data.splits import ARRAY_SUFFIXES, VALIDATION_SHARE, hold_out
from edgernn.data.tables.columns import label_columns
from edgernn.data.tables.file_labels import names_give_labels
from edgernn.data.tables.reading import for_scoring, read_recordings
from edgernn.data.tables.sequences import Sequences
from edgernn.data.tables.table import read_table
from edgernn.data.tables.table_files import table_files
from edgernn.data.tables.text_layouts import has_a_sequence_a_line
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import Recipe
from edgernn.messages import listed, note, warn
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.tasks.forecast.settings import ForecastSettings
from edgernn.tasks.predict.settings import PredictSettings
from edgernn.tasks.sequences.settings import LONGEST_WINDOW, SequenceSettings, WindowSettings

WINDOW = 64
CARRIED_WINDOW = 128  # rows that an estimate's error is followed back through
LONGEST_WHOLE = 256  # rows; without --window, recordings up to this long are not cut
MOST_VALIDATED = 2048  # sequences, evenly spaced
FEW = 0.1  # of the recordings; if no more are short, they are left out and the rest need no mask


@dataclass(frozen=True)
class SequenceData:
    recipe: Recipe
    training: Sequences  # a window at every row, or with carried state the whole recordings
    validation: Sequences
    has_gestures: bool = False  # each recording of a sensor is one window, and so one event


def read_sequence_data(path: Path, settings: SequenceSettings) -> SequenceData:
    recordings, groups, recipe = read_recordings(path, "train", recipe_for(path, settings), None)
    has_decoder = isinstance(settings, ForecastSettings) and settings.decoder
    if has_decoder and recordings.rule == "every":  # the answers are as long as the inputs
        by_sequence = recordings.targets.reshape(len(recordings), recordings.steps, -1)
        recordings = replace(recordings, targets=by_sequence, rule="whole")
    recipe, least_rows = _with_window(recipe, recordings, settings)
    recordings = replace(recordings, padding=recipe.padding, tokens=recipe.tokens)
    recordings = recordings.at_least(least_rows)

    training, validation = _split(recordings, [groups[n] for n in recordings.recordings], recipe)
    # The more windows there are, the less the choice of epoch is down to luck.
    validation = for_scoring(validation, recipe, overlapping=True).thinned(MOST_VALIDATED)
    if recipe.window and recipe.padding is None:
        training = training.take(training.lengths >= recipe.window)
    if not len(training) or not len(validation):
        raise InputError(
            f"{path} is too short to train and validate on"
            + (
                f" windows of {recipe.window} rows. Give a smaller --window."
                if recipe.window
                else "."
            )
        )
    if not recipe.carry_state:
        training = training.cut(recipe.window, 1) if recipe.window else training
        steps = max(training.steps, validation.steps)
        training, validation = (replace(s, least_steps=steps) for s in (training, validation))
    what = (
        ", ".join(recordings.labels[:30]) or recipe.target or ", ".join(recipe.outputs) or "values"
    )
    note(f"{len(training):,} sequences train and {len(validation):,} validate: {what}")
    if training.labels and training.rule == "whole":
        seen = set(validation.targets[validation.recordings].tolist())
        if unseen := [label for n, label in enumerate(training.labels) if n not in seen]:
            warn(f"Nothing validates {listed(unseen)}, for want of recordings to hold out.")
    is_one_window = np.median(recordings.lengths) <= training.steps and recipe.padding is None
    has_gestures = recipe.layout == "folders" and training.rule == "whole" and is_one_window
    return SequenceData(recipe, training, validation, bool(has_gestures))


def recipe_for(path: Path, settings: SequenceSettings | AnomalySettings) -> Recipe:
    """The layout, from the options and a look at the data."""
    by_rows = [
        "forecast",
        "predict",
        "anomaly",
        "label",
        "window",
        "columns",
        "carry_state",
        "order",
    ]
    options = settings.data
    settings.refuse(["group", "rate"], "to these tables")
    recipe = Recipe(
        layout="rows",
        columns=names_in(options.columns),
        target=options.label,
        carry_state=isinstance(settings, WindowSettings) and settings.carry_state,
        order=options.order,
        decimal=options.decimal,
    )
    if path.suffix.lower() in ARRAY_SUFFIXES:
        settings.refuse([*by_rows, "layout", "decimal"], "to arrays")
        return Recipe(layout="arrays")
    if isinstance(settings, ForecastSettings):
        return replace(
            recipe, layout="forecast", target=settings.forecast, horizon=settings.horizon
        )
    if isinstance(settings, PredictSettings):
        return replace(
            recipe, layout="predict", outputs=names_in(settings.predict), carry_state=True
        )
    if isinstance(settings, AnomalySettings):
        return replace(recipe, layout="anomaly")
    first, *others = table_files(path, options.decimal)
    is_open = options.label is None and options.layout is None
    if (
        is_open
        and first != path
        and (first.parent != path or _names_label(path, [first, *others], options))
    ):
        return replace(recipe, layout="folders")
    table = read_table(path, options.decimal) if first == path and options.label is None else None
    if options.layout == "lines" or (is_open and table and has_a_sequence_a_line(table)):
        settings.refuse(
            by_rows, "to a file with one sequence a line; for a label on each row, give --label"
        )
        return Recipe(layout="lines", decimal=options.decimal)
    return replace(recipe, target="1") if table and not table.dialect.header else recipe


def _names_label(folder: Path, files: list[Path], options: DataOptions) -> bool:
    has_label_column = label_columns(read_table(files[0], options.decimal))
    return not has_label_column and names_give_labels(folder, files)


def _with_window(
    recipe: Recipe, recordings: Sequences, settings: SequenceSettings
) -> tuple[Recipe, int]:
    """And a value to pad with, if sequences will differ in length; or the rows that each needs."""
    lengths, is_listed = recordings.lengths, recipe.layout in ("lines", "arrays")
    is_whole = is_listed or (recordings.rule == "whole" and recordings.steps <= LONGEST_WHOLE)
    window = settings.window or recipe.window or (None if is_whole else WINDOW)
    if recipe.layout == "predict" and not settings.window:
        window = int(np.clip(np.median(lengths) // 4, 1, CARRIED_WINDOW))
    if (window or recordings.steps) > LONGEST_WINDOW:
        raise InputError(f"Sequences may have at most {LONGEST_WINDOW:,} steps. Cut them up.")
    if window and window > recordings.steps:
        raise InputError(
            f"A window of {window} rows is longer than every recording: the longest leaves "
            f"{max(recordings.steps, 0)}. Give a smaller --window."
        )
    rows, few = window or recordings.steps, max(FEW * len(lengths), 1)
    usual = int(np.median(lengths))
    if not window and not is_listed and (lengths != usual).sum() <= few:
        rows, window = usual, usual if usual < rows else None  # one that ran over is cut
    is_short = lengths < rows
    if recipe.carry_state or not is_short.any():
        return replace(recipe, window=window), 0
    if not is_listed and recordings.rule != "whole":
        return replace(recipe, window=window), rows
    keeps_labels = not is_listed and len(set(recordings.targets[~is_short])) == len(
        recordings.labels
    )
    if is_short.sum() <= few and keeps_labels:
        return replace(recipe, window=window), rows
    note(
        f"Shorter than {rows:,} rows, and so padded: {recordings.take(is_short).described()}. The "
        "network masks the padding, and therefore has no convolutions."
    )
    return replace(recipe, window=window, padding=_unused_value(recordings)), 0


def _unused_value(recordings: Sequences) -> float:
    """0, unless real frames of zeros would then be skipped."""
    zeros_so_far = np.append(0, np.cumsum(~recordings.values.any(axis=1)))
    ends = recordings.starts + recordings.lengths
    if (zeros_so_far[ends] == zeros_so_far[recordings.starts]).all():
        return 0.0
    return -float(2 ** np.ceil(np.log2(np.abs(recordings.values).max() + 2)))


def _split(recordings: Sequences, groups: list[str], recipe: Recipe) -> tuple[Sequences, Sequences]:
    """By whole groups of recordings, and by time for a forecast or where groups are too few."""
    classes = np.zeros(len(recordings), int)
    if (
        recordings.labels
        and recipe.layout != "rows"
        and (recordings.rule == "whole" or recipe.carry_state)
    ):
        classes = recordings.targets[
            recordings.starts if recipe.carry_state else recordings.recordings
        ]
    held = np.array(hold_out(classes.tolist(), groups)) & (recipe.layout != "forecast")
    by_time = ~np.isin(classes, classes[held]) & (recipe.window is not None)

    # A forecast's windows may look back into the training rows, since only answers can leak.
    overlap = (
        (recipe.window or 1) - 1 if recipe.layout == "forecast" and not recipe.carry_state else 0
    )
    tail = np.maximum(
        (VALIDATION_SHARE * recordings.lengths).astype(int), (recipe.window or 0) - overlap
    )
    by_time &= recordings.lengths - tail - recipe.horizon >= (recipe.window or 0)
    cut = np.where(by_time, recordings.lengths - tail, 0)
    earlier = np.where(by_time, cut - max(recipe.horizon - 1, 0), recordings.lengths)
    skipped = np.maximum(cut - overlap, 0)
    later = replace(
        recordings, starts=recordings.starts + skipped, lengths=recordings.lengths - skipped
    )
    return replace(recordings, lengths=earlier).take(~held), later.take(held | by_time)
