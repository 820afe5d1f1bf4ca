"""edgernn train"""

from pathlib import Path
from typing import Any

from edgernn.commands import Report
from edgernn.data.answers import metric_of
from edgernn.errors import InputError
from edgernn.formats.files import AnyPath, check_writable
from edgernn.formats.notes import CALIBRATION_MEMBER
from edgernn.training.settings import Settings
from edgernn.training.task import open_task


def train(data: AnyPath, *, out: AnyPath = "model.keras", **options: Any) -> Report:
    """Train on audio, tables or arrays, and write a .keras file that carries all `export` needs.

    `options` are the command's, with _ for -: `cell="lstm"`, `keywords=["yes", "no"]`.
    """
    settings = Settings(**options)
    check_model_path(Path(out))
    trained = open_task(Path(data), settings).train(settings)
    trained.save(Path(out))
    scores = trained.notes.validation or {}
    metric = metric_of(scores)
    return {
        "out": str(out),
        "parameters": trained.model.count_params(),
        "labels": trained.notes.labels,
        "metric": metric,
        f"validation_{metric}": scores[metric],
        "history": trained.notes.history,
    }


def check_model_path(path: Path) -> None:
    if path.suffix != ".keras":
        raise InputError(f"--out must end in .keras, so that Keras can load it; {path} does not.")
    check_writable(path, own_mark=CALIBRATION_MEMBER.encode())  # Keras drops it when it saves
