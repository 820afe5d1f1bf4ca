"""A data set that has been read and split, and is ready to train any cell on."""

from __future__ import annotations

import logging
import os
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from edgernn.data.answers import Examination
from edgernn.data.audio.files import SUFFIXES
from edgernn.data.folders import visible_files
from edgernn.data.splits import part_of
from edgernn.errors import InputError, ToolError
from edgernn.formats.files import replacing
from edgernn.formats.notes import Notes, add_notes
from edgernn.graph.buffers import Arrays
from edgernn.importers.source import check_weight_count
from edgernn.messages import note
from edgernn.training.settings import ONLY_FOR_AUDIO, ONLY_FOR_TABLES, Settings

if TYPE_CHECKING:
    import keras

SAVED_OUTPUTS = 4  # sequences, whose outputs `export` holds its reading of the file to


@dataclass(frozen=True)
class Trained:
    model: keras.Model
    notes: Notes
    calibration: Arrays
    units: int

    def __post_init__(self) -> None:
        check_weight_count(
            self.model.count_params(), "The network could not be exported: it would have"
        )

    def save(self, path: Path) -> None:
        outputs = None
        if not self.notes.feedback:  # a decoder's second input is not in the calibration data
            (inputs,) = self.calibration.values()
            outputs = np.array(self.model(inputs[:SAVED_OUTPUTS].astype(np.float32)))
        with replacing(path) as new:
            self.model.save(new)
            add_notes(new, self.notes, self.calibration, outputs)


class Task(Protocol):
    @property
    def validation(self) -> Examination: ...

    def untrained(self, settings: Settings) -> Trained:
        """A model of the right shape, to measure its cost."""

    def train(self, settings: Settings) -> Trained: ...


def open_task(data: Path, settings: Settings) -> Task:
    """Reads the data before TensorFlow loads, so that a mistake in it is named at once."""
    if not data.exists():
        raise InputError(f"There is no file or folder at {data}.")
    if not find_spec("keras") or not find_spec("tensorflow"):
        raise ToolError('Training needs TensorFlow. In edgernn\'s folder: pip install ".[train]"')
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # no faster on these small matrices
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # it takes each new model for a leak
    warnings.filterwarnings("ignore", ".*does not support masking")  # each cell is given its mask
    whole, data = data, part_of(data, "train")
    if data != whole:
        note(f"Reading {data}, and nothing else in {whole}.")
    if data.is_dir() and visible_files(data, SUFFIXES):
        from edgernn.tasks.keywords.examples import read_keyword_data

        settings.refuse(ONLY_FOR_TABLES, "to audio")
        recordings = read_keyword_data(data, settings)
        from edgernn.tasks.keywords.trainer import KeywordTask

        return KeywordTask(recordings)

    from edgernn.tasks.sequences.examples import read_sequence_data

    sequences = read_sequence_data(data, settings)
    settings.refuse(ONLY_FOR_AUDIO, "to tables or arrays")
    from edgernn.tasks.sequences.trainer import SequenceTask

    return SequenceTask(sequences)
