"""All that a board has printed, with each value under the column that the lines so far give it."""

import re
from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

from edgernn.data.board_output import headers
from edgernn.data.board_output.cells import (
    MISSING,
    Cell,
    cells_in,
    plain_cells,
    separator_of,
    split_log_prefix,
)

FEW_ROWS = 3  # after more, a line that could be a message is not taken for a header
TITLE = re.compile(r"([^\W\d][\w ]{0,40}):")  # as "Gyroscope:", above the lines "X = 1" and so on
TITLE_MEMORY = 32  # lines


class Column(NamedTuple):
    group: str
    name: str
    unit: str = ""


class Form(NamedTuple):
    """How a line of values with no names is laid out."""

    width: int
    separator: str
    text_places: tuple[int, ...]


class Shape(NamedTuple):
    columns: tuple[Column, ...]  # empty if neither the line nor a header names them
    form: Form | None  # None if the line names its own values


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    time: float  # of its arrival, in seconds
    shape: Shape | None = None  # None if it holds no reading
    values: str = ""  # with tabs between them, since a tuple would take three times the memory
    has_numbers: bool = False


def unnamed(place: int) -> str:
    return f"column_{place + 1}"


class Transcript:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.start = 0  # the lines before this one led up to a countdown, or were one
        self.repeats_header = False
        # By the tag of their log, their width, and whether they have delimiters.
        self._headers: dict[tuple[str, int, bool], tuple[str, ...]] = {}
        self._rows = Counter[Form]()
        self._countdown: list[int] | None = []  # None once another lone number has come
        self._titles: deque[str] = deque(maxlen=TITLE_MEMORY)  # empty for any other line
        self._title = ""
        self._shapes: dict[Shape, Shape] = {}  # so that lines share them
        self._latest: dict[tuple[Column, ...], tuple[Column, ...]] = {}  # by the same less units

    def add(self, text: str, time: float, is_whole: bool = True) -> None:
        tag, message = split_log_prefix(text)
        cells = self._cells(tag, message) if is_whole else None
        if text:
            self._follow_countdown(message, cells)
            self._follow_titles(message)
        if not cells:
            if is_whole:
                self._note_header(tag, message)
            self.lines.append(Line(text, time))
            return
        shape = self._shape(tag, message, cells)
        if len(set(shape.columns)) < len(shape.columns):  # two lines have run together
            self.lines.append(Line(text, time))
            return
        values = "\t".join(cell.value for cell in cells)
        has_numbers = any(not cell.is_text and cell.value != MISSING for cell in cells)
        shape = self._shapes.setdefault(shape, shape)
        self.lines.append(Line(text, time, shape, values, has_numbers))

    def _cells(self, tag: str, message: str) -> list[Cell] | None:
        """Under a header of its width, the word in "walk,1,2" is a cell and not a name."""
        if self._headers and message:
            cells = plain_cells(message)
            if cells and (tag, len(cells), True) in self._headers:
                return cells
        return cells_in(message)

    def _shape(self, tag: str, message: str, cells: list[Cell]) -> Shape:
        separator = separator_of(message) if len(cells) > 1 else ""
        header = self._headers.get((tag, len(cells), True), ())
        if not separator.strip():  # above rows with commas, words between spaces are a message
            header = header or self._headers.get((tag, len(cells), False), ())
        has_labels = tag or self._title or any(cell.unit for cell in cells)
        if any(cell.name for cell in cells) or (has_labels and not header):
            return Shape(self._columns(" ".join(filter(None, (tag, self._title))), cells), None)
        texts = tuple(place for place, cell in enumerate(cells) if cell.is_text)
        form = Form(len(cells), separator, texts)
        self._rows[form] += 1
        return Shape(tuple(Column("", name) for name in header), form)

    def _columns(self, context: str, cells: list[Cell]) -> tuple[Column, ...]:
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
        names = headers.names_in(message)
        if not names:
            return
        is_delimited = separator_of(message) not in ("", " ")
        key = (tag, len(names), is_delimited)
        if names == self._headers.get(key):
            self.repeats_header = True
            return
        if key in self._headers and headers.are_units(names):
            return
        rows = sum(count for form, count in self._rows.items() if form.width == len(names))
        if rows <= FEW_ROWS or (is_delimited and not headers.has_phrase(names)):
            self._headers[key] = names

    def _follow_countdown(self, message: str, cells: list[Cell] | None) -> None:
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

    def _follow_titles(self, message: str) -> None:
        """A title counts only where it takes turns with another, unlike "Data:" at the start."""
        found = TITLE.fullmatch(message)
        title = found[1].strip() if found else ""
        recent = set(self._titles) - {""}
        if title:
            self._title = title if title in recent and len(recent) > 1 else ""
        elif self._title not in recent:
            self._title = ""
        self._titles.append(title)
