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
OPEN_QUOTE = re.compile(r'(^|[,;|\t ])"[^"]*(""[^"]*)*$')
MOST_LINES_IN_A_ROW = 256  # where quoted cells hold line breaks

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of white space
    shown_decimal: str | None  # the decimal mark, if some number shows it beyond doubt
    header: Row  # empty if there is none
    skipped_lines: int  # titles and the header
    first_rows: list[Row]  # of data


def is_filled(line: str) -> bool:
    return bool(line.strip(" \t\r\n,;|"))


def sniff(lines: list[str]) -> Dialect:
    """From a file's first lines, of which at least one is filled."""
    lines = _with_quoted_breaks_joined(lines)
    filled = [place for place, line in enumerate(lines) if is_filled(line)]
    body = filled[len(filled) // 2 :]  # titles are over by here
    separator = _separator([lines[place].strip() for place in body])
    rows = [cells_of(line, separator) for line in lines]
    typical = [rows[place] for place in body if any(rows[place])] or [["?"]]
    header, skipped = _commented_header(rows, typical) or _header(rows, typical)
    data = rows[skipped:]
    return Dialect(separator, _shown_decimal(data), header, skipped, data)


def cells_of(line: str, separator: str) -> Row:
    if separator == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _with_quoted_breaks_joined(lines: list[str]) -> list[str]:
    """A row that spans lines moves to the last of them, so the line numbers stay as they are."""
    joined = list(lines)
    for start, line in enumerate(joined):
        if line.count('"') % 2 == 0 or not OPEN_QUOTE.search(line):
            continue
        following = range(start + 1, min(start + MOST_LINES_IN_A_ROW, len(lines)))
        end = next((place for place in following if lines[place].count('"') % 2), None)
        if end is not None:
            row = " ".join(part.strip("\r\n") for part in joined[start : end + 1])
            joined[start : end + 1] = [""] * (end - start) + [row]
    return joined


def _separator(lines: list[str]) -> str:
    """The first that splits most of the lines."""
    for separator in SEPARATORS:
        split = sum(separator in line and len(cells_of(line, separator)) > 1 for line in lines)
        if 2 * split > len(lines):
            return separator
    return ","


def _shown_decimal(rows: list[Row]) -> str | None:
    """0,5 and 12.25 show it, but 1.030 may be a thousand and thirty."""
    shown = None
    for row in rows:
        for cell in row:
            if "," in cell and NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell):
                return ","
            if not shown and "." in cell and NUMBER.fullmatch(cell):
                shown = None if THOUSANDS.fullmatch(cell) else "."
    return shown


def _width(typical: list[Row]) -> int:
    """The cells that every typical row fills."""
    return min(max(place + 1 for place, cell in enumerate(row) if cell) for row in typical)


def _commented_header(rows: list[Row], typical: list[Row]) -> tuple[Row, int] | None:
    """Where the file opens with lines of #, as numpy.savetxt writes them: the last that fits."""
    count = next((n for n, row in enumerate(rows) if any(row) and row[0][:1] != "#"), len(rows))
    comments = [row for row in rows[:count] if any(row)]
    if not comments or typical[-1][0].startswith("#"):
        return None
    header, skipped = _header(rows[count:], typical)
    if header or skipped:
        return header, count + skipped
    width = _width(typical)
    for row in reversed(comments):
        if first_name := row[0].lstrip("# "):
            names = [first_name, *row[1:]]
        elif _filled_cells(row) > width:
            names = row[1:]
        else:
            names = row  # a column may be called #
        if _filled_cells(names) == width:
            return names, count
    return [], count


def _header(rows: list[Row], typical: list[Row]) -> tuple[Row, int]:
    """The first line that names about every column, unless numbers come first."""
    width = _width(typical)
    counts = Counter(
        place for row in typical for place, cell in enumerate(row[:width]) if NUMBER.fullmatch(cell)
    )
    numeric = [place for place, count in counts.items() if 2 * count > len(typical)]
    for index, row in enumerate(rows):
        numbers = sum(bool(NUMBER.fullmatch(row[place])) for place in numeric if place < len(row))
        if numbers and 2 * numbers >= len(numeric):
            if _counts_columns(row, typical):
                return row, index + 1
            # A single column's name looks just like a title, so it is the line before the numbers.
            above = [earlier for earlier in rows[:index] if any(earlier)]
            return (above[-1] if above and width == 1 else []), index
        reaches_last_column = any(row[width - 1 :])
        if width > 1 and _filled_cells(row) >= width - 1 and reaches_last_column:
            return row, index + 1 + _units_lines(rows[index + 1 :], numeric)
    return [], 0


def _filled_cells(row: Row) -> int:
    return sum(map(bool, row))


def _units_lines(rows: list[Row], numeric: list[int]) -> int:
    """How many of the lines under a header to skip, if the first that is filled gives units."""
    place, row = next(((n, row) for n, row in enumerate(rows) if any(row)), (0, []))
    cells = [row[column] for column in numeric if column < len(row) and row[column]]
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    is_data = any(MISSING.fullmatch(word) or NUMBER.match(word) for word in words)
    return place + 1 if 2 * len(words) > len(cells) and not is_data else 0


def _counts_columns(row: Row, typical: list[Row]) -> bool:
    """Whether this is a header such as `label,0,1,2`, which is how pandas names columns."""
    if len(row) <= 3:
        return False
    from_0 = [str(number) for number in range(len(row))]
    numbered = row[:-1] if NUMBER.fullmatch(row[0]) else row[1:-1]  # the index has no name
    if len(numbered) > 2 and numbered == from_0[: len(numbered)] and not NUMBER.fullmatch(row[-1]):
        return True
    if row[1:] not in (from_0[:-1], from_0[1:]):
        return False
    could_be_tokens = all(cell.isdigit() for other in typical for cell in other)
    return not NUMBER.fullmatch(row[0]) or (row == from_0 and not could_be_tokens)
