"""Read tables or arrays by a recipe, and cut them as a model is scored on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgernn.data.arrays import ArrayData
from edgernn.data.foreign_files import refuse_foreign
from edgernn.data.splits import ARRAY_SUFFIXES, Part, part_of
from edgernn.data.tables.array_layout import arrays_in, read_labelled
from edgernn.data.tables.sequences import LazyWindows, Sequences
from edgernn.data.tables.text_layouts import (
    Reading,
    read_estimated,
    read_folders,
    read_lines,
    read_rows,
    read_unlabelled,
    read_watched,
)
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

CARRIED_ROWS = 2048  # a model that carries its state is scored on runs of this many rows
READERS = {
    "anomaly": read_watched,
    "folders": read_folders,
    "lines": read_lines,
    "predict": read_estimated,
}


def read_recordings(path: Path, part: Part, recipe: Recipe, labels: list[str] | None) -> Reading:
    """`labels` are the model's, or None to take them from the data."""
    path = part_of(path, part)
    if path.suffix.lower() in ARRAY_SUFFIXES:
        is_new = labels is None
        recipe = replace(recipe, window=None)
        return read_labelled(arrays_in(path, part), path, None if is_new else recipe, labels)
    if recipe.layout == "arrays":
        refuse_foreign(path, "arrays")
        raise InputError(
            f"The model was not trained on tables, so it needs a .npz file, not {path}."
        )
    return READERS.get(recipe.layout, read_rows)(path, recipe, labels)


def for_scoring(recordings: Sequences, recipe: Recipe, overlapping: bool = False) -> Sequences:
    """A forecast is made after every row. Other windows lie end to end, unless `overlapping`."""
    sequences = replace(recordings, padding=recipe.padding, tokens=recipe.tokens)
    sequences = sequences.take(sequences.lengths > 0)
    if recipe.layout == "anomaly" or (recipe.layout == "predict" and not overlapping):
        return sequences  # whole, as the device will meet them
    if recipe.carry_state:
        return sequences.cut(CARRIED_ROWS, CARRIED_ROWS, remainders=True)
    if recipe.window:
        stride = 1 if overlapping or recipe.layout == "forecast" else recipe.window
        sequences = sequences.cut(recipe.window, stride)
    if recipe.padding is None:
        sequences = sequences.at_least(recipe.window or sequences.steps)
    return sequences


def read_for_scoring(path: Path, recipe: Recipe, labels: list[str]) -> Sequences:
    recordings, _, recipe = read_recordings(path, "test", recipe, labels)
    return _cut(path, recordings, recipe)


def read_inputs(path: Path, part: Part, recipe: Recipe, labels: list[str], most: int) -> ArrayData:
    """Sequences for a model that edgernn trained, from data that need not have answers."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        arrays = arrays_in(path, part)
        if "x" not in arrays:
            return path
        recipe = replace(recipe, window=None)
        arrays["y"] = np.zeros(arrays["x"].shape[:1])
        recordings = read_labelled(arrays, path, recipe, [])[0]
    elif recipe.layout in ("lines", "arrays"):
        recordings = read_recordings(path, part, recipe, labels)[0]
    else:
        recordings = read_unlabelled(path, recipe)
    sequences = _cut(path, recordings, recipe)
    return LazyWindows(sequences.thinned(most or len(sequences)))


def _cut(path: Path, recordings: Sequences, recipe: Recipe) -> Sequences:
    sequences = for_scoring(recordings, recipe)
    if not len(sequences):
        needed = (recipe.window or 1) + recipe.horizon
        raise InputError(f"{path} is too short: the model needs {needed} rows in a recording.")
    return sequences
