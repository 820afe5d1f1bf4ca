"""The JSON recordings of an Edge Impulse export, and the file that gives their labels."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgernn.data.folders import LABELS_FILE
from edgernn.data.tables.table import Table
from edgernn.errors import InputError

CLOCK = "time (ms)"


def _parsed(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def read_recording(path: Path) -> Table:
    """A column for each sensor, and one for the time if the file states its interval."""
    try:
        payload = _parsed(path)["payload"]
        names = [str(sensor["name"]) for sensor in payload["sensors"]]
        values = pd.DataFrame(payload["values"], columns=names, dtype=float).to_numpy().T
        interval = float(payload.get("interval_ms") or 0)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not an Edge Impulse recording, whose payload has a number for each sensor "
            f"in each row of its values ({type(error).__name__}: {error})."
        ) from error
    if not values.size or len(set(names)) < len(names):
        raise InputError(f"{path} has no values, or two sensors of one name.")
    rows = np.arange(values.shape[1])
    if interval > 0 and CLOCK not in names:
        names, values = [CLOCK, *names], np.vstack([rows * interval, values])

    def as_written(wanted: list[str]) -> list[pd.Series]:
        return [pd.Series(values[names.index(name)]).astype(str) for name in wanted]

    return Table(path, names, values, {}, rows + 1, as_written)


def stated_labels(folder: Path) -> dict[str, str]:
    """By file name. A label that was changed in the studio is only here, not in the name."""
    candidates = (folder / LABELS_FILE, folder.parent / LABELS_FILE)
    path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        return {}
    try:
        stated = {Path(entry["path"]).name: entry["label"] for entry in _parsed(path)["files"]}
        for name, label in stated.items():
            if label["type"] != "label" and (folder / name).exists():
                raise InputError(f"{path} gives {name} several labels or none. Split or remove it.")
        return {name: str(label.get("label")) for name, label in stated.items()}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Export the data again.") from error
