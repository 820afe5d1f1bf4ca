"""How well a model does on some examples, as training notes it and `evaluate` reports it."""

from edgernn.formats.record import Record, optional


class Series(Record):
    true: list[float]
    predicted: list[float]


class ColumnScore(Record):
    """Of one estimated column, in its own units."""

    name: str
    mae: float
    rmse: float
    largest_error: float
    series: Series | None = optional()


class Scores(Record):
    """Classes score by accuracy, values by their mean absolute error, and audio by SI-SDR."""

    examples: int
    accuracy: float | None = optional()
    labels: list[str] | None = optional()
    confusion: list[list[int]] | None = optional()  # a row for each true label
    mae: float | None = optional()
    series: Series | None = optional()
    columns: list[ColumnScore] | None = optional()
    si_sdr: float | None = optional()  # in dB

    @property
    def metric(self) -> str:
        if self.si_sdr is not None:
            return "si_sdr"
        return "mae" if self.accuracy is None else "accuracy"

    @property
    def score(self) -> float:
        return float(getattr(self, self.metric))


class FalseEvents(Record):
    label: str
    false_events: int
    false_events_per_hour: float


class BackgroundEvents(Record):
    """What a row spotter finds in recordings that hold no event: in all, and for each label."""

    rows: int
    minutes: float
    false_events: int
    false_events_per_hour: float
    labels: list[FalseEvents]


class Epoch(Record):
    loss: float
    validation_accuracy: float | None = optional()
    validation_mae: float | None = optional()
    validation_si_sdr: float | None = optional()
