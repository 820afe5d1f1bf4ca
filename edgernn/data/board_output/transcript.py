"""All that a board has printed, with each value under the column that the lines so far give it."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from edgernn.data.board_output.cells import (
    MISSING,
    PrintedValue,
    cells_in,
    plain_cells,
    separator_of,
    split_log_prefix,
)
from edgernn.data.board_output.headers import FEW_ROWS, Headers, names_in
from edgernn.data.board_output.number_marks import without_thousands

# As "Gyroscope:", "--- Accel ---" or "[gyro]", but not a state such as "LED on".
TITLE = re.compile(r"(?!.*\b(?i:on|off)\b)\W*+[^\W\d].{0,60}")
NUMBERED_TITLE = re.compile(r"(?i)\W*(sensor|imu|channel|device|node|motor) #?\d\W*")


class Column(NamedTuple):
    group: str
    name: str
    unit: str = ""


class Form(NamedTuple):
    """How a line of values with no names is laid out."""

    width: int
    separator: str
    text_places: tuple[int, ...]


class LineShape(NamedTuple):
    columns: tuple[Column, ...]  # empty if neither the line nor a header names them
    form: Form | None  # None if the line names its own values


class Title(NamedTuple):
    text: str
    place: int  # among the lines


NO_TITLE = Title("", -1)


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    time: float  # of its arrival, in seconds
    shape: LineShape | None = None  # None if it holds no reading
    values: str = ""  # with tabs between them, since a tuple would take three times the memory
    has_numbers: bool = False
    title: Title = NO_TITLE  # the last line above this one that could be a title


def unnamed(place: int) -> str:
    return f"column_{place + 1}"


class Transcript:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.start = 0  # the lines before this one led up to a countdown, or were one
        self.headers = Headers()
        self._rows = Counter[Form]()
        self._countdown: list[int] | None = []  # None once another lone number has come
        self._title = NO_TITLE
        self._shapes: dict[LineShape, LineShape] = {}  # so that lines share them
        self._latest: dict[tuple[Column, ...], tuple[Column, ...]] = {}  # by the same less units

    def add(self, text: str, time: float, is_whole: bool = True) -> None:
        tag, message = split_log_prefix(text)
        reading = without_thousands(message) if is_whole else None
        cells = self._cells(tag, reading) if reading else None
        if text:
            self._follow_countdown(message, cells)
        if is_whole and (NUMBERED_TITLE if cells else TITLE).fullmatch(message):
            self._title = Title(message, len(self.lines))
        if not reading or not cells:
            if reading:
                self._note_header(tag, message)
            self.lines.append(Line(text, time))
            return
        shape = self._shape(tag, reading, cells)
        if len(set(shape.columns)) < len(shape.columns):  # two lines have run together
            self.lines.append(Line(text, time))
            return
        values = "\t".join(cell.value for cell in cells)
        has_numbers = any(not cell.is_text and cell.value != MISSING for cell in cells)
        shape = self._shapes.setdefault(shape, shape)
        self.lines.append(Line(text, time, shape, values, has_numbers, self._title))

    def _cells(self, tag: str, message: str) -> list[PrintedValue] | None:
        """Under a header of its width, the word in "walk,1,2" is a cell and not a name."""
        if self.headers.candidates:
            cells = plain_cells(message)
            if cells and self.headers.has_delimited(tag, len(cells)):
                return cells
        return cells_in(message)

    def _shape(self, tag: str, message: str, cells: list[PrintedValue]) -> LineShape:
        separator = separator_of(message) if len(cells) > 1 else ""
        header = self.headers.above(tag, len(cells), separator)
        has_labels = tag or any(cell.unit for cell in cells)
        if any(cell.name for cell in cells) or (has_labels and not header):
            return LineShape(self._columns(tag, cells), None)
        texts = tuple(place for place, cell in enumerate(cells) if cell.is_text)
        form = Form(len(cells), separator, texts)
        self._rows[form] += 1
        return LineShape(tuple(Column("", name) for name in header), form)

    def _columns(self, context: str, cells: list[PrintedValue]) -> tuple[Column, ...]:
        """Of a line with names or units. Two quantities differ in one of a column's three parts."""
        first_name = next((cell.name for cell in cells if cell.name), "")
        plain = tuple(
            Column(f"{context} {cell.group}".strip(), cell.name)
            if cell.name
            else Column(f"{context} {first_name}".strip(), unnamed(place))
            for place, cell in enumerate(cells)
        )
        units = [cell.unit for cell in cells]
        is_vector = all(len(cell.name) <= 1 or cell.name[-2:-1] in " _" for cell in cells)
        if is_vector and len(cells) >= 3 and not any(units[:-1]):  # "X: 1, Y: 2, Z: 3 rad/s"
            units = [units[-1]] * len(cells)
        earlier = self._latest.get(plain)
        if earlier and any(cell.value == MISSING for cell in cells):  # which come with no unit
            units = [unit or column.unit for unit, column in zip(units, earlier, strict=True)]
        columns = tuple(c._replace(unit=unit) for c, unit in zip(plain, units, strict=True))
        self._latest[plain] = columns
        return columns

    def _note_header(self, tag: str, message: str) -> None:
        if names := names_in(message):
            rows = sum(count for form, count in self._rows.items() if form.width == len(names))
            self.headers.add(tag, message, names, rows)

    def _follow_countdown(self, message: str, cells: list[PrintedValue] | None) -> None:
        """Lone numbers that fall by one to 1 or 0, before any other, are no readings."""
        countdown = self._countdown
        if countdown is None:
            return
        if re.fullmatch(r"\d{1,2}", message):
            is_next = not countdown or int(message) == countdown[-1] - 1
            self._countdown = [*countdown, int(message)] if is_next else None
        elif len(countdown) > 1 and countdown[-1] <= 1:
            self._countdown = None
            self._rows.clear()
            self.start = len(self.lines)
        elif cells and self._rows.total() > FEW_ROWS + len(countdown):
            self._countdown = None
