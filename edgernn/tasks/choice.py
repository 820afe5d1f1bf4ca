"""Which task some data asks for, and which a model does."""

import logging
import os
import platform
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edgernn.data.splits import part_of, parts_of
from edgernn.errors import InputError, ToolError
from edgernn.formats.notes import Notes
from edgernn.graph import cells
from edgernn.importers.limits import check_weight_count
from edgernn.messages import note
from edgernn.tasks.anomaly.task import Anomaly
from edgernn.tasks.classify.task import Classify
from edgernn.tasks.denoise.settings import DenoiseSettings
from edgernn.tasks.denoise.task import Denoise
from edgernn.tasks.forecast.task import Forecast
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.keywords.task import Keywords
from edgernn.tasks.predict.task import Predict
from edgernn.tasks.settings import given_options, settings_from
from edgernn.tasks.task import Task
from edgernn.training.settings import NetworkSettings, TaskSettings
from edgernn.training.trained import Trainer

# The first that fits is taken.
TASKS: tuple[Task, ...] = (Denoise(), Anomaly(), Keywords(), Predict(), Forecast(), Classify())


def task_of(notes: Notes) -> Task:
    return next(task for task in TASKS if task.suits(notes))


def settings_for(data: Path | None, options: Mapping[str, Any]) -> TaskSettings:
    """The settings of the task that the data and the options ask for."""
    given = given_options(options)
    if data is None:
        if "denoise" in given:
            return settings_from(DenoiseSettings, given)
        if "say" not in given:
            raise InputError('Give the data to train on, or a phrase as --say "hey lantern".')
        return settings_from(KeywordSettings, given)
    if not data.exists():
        raise InputError(f"There is no file or folder at {data}.")
    training_part = part_of(data, "train")
    task = next(task for task in TASKS if task.is_asked_for(training_part, given))
    return settings_from(task.settings, given)


def open_trainer(data: Path | None, settings: TaskSettings) -> Trainer[Any]:
    if isinstance(settings, NetworkSettings):
        _check_size(settings)
    _prepare_tensorflow()
    if isinstance(settings, DenoiseSettings):  # it sorts the folders of its data by itself
        return Denoise().trainer(data, settings)
    if data is None:
        assert isinstance(settings, KeywordSettings)
        settings.refuse(["keywords"], "without a folder of clips")
        return Keywords().trainer(None, settings)
    parts = [str(place) for part, place in parts_of(data).items() if part != "test"]
    if parts != [str(data)]:
        note(f"Reading {' and '.join(parts)}, and nothing else in {data}.")
    task = next(task for task in TASKS if isinstance(settings, task.settings))
    return task.trainer(data, settings)


def _check_size(settings: NetworkSettings) -> None:
    """Counts the cells alone. The whole network is counted once the data has shaped it."""
    units = settings.units or 0
    directions = 2 if settings.value_of("bidirectional") else 1
    recurrent = settings.layers * units * units
    between_layers = (settings.layers - 1) * directions * units * units
    check_weight_count(
        directions * cells.CELLS[settings.cell].gates * (recurrent + between_layers),
        "The network could not be exported: it would have",
    )


def _prepare_tensorflow() -> None:
    if not find_spec("keras") or not find_spec("tensorflow"):
        if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
            raise ToolError(
                "Training needs TensorFlow, which is not made for Intel Macs any more. Train on "
                "Linux, in a container or on Apple silicon with an arm64 Python. The model file "
                "can then be exported here."
            )
        raise ToolError('Training needs TensorFlow. In edgernn\'s folder: pip install ".[train]"')
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # no faster on these small matrices
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # it takes each new model for a leak
    warnings.filterwarnings("ignore", ".*does not support masking")  # each cell is given its mask
