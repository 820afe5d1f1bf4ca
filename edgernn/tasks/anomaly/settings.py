"""The options of an alarm."""

from dataclasses import dataclass

from edgernn.data.options import FOR_ARRAYS, DataOptions
from edgernn.formats.options import option, options_of
from edgernn.training.settings import TaskSettings


@dataclass(frozen=True, kw_only=True)
class AnomalySettings(TaskSettings):
    """The data settles all of these. An update needs them as its export has them."""

    job = "fitting an alarm (--anomaly)"

    data: DataOptions = options_of(DataOptions, without=("classes", *FOR_ARRAYS))
    anomaly: bool = option(
        "Learn a table or audio as normal running, and raise an alarm at anything else.",
        "Alarms",
        False,
    )
    lags: int | None = option(
        "Earlier rows to predict from. By default, the data decides.",
        "Alarms",
        metavar="ROWS",
        limits=(4, 32),
    )
    watch: str | None = option(
        "A table's rows, or each column's spectrum. By default, the data decides.",
        "Alarms",
        choices=("rows", "spectra"),
    )
    predictor: str | None = option(
        "Whether a small GRU corrects the linear predictor. By default, the data decides.",
        "Alarms",
        choices=("linear", "gru"),
    )
