"""Read the sequences and answers of a .npz file: x, y, and perhaps `lengths` and `groups`."""

from dataclasses import replace

import numpy as np

from edgernn.data.arrays import named_inputs
from edgernn.data.files import Files
from edgernn.data.reading.labels import numbered
from edgernn.data.reading.recordings import Recordings
from edgernn.data.tables.sequences import Rule, Sequences
from edgernn.data.tables.table import word_for
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe


def frames_in(files: Files) -> tuple[np.ndarray, np.ndarray]:
    """x as float32 (sequences, steps, features), with zeros past each end; and the lengths."""
    if "x" not in files.arrays:
        raise _lacks_arrays(files)
    x = np.asarray(files.arrays["x"])
    if x.ndim not in (2, 3):
        raise InputError(
            f"{files.path} has x of shape {x.shape}. x must be (sequences, steps, features) or "
            "(sequences, steps)."
        )
    x = x[..., None] if x.ndim == 2 else x
    lengths = _lengths(x, files)
    if x.dtype.kind in "biuf":
        x = np.where(np.arange(x.shape[1])[:, None] < lengths[:, None, None], x, 0)
    return _checked(x, f"x in {files.path}"), lengths


def answers_in(files: Files, may_be_labels: bool) -> tuple[np.ndarray, Rule]:
    """y with one-hot rows as indices, and whether it answers each sequence or each step."""
    if not {"x", "y"} <= files.arrays.keys():
        raise _lacks_arrays(files)
    shape, y = np.shape(files.arrays["x"]), np.asarray(files.arrays["y"])
    if not y.ndim or shape[:1] != y.shape[:1]:
        raise InputError(
            f"{files.path} has x of shape {shape} and y of shape {y.shape}. y must have an entry "
            "for each sequence."
        )
    has_scores = y.ndim > 1 and y.shape[-1] > 1 and y.shape != shape[:2]
    if may_be_labels and has_scores and np.isin(y, (0, 1)).all() and (y.sum(axis=-1) == 1).all():
        y = y.argmax(axis=-1)
    if y.ndim > 1 and y.shape[-1] == 1:
        y = y[..., 0]
    return y, "every" if y.shape[:2] == shape[:2] else "whole"


def read_array_inputs(files: Files, recipe: Recipe) -> Recordings:
    x, lengths = frames_in(files)
    count, steps = x.shape[:2]
    sequences = Sequences(
        values=x.reshape(count * steps, -1),
        starts=np.arange(count) * steps,
        lengths=lengths,
        recordings=np.arange(count),
        targets=np.zeros(count),
        rule="whole",
        labels=[],
        padding=recipe.padding,
        tokens=recipe.tokens,
        least_steps=steps,
    )
    groups = files.arrays.get("groups", np.arange(count))
    if groups.size != count:
        raise InputError(f"`groups` in {files.path} needs a name or a number for each sequence.")
    return Recordings(sequences, list(map(str, groups.ravel().tolist())))


def read_arrays_with_answers(files: Files, recipe: Recipe, known: list[str] | None) -> Recordings:
    """`known` are the model's labels, [] if it gives values, or None to take y's own labels."""
    y, rule = answers_in(files, may_be_labels=known != [])
    recordings = read_array_inputs(files, recipe)
    sequences, source = recordings.sequences, f"y in {files.path}"
    is_real = sequences.real_rows().reshape(len(sequences), -1)
    counted = y[is_real] if rule == "every" else y
    if known == []:
        labels, flat = known, _checked(counted.reshape(len(counted), -1), source)
        targets = flat.reshape(counted.shape) if counted.ndim > 1 else flat
    else:
        labels, targets = _indices(counted, known, source)
    if rule == "every":
        by_row = np.zeros((is_real.size, *targets.shape[1:]), targets.dtype)
        by_row[is_real.ravel()] = targets
        targets = by_row
    sequences = replace(sequences, targets=targets, rule=rule, labels=labels)
    return replace(recordings, sequences=sequences)


def _indices(y: np.ndarray, known: list[str] | None, source: str) -> tuple[list[str], np.ndarray]:
    readable = {"S": str, "b": int}.get(y.dtype.kind)
    distinct, codes = np.unique(y.astype(readable) if readable else y, return_inverse=True)
    labels, indices = numbered(list(map(word_for, distinct)), known, source)
    return labels, indices[codes].reshape(y.shape)


def _lacks_arrays(files: Files) -> InputError:
    return InputError(f"{files.path} needs the inputs and their answers: np.savez(file, x=x, y=y).")


def _checked(array: np.ndarray, what: str) -> np.ndarray:
    return named_inputs(array, {"x": None}, what)["x"]


def _lengths(x: np.ndarray, files: Files) -> np.ndarray:
    """As given, or else up to any frames of NaN at the end."""
    count, steps = x.shape[:2]
    if (given := files.arrays.get("lengths")) is not None:
        if given.shape != (count,) or not np.isin(given, np.arange(1, steps + 1)).all():
            raise InputError(
                f"`lengths` in {files.path} needs a number from 1 to {steps} for each sequence."
            )
        return given.astype(int)
    if x.dtype.kind != "f" or not x.size:
        return np.full(count, steps)
    is_filled = ~np.isnan(x).all(axis=2)
    return steps - is_filled[:, ::-1].argmax(axis=1)
