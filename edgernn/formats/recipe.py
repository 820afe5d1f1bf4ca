"""How a model's training data was read and cut, saved so that all data is treated alike."""

from dataclasses import field
from typing import Literal

from edgernn.formats.record import Record

Layout = Literal["folders", "rows", "lines", "forecast", "arrays", "predict", "anomaly"]


class Recipe(Record):
    """A new field needs a default that keeps the meaning of saved recipes."""

    layout: Layout
    columns: list[str] = field(default_factory=list)  # the features, in the model's order
    target: str | None = None  # the column of labels, or the one to forecast
    window: int | None = None  # None where each recording is one sequence
    horizon: int = 0
    carry_state: bool = False
    padding: float | None = None  # the masked value
    tokens: bool = False
    # What the user said that a file cannot: --order and --decimal.
    order: str | None = None
    decimal: str | None = None
    outputs: list[str] = field(default_factory=list)  # the columns to estimate

    @property
    def named_columns(self) -> list[str]:
        return [*self.columns, *self.outputs, *filter(None, [self.target])]
