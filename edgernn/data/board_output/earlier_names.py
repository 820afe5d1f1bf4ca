"""Find the names of a board's columns in an earlier recording of the same board.

A board prints its header only as it starts, so only the first of several recordings may have it.
"""

import csv
import re
from itertools import islice
from pathlib import Path

from edgernn.data.board_output.cells import NUMBER
from edgernn.data.board_output.headers import COLUMN_NAME

COMPARED_ROWS = 1000
DRIFT = 0.25  # of a column's level, between two recordings of one sensor


def earlier_names(recording: Path, port: str) -> tuple[Path, list[str]] | None:
    """The newest recording with a header whose values are like this one's, column by column.

    It must also have the same label, or have been made since the port's board was plugged in.
    """
    device = Path(port)
    plugged_in = device.stat().st_ctime if device.is_char_device() else float("inf")
    columns = _columns(_first_rows(recording))
    others = [path for path in recording.parents[1].glob("*/*.csv") if path.is_file()]
    for path in sorted(others, key=lambda path: -path.stat().st_mtime):
        if path.parent != recording.parent and path.stat().st_mtime < plugged_in:
            continue
        names, *rows = _first_rows(path) or [[]]
        has_header = len(names) == len(columns) and all(map(COLUMN_NAME.fullmatch, names))
        if has_header and "nan" not in names and _are_alike(columns, _columns(rows)):
            return path, names
    return None


def _first_rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line for line in islice(file, COMPARED_ROWS) if len(line) < csv.field_size_limit()]
    return [row for line in lines for row in csv.reader([line]) if row]


def _columns(rows: list[list[str]]) -> list[list[float]]:
    return [
        [float(cell) for cell in column if re.fullmatch(NUMBER, cell)]
        for column in zip(*rows, strict=False)
    ]


def _are_alike(columns: list[list[float]], others: list[list[float]]) -> bool:
    if len(columns) != len(others):
        return False
    pairs = list(zip(columns, others, strict=True))
    if len(pairs) > 1 and all(map(_is_clock, pairs[0])):
        pairs = pairs[1:]
    return all(_ranges_meet(*pair) for pair in pairs)


def _is_clock(values: list[float]) -> bool:
    return len(values) > 1 and values == sorted(set(values))


def _ranges_meet(values: list[float], others: list[float]) -> bool:
    if not values or not others:
        return values == others
    apart = max(min(values) - max(others), min(others) - max(values))
    level = min(max(map(abs, values)), max(map(abs, others)))
    return apart <= DRIFT * level
