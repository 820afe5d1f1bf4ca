"""The options of `train`: those of every task. An option that would do nothing is refused."""

from collections.abc import Mapping
from typing import Any

from edgernn.errors import InputError
from edgernn.formats.options import flag_of, one_of
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.tasks.classify.settings import ClassifySettings
from edgernn.tasks.denoise.settings import DenoiseSettings
from edgernn.tasks.forecast.settings import ForecastSettings
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.tasks.predict.settings import PredictSettings
from edgernn.training.settings import TaskSettings

# In the order of --help.
TASK_SETTINGS = (
    ClassifySettings,
    ForecastSettings,
    PredictSettings,
    AnomalySettings,
    DenoiseSettings,
    KeywordSettings,
)
TRAIN_OPTIONS = {
    name: declaration for kind in TASK_SETTINGS for name, declaration in kind.declarations().items()
}
# `compare` tries each cell itself, and alarms and denoisers have no choice of one.
COMPARE_OPTIONS = {
    name: declaration
    for kind in TASK_SETTINGS
    if "cell" in kind.declarations()
    for name, declaration in kind.declarations().items()
    if name != "cell"
}


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user gave, once their values and their combination are checked."""
    given = {}
    for name, value in options.items():
        if name not in TRAIN_OPTIONS:
            raise InputError(f"There is no option {name!r}. See `edgernn train --help`.")
        declaration = TRAIN_OPTIONS[name]
        if declaration.is_given(value) and not (declaration.repeats and value in ([], ())):
            declaration.check(value)
            given[name] = value
    for name, value in given.items():
        declaration = TRAIN_OPTIONS[name]
        flag = declaration.flag_for(value)
        if declaration.needs and declaration.needs not in given:
            raise InputError(f"{flag} does not apply without {flag_of(declaration.needs)}.")
        if declaration.not_with and declaration.not_with in given:
            raise InputError(f"{flag} does not apply with {flag_of(declaration.not_with)}.")
    return given


def settings_from(kind: type[TaskSettings], given: Mapping[str, Any]) -> TaskSettings:
    """Refuses an option that belongs to other tasks, and names them."""
    for name, value in given.items():
        if name not in kind.declarations():
            jobs = [other.job for other in TASK_SETTINGS if name in other.declarations()]
            raise InputError(
                f"{TRAIN_OPTIONS[name].flag_for(value)} does not apply to {kind.job}. "
                f"It is for {one_of(jobs)}."
            )
    return kind.from_given(given)
