"""Where a trained model is saved. Another model of that name is hours of work, so it is kept."""

import io
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path

import h5py

from edgernn.errors import InputError
from edgernn.formats.files import check_writable, replacing
from edgernn.formats.notes import NOTES_MEMBER, has_notes

WEIGHTS_MEMBER = "model.weights.h5"


def check_model_path(path: Path) -> None:
    if path.suffix != ".keras":
        raise InputError(f"--out must end in .keras, so that Keras can load it; {path} does not.")
    check_writable(path, own_mark=NOTES_MEMBER.encode())  # Keras drops it when it saves


def replacing_model(path: Path) -> AbstractContextManager[Path]:
    """As `replacing`, but a model is dropped only for one with the same weights and notes."""
    return replacing(
        path, supersedes=lambda new, old: _notes_and_weights(new) == _notes_and_weights(old)
    )


def _notes_and_weights(model: Path) -> dict[str, bytes]:
    """The rest of the file differs at each save: it has a date, and names that Keras numbers."""
    if not has_notes(model):  # another command wrote it
        return {}
    with zipfile.ZipFile(model) as archive:
        contents = {NOTES_MEMBER: archive.read(NOTES_MEMBER)}
        weights = io.BytesIO(archive.read(WEIGHTS_MEMBER))

    def add(name: str, entry: object) -> None:
        if isinstance(entry, h5py.Dataset):
            contents[name] = entry[...].tobytes()

    with h5py.File(weights) as file:
        file.visititems(add)
    return contents
