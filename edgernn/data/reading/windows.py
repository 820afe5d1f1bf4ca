"""Cut recordings as a model is scored on them."""

from dataclasses import replace
from pathlib import Path

from edgernn.data.splits import ARRAY_SUFFIXES
from edgernn.data.tables.sequences import Sequences
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

CARRIED_ROWS = 2048  # a model that carries its state is scored on runs of this many rows


def for_scoring(recordings: Sequences, recipe: Recipe, overlapping: bool = False) -> Sequences:
    """A forecast is made after every row. Other windows lie end to end, unless `overlapping`."""
    sequences = replace(recordings, padding=recipe.padding, tokens=recipe.tokens)
    sequences = sequences.take(sequences.lengths > 0)
    if recipe.runs_whole_recordings and not overlapping:
        return sequences  # as the device will meet them
    if recipe.carry_state:
        return sequences.cut(CARRIED_ROWS, CARRIED_ROWS, remainders=True)
    if recipe.window:
        stride = 1 if overlapping or recipe.horizon else recipe.window
        sequences = sequences.cut(recipe.window, stride)
    if recipe.padding is None:
        sequences = sequences.at_least(recipe.window or sequences.steps)
    return sequences


def model_inputs(recordings: Sequences, recipe: Recipe, path: Path) -> Sequences:
    """As `for_scoring`, for later data at `path`. Arrays come cut already."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        recipe = replace(recipe, window=None)
    sequences = for_scoring(recordings, recipe)
    if not len(sequences):
        needed = (recipe.window or 1) + recipe.horizon
        raise InputError(f"{path} is too short: the model needs {needed} rows in a recording.")
    return sequences
