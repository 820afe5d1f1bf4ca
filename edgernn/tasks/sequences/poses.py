"""Tell from the data whether a motion sensor was worn at different angles."""

import numpy as np

from edgernn.data.names import plain
from edgernn.data.tables.sequences import Sequences
from edgernn.tasks.sequences.augmentation import vector_columns

STEADY = 0.7  # gravity's mean over a window is at least this share of a vector's usual length
TURNED = np.radians(20)  # between recordings of one label, on average


def worn_axis(windows: Sequences, columns: list[str]) -> str | None:
    """The sensor's axis that is most often upright, if one label's recordings differ in pose."""
    vectors = vector_columns(list(map(plain, columns)))
    if windows.rule != "whole" or windows.padding is not None or not len(vectors):
        return None
    sample = windows.thinned(2000)
    x, labels, _ = sample.batch(np.arange(len(sample)), windows.steps)
    means = x[..., vectors].mean(axis=1)  # (windows, vectors, 3)
    usual_lengths = np.linalg.norm(x[..., vectors], axis=-1).mean(axis=(0, 1))
    steadiness = np.linalg.norm(means, axis=-1).mean(axis=0) / (usual_lengths + 1e-30)
    gravity = _unit(means[:, steadiness.argmax()])  # the steadiest vector is taken to hold it
    angles = []
    for label in np.unique(labels):
        recordings = np.unique(sample.recordings[labels == label])
        poses = _unit(np.array([gravity[sample.recordings == r].mean(axis=0) for r in recordings]))
        angles.append(np.arccos((poses @ poses.T).clip(-1, 1)).mean())
    if steadiness.max() < STEADY or np.mean(angles) < TURNED:
        return None
    return "xyz"[np.abs(gravity).mean(axis=0).argmax()]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)
