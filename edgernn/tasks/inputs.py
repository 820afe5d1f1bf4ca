"""A user's data as a model's inputs, read in the way that the model's training data was."""

import os
from pathlib import Path

import numpy as np

from edgernn.data.arrays import ArrayData
from edgernn.data.audio.clips import LONGEST_CLIP_SECONDS, NOISE_FOLDER
from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.data.folders import visible_files
from edgernn.data.splits import ARRAY_SUFFIXES, Part, part_of
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.messages import note, progress
from edgernn.tasks.keywords.clip_scores import clip_features, padded


def unlabelled_inputs(
    data: ArrayData, notes: Notes, part: Part = "test", most: int = 0
) -> ArrayData:
    """Arrays pass through. Audio or tables give `most` sequences, evenly spaced, or all."""
    if not isinstance(data, str | os.PathLike) or not (notes.front_end or notes.table):
        return data
    path = part_of(Path(data), part)
    if path.suffix.lower() == ".npy" or (notes.front_end and path.suffix.lower() in ARRAY_SUFFIXES):
        return path
    if notes.table:
        from edgernn.data.tables.reading import read_inputs  # pandas is slow to load

        return read_inputs(path, part, notes, most)
    paths = visible_files(path, SUFFIXES) if path.is_dir() else [path]
    paths = [p for p in paths if p.parent.name.casefold() != NOISE_FOLDER] or paths
    if not paths:
        raise InputError(f"{path} holds no audio clips.")
    if 0 < most < len(paths):
        note(f"Using {most} of {len(paths):,} clips.")
        paths = [paths[index] for index in np.linspace(0, len(paths) - 1, most).astype(int)]
    clips = [read_clip(path, LONGEST_CLIP_SECONDS) for path in progress(paths, "Reading clips")]
    return padded(clip_features(clips))
