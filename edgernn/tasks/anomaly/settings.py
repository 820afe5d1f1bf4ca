"""The options of an alarm."""

from dataclasses import dataclass

from edgernn.data.options import FOR_ARRAYS, DataOptions
from edgernn.formats.options import option, options_of
from edgernn.training.settings import TaskSettings


@dataclass(frozen=True, kw_only=True)
class AnomalySettings(TaskSettings):
    """The fit is one least-squares solution, so it has no network, epochs or seed."""

    job = "fitting an alarm's linear predictor (--anomaly)"

    data: DataOptions = options_of(DataOptions, without=("classes", *FOR_ARRAYS))
    anomaly: bool = option(
        "Learn the table as normal running, and raise an alarm at anything else.", "Alarms", False
    )
    lags: int | None = option(
        "Earlier rows to predict from. By default, the data decides.",
        "Alarms",
        metavar="ROWS",
        limits=(4, 32),
    )
