"""How a text table is written: its separator, decimal mark, header, and where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

SEPARATORS = ("\t", ";", "|", ",", " ")  # a comma may be a decimal mark, so it comes late
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # or three decimals
MISSING = re.compile(r"[-+]?(nan|inf|null|none|n/?a|err(or)?|ovf|#.*)", re.IGNORECASE)
# What serial monitors and terminal programs put before each line, as "10:00:00.000 -> ".
ARRIVAL_TIME = re.compile(
    r"^(\[ *\d+\.\d+\]|\[?(\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d:\d\d([.,:]\d+)?"
    r"(\]| *(-?>|\N{RIGHTWARDS ARROW})|: | (?=[-+]?[\d.]+[,;]))) ?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of white space
    decimal: str
    header: list[str]  # empty if there is none
    skipped_lines: int  # titles and the header

    def fields(self, line: str) -> list[str]:
        return _fields(line, self.separator)


def sniff(lines: list[str]) -> Dialect:
    """From a file's first lines, of which at least one is not blank."""
    filled = [line.strip() for line in lines if line.strip(" \t\r\n,;|")]
    body = filled[len(filled) // 2 :]  # titles are over by here
    separator = next(
        (s for s in SEPARATORS if 2 * sum(len(_fields(line, s)) > 1 for line in body) > len(body)),
        ",",
    )
    rows = [_fields(line, separator) for line in lines]
    typical = [_fields(line, separator) for line in body]
    commas = [cell for row in rows for cell in row if "," in cell and NUMBER.fullmatch(cell)]
    # Where each could as well be a thousands mark, none is read, and the first is named.
    is_decimal = any(separator == ";" or not THOUSANDS.fullmatch(cell) for cell in commas)
    header, skipped = _commented_header(rows, typical) or _header(rows, typical)
    return Dialect(separator, "," if is_decimal else ".", header, skipped)


def _fields(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _width(typical: list[list[str]]) -> int:
    return min(max(place + 1 for place, cell in enumerate(row) if cell) for row in typical)


def _commented_header(
    rows: list[list[str]], typical: list[list[str]]
) -> tuple[list[str], int] | None:
    """Where the file opens with lines of #, as numpy.savetxt writes them: the last that fits."""
    count = next(n for n, row in enumerate([*rows, ["end"]]) if any(row) and row[0][:1] != "#")
    if not any(map(any, rows[:count])) or typical[-1][0].startswith("#"):
        return None
    header, skipped = _header(rows[count:], typical)
    if header or skipped:
        return header, count + skipped
    for row in reversed([row for row in rows[:count] if any(row)]):
        bare = [row[0].lstrip("# "), *row[1:]]
        is_lone = not bare[0] and sum(map(bool, row)) > _width(typical)
        names = bare[1:] if is_lone else bare if bare[0] else row  # a column may be called #
        if sum(map(bool, names)) == _width(typical):
            return names, count
    return [], count


def _header(rows: list[list[str]], typical: list[list[str]]) -> tuple[list[str], int]:
    """The first line that names about every column, unless numbers come first."""
    width = _width(typical)
    counts = Counter(
        p for row in typical for p, cell in enumerate(row[:width]) if NUMBER.fullmatch(cell)
    )
    numeric = [place for place, count in counts.items() if 2 * count > len(typical)]
    for index, row in enumerate(rows):
        cells = [row[place] for place in numeric if place < len(row)]
        if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= max(len(numeric), 1):
            if _counts_columns(row, typical):
                return row, index + 1
            # A single column's name looks just like a title, so it is the line before the numbers.
            above = [earlier for earlier in rows[:index] if any(earlier)]
            return (above[-1] if above and width == 1 else []), index
        if width > 1 and sum(map(bool, row)) >= max(width - 1, 1) and any(row[width - 1 :]):
            return row, index + 1 + _units_lines(rows[index + 1 :], numeric)
    return [], 0


def _units_lines(rows: list[list[str]], numeric: list[int]) -> int:
    """How many of the lines under a header to skip, if the first that is filled gives units."""
    place, row = next(((n, row) for n, row in enumerate(rows) if any(row)), (0, []))
    cells = [row[column] for column in numeric if column < len(row) and row[column]]
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    is_missing = any(MISSING.fullmatch(word) for word in words)
    is_units = 2 * len(words) > len(cells) and not is_missing and not any(map(NUMBER.match, words))
    return (place + 1) * is_units


def _counts_columns(row: list[str], typical: list[list[str]]) -> bool:
    """Whether this is a header such as `label,0,1,2`, which is how pandas names columns."""
    counting = any(row[1:] == [str(n + first) for n in range(len(row) - 1)] for first in (0, 1))
    could_be_tokens = all(cell.isdigit() for other in typical for cell in other)
    is_name = not NUMBER.fullmatch(row[0]) or (row[:2] == ["0", "1"] and not could_be_tokens)
    return counting and len(row) > 3 and is_name
