"""The JSON recordings of an Edge Impulse export, and the file that gives their labels."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from edgernn.data.folders import LABELS_FILE
from edgernn.errors import InputError


def _parsed(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def read_cells(path: Path) -> pd.DataFrame:
    """A column for each sensor, and rows numbered from 1."""
    try:
        payload = _parsed(path)["payload"]
        names = [str(sensor["name"]) for sensor in payload["sensors"]]
        cells = pd.DataFrame(payload["values"], columns=names, dtype=float)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not an Edge Impulse recording, whose payload has a number for each sensor "
            f"in each row of its values ({type(error).__name__}: {error})."
        ) from error
    if cells.empty or len(set(names)) < len(names):
        raise InputError(f"{path} has no values, or two sensors of one name.")
    return cells.set_axis(range(1, len(cells) + 1))


def stated_labels(folder: Path) -> dict[str, str]:
    """By file name. A label that was changed in the studio is only here, not in the name."""
    path = next(
        (p for p in (folder / LABELS_FILE, folder.parent / LABELS_FILE) if p.is_file()), None
    )
    try:
        files = _parsed(path)["files"] if path else []
        stated = {Path(entry["path"]).name: entry["label"] for entry in files}
        for name in (name for name, own in stated.items() if own["type"] != "label"):
            if (folder / name).exists():
                raise InputError(f"{path} gives {name} several labels or none. Split or remove it.")
        return {name: str(own.get("label")) for name, own in stated.items()}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Export the data again.") from error
