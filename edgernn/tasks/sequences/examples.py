"""From tables or arrays to training windows and validation sequences that share no answer."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.data_sets import TrainingData, read_training_data
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.reading.windows import for_scoring
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.data.tables.sequences import Sequences
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import Recipe
from edgernn.messages import listed, note, warn
from edgernn.tasks.sequences.holding_out import split_for_validation
from edgernn.tasks.sequences.settings import LONGEST_WINDOW, SequenceSettings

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
    data = _read(path, settings)
    everything = data.everything
    recordings = everything.sequences
    if settings.value_of("decoder") and recordings.rule == "every":
        # The answers are as long as the inputs.
        by_sequence = recordings.targets.reshape(len(recordings), recordings.steps, -1)
        recordings = replace(recordings, targets=by_sequence, rule="whole")
    recipe = replace(data.recipe, window=_window(data.recipe, recordings, settings.window))
    recipe, recordings = _without_short_ones_or_padded(recipe, recordings)

    if data.validation:
        validates = recordings.recordings >= len(data.recordings.sequences)
        training, validation = recordings.take(~validates), recordings.take(validates)
    else:
        groups = [everything.groups[number] for number in recordings.recordings]
        training, validation = split_for_validation(recordings, groups, recipe)
    training, validation = _as_examples(training, validation, recipe, path)
    _tell_examples(training, validation, recipe)

    is_one_window = np.median(recordings.lengths) <= training.steps and recipe.padding is None
    has_gestures = recipe.layout == "folders" and training.rule == "whole" and is_one_window
    return SequenceData(recipe, training, validation, bool(has_gestures))


def _read(path: Path, settings: SequenceSettings) -> TrainingData:
    by_rows = ["forecast", "predict", "remaining", "window", "carry_state"]
    if part_of(path, "train").suffix.lower() in ARRAY_SUFFIXES:
        settings.refuse(by_rows, "to arrays")
    estimates, remaining = names_in(settings.value_of("predict")), settings.value_of("remaining")
    forecast = settings.value_of("forecast")
    goal = LearningGoal(
        forecast=forecast,
        horizon=settings.value_of("horizon") if forecast else 0,
        estimates=estimates,
        remaining=remaining,
        carry_state=bool(estimates or remaining or settings.value_of("carry_state")),
    )
    data = read_training_data(path, settings.data, goal)
    if data.recipe.layout == "lines" and data.recipe.target:
        settings.refuse(
            by_rows,
            "to a file with one sequence a line; for a label on each row, give --layout rows",
        )
    if data.recipe.layout == "lines":
        settings.refuse(["carry_state"], "to files with one sequence a line")
    if remaining and len(data.recordings.sequences) < 2 and not data.validation:
        raise InputError(
            f"{path} holds one recording, and so one failure, which cannot both train and "
            "validate. Give --group the column that tells the machines apart, or a file for each."
        )
    return data


def _window(recipe: Recipe, recordings: Sequences, given: int | None) -> int | None:
    """None where each recording is one sequence."""
    lengths, longest = recordings.lengths, recordings.steps
    usual = int(np.median(lengths))
    window = given or recipe.window
    if window is None and recipe.outputs:
        window = int(np.clip(usual // 4, 1, CARRIED_WINDOW))
    elif window is None and not _is_listed(recipe):
        if recordings.rule != "whole" or longest > LONGEST_WHOLE:
            window = WINDOW
        elif usual < longest and _are_few(lengths != usual):
            window = usual  # the odd one that ran over is cut
    if (window or longest) > LONGEST_WINDOW:
        raise InputError(f"Sequences may have at most {LONGEST_WINDOW:,} steps. Cut them up.")
    if window and window > longest:
        cure = ", or --gaps ignore if pauses have cut them short" if "gaps" in recipe.cuts else ""
        raise InputError(
            f"A window of {window} rows is longer than every recording: the longest leaves "
            f"{max(longest, 0)}. Give a smaller --window{cure}."
        )
    return window


def _is_listed(recipe: Recipe) -> bool:
    """Whether the user has cut the sequences, so that none is too short or too long."""
    return recipe.layout in ("lines", "arrays")


def _are_few(chosen: np.ndarray) -> bool:
    return bool(chosen.sum() <= max(FEW * len(chosen), 1))


def _without_short_ones_or_padded(
    recipe: Recipe, recordings: Sequences
) -> tuple[Recipe, Sequences]:
    rows = recipe.window or recordings.steps
    is_short = recordings.lengths < rows
    recordings = replace(recordings, padding=recipe.padding, tokens=recipe.tokens)
    if recipe.carry_state or not is_short.any():
        return recipe, recordings
    if not _is_listed(recipe):
        if recordings.rule != "whole":
            return recipe, recordings.at_least(rows)
        keeps_labels = len(set(recordings.targets[~is_short])) == len(recordings.labels)
        if _are_few(is_short) and keeps_labels:
            return recipe, recordings.at_least(rows)
    note(
        f"Shorter than {rows:,} rows, and so padded: {recordings.take(is_short).described()}. The "
        "network masks the padding, and therefore has no convolutions."
    )
    padding = _unused_value(recordings)
    return replace(recipe, padding=padding), replace(recordings, padding=padding)


def _unused_value(recordings: Sequences) -> float:
    """0, unless real frames of zeros would then be skipped."""
    zeros_so_far = np.append(0, np.cumsum(~recordings.values.any(axis=1)))
    ends = recordings.starts + recordings.lengths
    if (zeros_so_far[ends] == zeros_so_far[recordings.starts]).all():
        return 0.0
    return -float(2 ** np.ceil(np.log2(np.abs(recordings.values).max() + 2)))


def _as_examples(
    training: Sequences, validation: Sequences, recipe: Recipe, path: Path
) -> tuple[Sequences, Sequences]:
    # The more windows there are, the less the choice of epoch is down to luck.
    validation = for_scoring(validation, recipe, overlapping=True).thinned(MOST_VALIDATED)
    if recipe.window and recipe.padding is None:
        training = training.take(training.lengths >= recipe.window)
    if not len(training) or not len(validation):
        cure = f" windows of {recipe.window} rows. Give a smaller --window" if recipe.window else ""
        raise InputError(f"{path} is too short to train and validate on{cure}.")
    if recipe.carry_state:
        return training, validation
    if recipe.window:
        training = training.cut(recipe.window, 1)
    steps = max(training.steps, validation.steps)
    return replace(training, least_steps=steps), replace(validation, least_steps=steps)


def _tell_examples(training: Sequences, validation: Sequences, recipe: Recipe) -> None:
    answers = training.labels[:30] or recipe.outputs or [recipe.target or "values"]
    note(
        f"{len(training):,} sequences train and {len(validation):,} validate: {', '.join(answers)}"
    )
    if training.labels and training.rule == "whole":
        seen = set(validation.targets[validation.recordings].tolist())
        if unseen := [label for n, label in enumerate(training.labels) if n not in seen]:
            warn(f"Nothing validates {listed(unseen)}, for want of recordings to hold out.")
