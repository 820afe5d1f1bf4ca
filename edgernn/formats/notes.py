"""What `train` adds to a .keras archive for `export`. Keras ignores these members."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.errors import InputError
from edgernn.formats.alarm_notes import Normal, Sensor, SpectraNote
from edgernn.formats.front_end import FrontEndSpec
from edgernn.formats.recipe import Recipe
from edgernn.formats.record import Record, optional
from edgernn.formats.scores import Epoch, Scores
from edgernn.graph.buffers import Arrays

FORMAT_VERSION = 2
NOTES_MEMBER, CALIBRATION_MEMBER = "edgernn.json", "edgernn_calibration.npz"
OUTPUTS_MEMBER = "edgernn_outputs.npy"  # what Keras gave for the first calibration sequences


class Notes(Record):
    labels: list[str] = field(default_factory=list)
    front_end: str | None = None  # set for a keyword model; other audio models have `audio`
    thresholds: list[float | None] = field(default_factory=list)  # None where a label never fires
    table: Recipe | None = None  # how a table was cut into sequences
    feedback: str | None = None  # the input that, on the device, is the last step's output
    history: list[Epoch] = field(default_factory=list)
    validation: Scores | None = None  # of the float model
    normal: Normal | None = optional()  # set for a model that raises an alarm
    sensors: list[Sensor] | None = optional()  # for each of an alarm's columns
    column_spectra: SpectraNote | None = optional()  # set for an alarm on fast signals
    # The least and the greatest of each output on the training data, before any softmax. Only a
    # model whose calibration sequences are stand-ins has them; an older one holds real sequences.
    output_range: list[list[float]] | None = optional()
    seen: list[str] | None = optional()  # see data/marks.py
    takes_counts: bool | None = optional()  # it was trained on whole numbers that fit int16
    # Set for a classifier of windows that was also trained on a carried state: how many of a
    # stream's latest rows its answer averages over.
    averaged_rows: int | None = optional()
    audio: FrontEndSpec | None = optional()  # set for a denoiser, and by `export --front-end`

    @property
    def has_stand_ins(self) -> bool:
        return self.output_range is not None

    @property
    def has_own_input(self) -> bool:
        """Whether training has settled how the user's data becomes the model's input."""
        return bool(self.table or self.front_end or self.audio)

    def shareable(self) -> "Notes":
        """Without the validation data's values, which scores keep for plots."""
        scores = self.validation
        if not scores or not (scores.series or scores.columns):
            return self
        columns = scores.columns and [replace(column, series=None) for column in scores.columns]
        return replace(self, validation=replace(scores, series=None, columns=columns))

    def check_known(self, source: Path) -> None:
        """A key from a later release may change what the others mean."""
        for record in filter(None, (self, self.table, self.audio)):
            if unknown := sorted(set(record) - {known.name for known in fields(record)}):
                raise InputError(
                    f"{source} has the key {unknown[0]!r} among its training notes, which this "
                    "edgernn does not know. Upgrade edgernn, or remove the key."
                )


def add_notes(
    model_file: Path, notes: Notes, calibration: Arrays, outputs: np.ndarray | None = None
) -> None:
    arrays = io.BytesIO()
    np.savez_compressed(arrays, **calibration)  # type: ignore[arg-type]
    with zipfile.ZipFile(model_file, "a") as archive:
        saved = {"format_version": FORMAT_VERSION, **notes.shareable()}
        archive.writestr(NOTES_MEMBER, json.dumps(saved))
        archive.writestr(CALIBRATION_MEMBER, arrays.getvalue())
        if outputs is not None:
            with archive.open(OUTPUTS_MEMBER, "w") as member:
                np.save(member, outputs)


def has_notes(model: object) -> bool:
    """Whether this is a file that edgernn trained, and that Keras has not saved again since."""
    if not isinstance(model, Path) or not zipfile.is_zipfile(model):
        return False
    with zipfile.ZipFile(model) as archive:
        return NOTES_MEMBER in archive.namelist()


def read_notes(model: Any) -> tuple[Notes, Arrays | None]:
    """Empty notes and no calibration data for a model that edgernn did not train."""
    if not has_notes(model):
        return Notes(), None
    with _opened(model) as archive:
        saved = json.loads(archive.read(NOTES_MEMBER))
        if saved.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{model} was trained by a newer edgernn. Upgrade edgernn.")
        notes = Notes.of(saved)
        notes.check_known(model)
        if CALIBRATION_MEMBER not in archive.namelist():  # its owner has taken the data out
            return notes, None
        return notes, dict(np.load(io.BytesIO(archive.read(CALIBRATION_MEMBER))))


def read_outputs(model: Any) -> np.ndarray | None:
    """What Keras gave for the first of the calibration sequences, where training saved that."""
    if not has_notes(model):
        return None
    with _opened(model) as archive:
        if OUTPUTS_MEMBER not in archive.namelist():
            return None
        return np.load(io.BytesIO(archive.read(OUTPUTS_MEMBER)))


@contextmanager
def _opened(model: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(model) as archive:
            yield archive
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{model} is damaged ({error}). Copy or train it again.") from error
