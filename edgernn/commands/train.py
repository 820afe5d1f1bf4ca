"""edgernn train"""

from pathlib import Path
from typing import Any

from edgernn.errors import InputError
from edgernn.formats.files import AnyPath, check_writable
from edgernn.formats.notes import CALIBRATION_MEMBER
from edgernn.formats.record import Record, optional
from edgernn.formats.scores import Epoch
from edgernn.tasks.choice import open_trainer
from edgernn.training.settings import Settings


class Training(Record):
    out: str
    parameters: int
    labels: list[str]
    metric: str
    validation_accuracy: float | None = optional()
    validation_mae: float | None = optional()
    history: list[Epoch]


def train(data: AnyPath, *, out: AnyPath = "model.keras", **options: Any) -> Training:
    """Train on audio, tables or arrays, and write a .keras file that carries all `export` needs.

    `options` are the command's, with _ for -: `cell="lstm"`, `keywords=["yes", "no"]`.
    """
    settings = Settings(**options)
    check_model_path(Path(out))
    trained = open_trainer(Path(data), settings).train(settings)
    trained.save(Path(out))
    scores = trained.notes.validation
    assert scores
    return Training(
        out=str(out),
        parameters=trained.model.count_params(),
        labels=trained.notes.labels,
        metric=scores.metric,
        validation_accuracy=scores.accuracy,
        validation_mae=scores.mae,
        history=trained.notes.history,
    )


def check_model_path(path: Path) -> None:
    if path.suffix != ".keras":
        raise InputError(f"--out must end in .keras, so that Keras can load it; {path} does not.")
    check_writable(path, own_mark=CALIBRATION_MEMBER.encode())  # Keras drops it when it saves
