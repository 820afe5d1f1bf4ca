"""What a user may say about how tables are read. The command line loads it, so no numpy here."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgernn.formats.options import OptionSet, option

READING = "Reading tables and arrays"
NO_GROUP = "none"
FOR_ARRAYS = ("inputs", "answers")
FOR_LABELS = ("label", "classes", "layout", "channels")
FOR_TABLES = (*FOR_LABELS, "columns", "group", "order", "gaps", "decimal")


@dataclass(frozen=True, kw_only=True)
class DataOptions(OptionSet):
    """None leaves the choice to the files."""

    columns: str | Sequence[str] | None = option(
        "The input columns.  [default: every measurement]", READING, metavar="A,B,C"
    )
    label: str | None = option("The column with each row's label.", READING, metavar="COLUMN")
    classes: str | Sequence[str] | None = option(
        "The labels, as the names of files or folders spell them.", READING, metavar="A,B,C"
    )
    group: str | None = option(
        f"The column that tells machines, people or devices apart, or several, or {NO_GROUP}.",
        READING,
        metavar="COLUMN",
    )
    rate: float | None = option(
        "Rows a second. Files at other rates are resampled.  [default: the time column's]",
        READING,
        metavar="HZ",
        limits=(1e-9, 10**9),
    )
    order: str | None = option(
        "The order of the rows, where no column shows it.",
        READING,
        choices=("oldest-first", "newest-first"),
    )
    gaps: str | None = option(
        "Whether a long pause in the clock ends a recording.  [default: cut]",
        READING,
        choices=("cut", "ignore"),
    )
    decimal: str | None = option(
        "The decimal mark. The other one marks thousands.", READING, choices=(".", ",")
    )
    layout: str | None = option(
        "rows: each line is one moment. lines: each line is a whole sequence.",
        READING,
        choices=("rows", "lines"),
    )
    channels: int | None = option(
        "Channels that take turns on each line: 3 for x y z x y z.",
        READING,
        metavar="N",
        limits=(1, 1024),
    )
    inputs: str | None = option(
        "What the integers in a .npz's x are.", READING, choices=("tokens", "measurements")
    )
    answers: str | None = option(
        "What the numbers in a .npz's y are.", READING, choices=("labels", "values")
    )
