"""Sequences and answers in a .npz file: x, y and, if they differ in length, perhaps `lengths`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgernn.data.arrays import named_inputs, read_arrays
from edgernn.data.splits import Part
from edgernn.data.tables.labels import numbered
from edgernn.data.tables.sequences import Rule, Sequences
from edgernn.data.tables.table import word_for
from edgernn.data.tables.text_layouts import Reading
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe
from edgernn.graph.buffers import Arrays

KEYS = {"x": ("x", "inputs", "tokens"), "y": ("y", "labels", "targets"), "lengths": ("lengths",)}
MOST_TOKENS = 32768  # ids must fit int16
MOST_FLOAT_LABELS = 16  # whole numbers saved as floats are labels only if there are this few


def arrays_in(path: Path, part: Part) -> Arrays:
    """x, y and lengths, under their usual names or as x_train, x_test and so on."""
    arrays = {key.lower(): array for key, array in read_arrays(path).items()}
    found = {}
    for role, names in KEYS.items():
        spellings = [s for name in names for s in (f"{name}_{part}", f"{part}_{name}", name)]
        if present := [key for key in spellings if key in arrays]:
            found[role] = arrays[present[0]]
    return found


def holds_values(path: Path) -> bool:
    """Whether the answers in a file of training arrays are numbers, and not labels."""
    return not read_labelled(arrays_in(path, "train"), path, None, None)[0].labels


def read_labelled(
    arrays: Arrays, source: object, recipe: Recipe | None, labels: list[str] | None
) -> Reading:
    """Without a recipe, the arrays themselves show whether they are tokens, padded, or labelled."""
    if not {"x", "y"} <= set(arrays):
        raise InputError(f"{source} needs the inputs and their answers: np.savez(file, x=x, y=y).")
    x, y = np.asarray(arrays["x"]), np.asarray(arrays["y"])
    if x.ndim not in (2, 3) or not y.ndim or len(x) != len(y):
        raise InputError(
            f"{source} has x of shape {x.shape} and y of shape {y.shape}. x must be (sequences, "
            "steps, features) or (sequences, steps), and y must have an entry for each sequence."
        )
    is_new = recipe is None
    recipe = recipe or Recipe(layout="arrays", tokens=x.ndim == 2 and x.dtype.kind in "iu")
    x = x[..., None] if x.ndim == 2 else x
    lengths = _lengths(x, arrays.get("lengths"), source)
    real = np.arange(x.shape[1]) < lengths[:, None]
    x = _checked(np.where(real[..., None], x, 0) if x.dtype.kind in "biuf" else x, f"x in {source}")
    if is_new:
        recipe = replace(recipe, padding=_padding(x, real, recipe.tokens, source))
    real &= (x != recipe.padding).any(axis=2)

    targets, rule, labels = _targets(y, real, labels, source)
    count, steps = real.shape
    values, starts = x.reshape(count * steps, -1), np.arange(count) * steps
    sequences = Sequences(
        values,
        starts,
        lengths,
        np.arange(count),
        targets,
        rule,
        labels,
        recipe.padding,
        recipe.tokens,
        steps,
    )
    return sequences, [str(index) for index in range(count)], recipe


def _checked(array: np.ndarray, what: str) -> np.ndarray:
    return named_inputs(array, {"x": None}, what)["x"]


def _lengths(x: np.ndarray, given: np.ndarray | None, source: object) -> np.ndarray:
    """As given, or else up to any frames of NaN at the end."""
    if given is None:
        filled = ~np.isnan(x).all(axis=2) if x.dtype.kind == "f" else np.ones(x.shape[:2], bool)
        return x.shape[1] - filled[:, ::-1].argmax(axis=1) if x.size else np.zeros(len(x), int)
    if given.shape != x.shape[:1] or not np.isin(given, np.arange(1, x.shape[1] + 1)).all():
        raise InputError(
            f"`lengths` in {source} needs a number from 1 to {x.shape[1]} for each sequence."
        )
    return given.astype(int)


def _padding(x: np.ndarray, real: np.ndarray, tokens: bool, source: object) -> float | None:
    """0 if frames of zeros lie only at the ends of sequences, as padding would."""
    if tokens and not 0 <= x.min() <= x.max() < MOST_TOKENS:
        raise InputError(
            f"x in {source} holds integers, so it is read as token ids, which must be from 0 to "
            f"{MOST_TOKENS - 1:,}. Save measurements as floats."
        )
    filled = np.asarray(x.any(axis=2))
    inside = (filled.cumsum(axis=1) > 0) & (filled[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)
    if tokens and not real.all() and not filled[real].all():
        raise InputError(f"The token id 0 stands for padding. Add 1 to the ids in {source}.")
    return (
        0.0
        if real.all() and not filled.all() and (filled == inside).all() and filled.any(axis=1).all()
        else None
    )


def _targets(
    y: np.ndarray, real: np.ndarray, labels: list[str] | None, source: object
) -> tuple[np.ndarray, Rule, list[str]]:
    is_one_hot = (
        y.ndim > 1 and y.shape[-1] > 1 and y.shape != real.shape and np.isin(y, (0, 1)).all()
    )
    if labels != [] and is_one_hot and (y.sum(axis=-1) == 1).all():
        y = y.argmax(axis=-1)
    y = y[..., 0] if y.ndim > 1 and y.shape[-1] == 1 else y
    rule: Rule = "every" if y.shape[:2] == real.shape else "whole"
    counted = y[real] if rule == "every" else y
    if labels is None and counted.ndim == 1:
        whole_numbers = y.dtype.kind == "f" and (counted % 1 == 0).all()
        is_labels = y.dtype.kind != "f" or (
            whole_numbers and len(np.unique(counted)) <= MOST_FLOAT_LABELS
        )
    else:
        is_labels = bool(labels)
    if is_labels:
        distinct, codes = np.unique(
            counted.astype(str) if y.dtype.kind == "S" else counted, return_inverse=True
        )
        words = [word_for(int(value) if y.dtype.kind == "b" else value) for value in distinct]
        labels, indices = numbered(words, labels, f"y in {source}")
        counted = indices[codes].reshape(counted.shape)
    else:
        labels, flat = [], _checked(counted.reshape(len(counted), -1), f"y in {source}")
        counted = flat.reshape(counted.shape) if counted.ndim > 1 else flat
    if rule == "whole":
        return counted, rule, labels
    by_row = np.zeros((real.size, *counted.shape[1:]), counted.dtype)
    by_row[real.ravel()] = counted
    return by_row, rule, labels
