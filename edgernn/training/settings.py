"""What a user may choose about training, checked before anything slow is loaded."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, fields

from edgernn.errors import InputError
from edgernn.formats.files import AnyPath
from edgernn.graph import cells
from edgernn.importers.limits import check_weight_count

CELLS = ("rnn", "gru", "lstm")
RANGES = {
    "units": (1, 1024),
    "layers": (1, 8),
    "epochs": (1, 10_000),
    "seed": (0, 2**32 - 1),
    "horizon": (1, 4096),
    "window": (1, 16_384),
    "filters": (0, 512),
    "augment": (0, 5),
    "vigour": (0, 1),
    "false_accepts": (0.01, 1000),
}
CHOICES = {
    "size": ("small", "medium", "large"),
    "rotate": ("x", "y", "z", "any", "none"),
    "order": ("oldest-first", "newest-first"),
    "decimal": (".", ","),
    "layout": ("rows", "lines"),
}
FOR_MOVEMENT = ("rotate", "mirror", "vigour")  # these vary a window, but not its answer
FOR_ANOMALIES = ("anomaly", "columns", "label", "order", "decimal", "seed", "epochs")
ONLY_WITH_SAY = ("not_", "voices", "listen")
ONLY_FOR_AUDIO = ("keywords", "background", "calibration", "size", "false_accepts", "say")
ONLY_FOR_TABLES = (
    *("predict", "anomaly"),
    *("forecast", "horizon", "window", "columns", "label", "order", "decimal", "layout"),
    *FOR_MOVEMENT,
    *("augment", "average", "decoder", "bidirectional", "carry_state"),
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `edgernn train`. None leaves the choice to the kind of data."""

    cell: str = "gru"
    units: int | None = None
    layers: int = 1
    epochs: int | None = None
    seed: int = 0
    filters: int | None = None
    layer_norm: bool = False
    keywords: str | Sequence[str] | None = None
    background: AnyPath | None = None
    calibration: AnyPath | None = None
    size: str | None = None
    false_accepts: float | None = None  # an hour
    say: str | Sequence[str] | None = None
    not_: str | Sequence[str] | None = None
    voices: str | None = None
    listen: AnyPath | None = None
    forecast: str | None = None
    predict: str | Sequence[str] | None = None
    anomaly: bool = False
    horizon: int | None = None
    window: int | None = None
    columns: str | Sequence[str] | None = None
    label: str | None = None
    order: str | None = None
    decimal: str | None = None
    layout: str | None = None
    augment: float | None = None
    rotate: str | None = None
    mirror: str | Sequence[str] | None = None
    vigour: float | None = None
    average: bool | None = None
    decoder: bool = False
    bidirectional: bool = False
    carry_state: bool = False

    def __post_init__(self) -> None:
        if self.cell not in CELLS:
            raise InputError(f"There is no cell {self.cell!r}. Choose from {', '.join(CELLS)}.")
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{_flag(name)} must be from {low} to {high:,}, not {value}.")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                *others, last = (
                    f'"{c}"' if len(c) == 1 and not c.isalpha() else c for c in choices
                )
                raise InputError(f"--{name} must be {', '.join(others)} or {last}, not {value!r}.")
        self._check_size()
        if texts_in(self.say):
            self.refuse(ONLY_FOR_TABLES, "with --say")
        else:
            self.refuse(ONLY_WITH_SAY, "without --say")
        if self.forecast is not None:
            self.refuse(["label", "layout", *FOR_MOVEMENT], "with --forecast")
        by_window = ["bidirectional", "decoder", "filters", "average", *FOR_MOVEMENT]
        if self.predict is not None:
            self.refuse([*by_window, "forecast", "anomaly", "label", "layout"], "with --predict")
            if not names_in(self.predict):
                raise InputError("--predict needs the names of columns, as a,b,c.")
        if self.anomaly:
            others = [own.name for own in fields(self) if own.name not in FOR_ANOMALIES]
            self.refuse(others, "with --anomaly, which fits a linear predictor to each column")
        if self.carry_state:
            self.refuse(by_window, "with --carry-state")

    def _check_size(self) -> None:
        """By the cells alone. The whole network is counted again once the data has shaped it."""
        sides, units = 1 + self.bidirectional, self.units or 0
        columns = self.layers * units + (self.layers - 1) * sides * units
        check_weight_count(
            sides * cells.CELLS[self.cell].gates * units * columns,
            "The network could not be exported: it would have",
        )

    def refuse(self, names: Sequence[str], circumstance: str) -> None:
        """An option that would have no effect is a mistake worth naming."""
        for field in fields(self):
            if field.name in names and getattr(self, field.name) not in (field.default, 0):
                raise InputError(f"{_flag(field.name)} does not apply {circumstance}.")


def _flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


def texts_in(option: str | Sequence[str] | None) -> list[str]:
    """Of an option that may be repeated."""
    return [option] if isinstance(option, str) else list(option or [])


def names_in(option: str | Sequence[str] | None) -> list[str]:
    """A list, or a line of CSV, in which a name with a comma is quoted."""
    parts = next(csv.reader([option]), []) if isinstance(option, str) else option or []
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))
