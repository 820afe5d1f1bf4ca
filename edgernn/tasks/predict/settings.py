"""The options of an estimate at every row."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgernn.data.options import FOR_ARRAYS, FOR_LABELS, DataOptions
from edgernn.errors import InputError
from edgernn.formats.options import names_in, option, options_of
from edgernn.tasks.sequences.settings import SequenceSettings

ESTIMATING = "Estimating a value at every row"


@dataclass(frozen=True, kw_only=True)
class PredictSettings(SequenceSettings):
    job = "estimating (--predict or --remaining)"

    data: DataOptions = options_of(DataOptions, without=(*FOR_LABELS, *FOR_ARRAYS))
    predict: str | Sequence[str] | None = option(
        "The columns to estimate from the others.", ESTIMATING, metavar="A,B,C"
    )
    remaining: int | None = option(
        "Each recording ends in a failure: estimate the rows left until then, up to this many.",
        ESTIMATING,
        metavar="ROWS",
        limits=(1, 10**7),  # float32 counts exactly up to 16 million
        not_with="predict",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.remaining is None and not names_in(self.predict):
            raise InputError("--predict needs the names of columns, as a,b,c.")
