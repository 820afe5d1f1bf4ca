"""What `train` adds to a .keras archive for `export`. Keras ignores these members."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.engines.chain import Arrays
from edgernn.errors import InputError

FORMAT_VERSION = 1
NOTES_MEMBER, CALIBRATION_MEMBER = "edgernn.json", "edgernn_calibration.npz"


@dataclass(frozen=True)
class Notes:
    labels: list[str] = field(default_factory=list)
    front_end: str | None = None  # set for a model that hears audio
    thresholds: list[float | None] = field(default_factory=list)  # None where a label never fires
    table: dict[str, Any] | None = None  # how a table was cut into sequences: a TableRecipe
    feedback: str | None = None  # the input that, on the device, is the last step's output
    history: list[dict[str, float]] = field(default_factory=list)  # one entry for each epoch
    validation: dict[str, Any] | None = None  # the float model's scores: Answers.score()


def add_notes(model_file: Path, notes: Notes, calibration: Arrays) -> None:
    arrays = io.BytesIO()
    np.savez_compressed(arrays, **calibration)  # type: ignore[arg-type]
    with zipfile.ZipFile(model_file, "a") as archive:
        archive.writestr(
            NOTES_MEMBER, json.dumps({"format_version": FORMAT_VERSION, **asdict(notes)})
        )
        archive.writestr(CALIBRATION_MEMBER, arrays.getvalue())


def read_notes(model: object) -> tuple[Notes, Arrays | None]:
    """Empty notes and no calibration data for a model that edgernn did not train."""
    if not isinstance(model, Path) or not zipfile.is_zipfile(model):
        return Notes(), None
    try:
        with zipfile.ZipFile(model) as archive:
            if NOTES_MEMBER not in archive.namelist():
                return Notes(), None
            fields = json.loads(archive.read(NOTES_MEMBER))
            if fields.pop("format_version") > FORMAT_VERSION:
                raise InputError(f"{model} was trained by a newer edgernn. Upgrade edgernn.")
            return Notes(**fields), dict(np.load(io.BytesIO(archive.read(CALIBRATION_MEMBER))))
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{model} is damaged ({error}). Copy or train it again.") from error
