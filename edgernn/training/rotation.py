"""Turn a motion sensor's readings as if it had been worn at another angle."""

from dataclasses import replace

import numpy as np

from edgernn.training.loop import Batch

TILT = np.radians(30)  # at most, away from the axis that the sensor turns about


def vector_columns(columns: list[str]) -> np.ndarray:
    """The indices (vectors, 3) of the columns whose names differ only in an x, a y and a z."""
    names = [name.casefold() for name in columns]
    triples = [
        [name[:place] + axis + name[place + 1 :] for axis in "xyz"]
        for name in names
        for place, letter in enumerate(name)
        if letter == "x"
    ]
    return np.array([list(map(names.index, t)) for t in triples if set(t) <= set(names)])


def rotated(
    batch: Batch, vectors: np.ndarray, about: str, padding: float | None, rng: np.random.Generator
) -> Batch:
    """Each sequence gets one rotation for all its vectors. `about` is x, y, z or any."""
    original = np.asarray(batch.inputs)
    count = len(original)
    axes = rng.normal(size=(count, 3))
    if about != "any":
        axes = np.tile(np.eye(3)["xyz".index(about)], (count, 1))
    tilt = _matrices(rng.normal(size=(count, 3)), rng.uniform(-TILT, TILT, count))
    turn = tilt @ _matrices(axes, rng.uniform(-np.pi, np.pi, count))
    x = original.copy()
    x[..., vectors] = original[..., vectors] @ turn[:, None]
    is_padding = (original == padding).all(axis=2, keepdims=True)
    return replace(batch, inputs=np.where(is_padding, original, x))


def _matrices(axes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Rodrigues' formula."""
    cross = np.cross((axes / np.linalg.norm(axes, axis=1, keepdims=True))[:, None], np.eye(3))
    angles = angles[:, None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross
