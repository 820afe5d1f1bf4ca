"""Where a trained model is saved. Another model of that name is hours of work, so it is kept."""

import zipfile
from contextlib import AbstractContextManager
from pathlib import Path

from edgernn.errors import InputError
from edgernn.formats.files import check_writable, replacing
from edgernn.formats.notes import NOTES_MEMBER

# Keras writes the date into the first, and the addresses of Python objects into the second.
DIFFERENT_IN_EACH_RUN = ("metadata.json", "config.json")


def check_model_path(path: Path) -> None:
    if path.suffix != ".keras":
        raise InputError(f"--out must end in .keras, so that Keras can load it; {path} does not.")
    check_writable(path, own_mark=NOTES_MEMBER.encode())  # Keras drops it when it saves


def replacing_model(path: Path) -> AbstractContextManager[Path]:
    """As `replacing`, but a model is dropped only for one with the same weights and notes."""
    return replacing(path, supersedes=lambda new, old: _members(new) == _members(old))


def _members(model: Path) -> dict[str, bytes]:
    if not zipfile.is_zipfile(model):  # another command wrote it
        return {}
    with zipfile.ZipFile(model) as archive:
        names = set(archive.namelist()).difference(DIFFERENT_IN_EACH_RUN)
        return {name: archive.read(name) for name in names}
