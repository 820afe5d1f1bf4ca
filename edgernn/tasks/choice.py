"""Which task some data asks for, and which a model does."""

import logging
import os
import platform
import warnings
from importlib.util import find_spec
from pathlib import Path

from edgernn.data.splits import part_of
from edgernn.errors import InputError, ToolError
from edgernn.formats.notes import Notes
from edgernn.messages import note
from edgernn.tasks.anomaly.task import Anomaly
from edgernn.tasks.classify.task import Classify
from edgernn.tasks.forecast.task import Forecast
from edgernn.tasks.keywords.task import Keywords, keyword_trainer
from edgernn.tasks.predict.task import Predict
from edgernn.tasks.task import Task
from edgernn.training.settings import Settings, texts_in
from edgernn.training.trained import Trainer

# The first that fits is taken.
TASKS: tuple[Task, ...] = (Keywords(), Anomaly(), Predict(), Forecast(), Classify())


def task_of(notes: Notes) -> Task:
    return next(task for task in TASKS if task.suits(notes))


def open_trainer(data: Path | None, settings: Settings) -> Trainer:
    if data is None:
        if not texts_in(settings.say):
            raise InputError('Give the data to train on, or a phrase as --say "hey lantern".')
        settings.refuse(["keywords"], "without a folder of clips")
        _prepare_tensorflow()
        return keyword_trainer(None, settings)
    if not data.exists():
        raise InputError(f"There is no file or folder at {data}.")
    _prepare_tensorflow()
    whole, data = data, part_of(data, "train")
    if data != whole:
        note(f"Reading {data}, and nothing else in {whole}.")
    return next(trainer for task in TASKS if (trainer := task.trainer(data, settings)))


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
