"""The options of a forecast."""

from dataclasses import dataclass

from edgernn.data.options import FOR_LABELS, DataOptions
from edgernn.formats.options import option, options_of
from edgernn.tasks.sequences.settings import WindowSettings

FORECASTING = "Forecasting"


@dataclass(frozen=True, kw_only=True)
class ForecastSettings(WindowSettings):
    job = "forecasting (--forecast, or a .npz whose y holds values)"

    data: DataOptions = options_of(DataOptions, without=FOR_LABELS)
    forecast: str | None = option("The column to forecast.", FORECASTING, metavar="COLUMN")
    horizon: int = option(
        "Rows to forecast.", FORECASTING, 1, metavar="ROWS", limits=(1, 4096), needs="forecast"
    )
    decoder: bool = option(
        "Use a decoder that feeds on its own output.", FORECASTING, False, not_with="carry_state"
    )
