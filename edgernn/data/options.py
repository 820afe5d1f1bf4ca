"""What a user may say about how tables are read. The command line loads it, so no numpy here."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgernn.formats.options import Options, option

READING = "Reading tables"


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """None leaves the choice to the files."""

    columns: str | Sequence[str] | None = option(
        "The input columns.  [default: every measurement]", READING, metavar="A,B,C"
    )
    label: str | None = option("The column with each row's label.", READING, metavar="COLUMN")
    group: str | None = option(
        "The column that tells machines, people or devices apart.", READING, metavar="COLUMN"
    )
    rate: float | None = option(
        "Rows a second.  [default: the time column's]", READING, metavar="HZ", limits=(1e-9, 10**9)
    )
    order: str | None = option(
        "The order of the rows, where no column shows it.",
        READING,
        choices=("oldest-first", "newest-first"),
    )
    decimal: str | None = option(
        "The decimal mark. The other one marks thousands.", READING, choices=(".", ",")
    )
    layout: str | None = option(
        "rows: each line is one moment. lines: each line is a whole sequence.",
        READING,
        choices=("rows", "lines"),
    )
