"""Choose the table that a transcript holds: which lines are its readings, and its columns."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from edgernn.data.board_output.rows import RowLayout, Rows
from edgernn.data.board_output.transcript import Column, Line, LineShape, Transcript, unnamed
from edgernn.data.board_output.turns import TurnTaker, find_turns

SETTLED = 12  # lines of one shape; a board prints fewer such as it starts
RECURRING = 3  # lines that give a name, for it to be a column
HEADER_WEIGHT = 4  # a line under a header of its width counts as so many others
LEAST_PAUSE, CLEAR_PAUSE = 0.002, 3  # seconds, and times any other, for one to show a new row


@dataclass
class _Sightings:
    first: int
    last: int
    count: int = 0


def choose_layout(transcript: Transcript) -> RowLayout | None:
    """The shape that gave the most values leads. None if there are no readings."""
    turns = find_turns(transcript.lines[transcript.start :])
    lines = list(map(TurnTaker(turns).apply, transcript.lines[transcript.start :]))
    tallies: dict[LineShape, _Sightings] = {}
    for place, line in enumerate(lines):
        if line.shape and line.has_numbers:
            tally = tallies.setdefault(line.shape, _Sightings(place, place))
            tally.last, tally.count = place, tally.count + 1

    name_counts = Counter[Column]()
    for shape, tally in tallies.items():
        name_counts.update(dict.fromkeys(shape.columns, tally.count))

    def weight(shape: LineShape) -> tuple[int, int]:
        if shape.form is None:  # a name that comes once is a message, as in "Found 2 sensors"
            values = sum(name_counts[column] - 1 for column in shape.columns)
        else:
            values = tallies[shape].count * shape.form.width
            values *= HEADER_WEIGHT if shape.columns else 1
        return values, tallies[shape].count

    main = max(tallies, key=weight, default=None)
    if main is None or not weight(main)[0]:
        return None
    alike = {shape: tally for shape, tally in tallies.items() if shape.form == main.form}
    layout = _by_place(alike, transcript) if main.form else _by_name(alike, main, lines)
    # An empty line marks the end of a gesture, unless there is one after most rows.
    empty, rows = sum(not line.text for line in lines), row_count(layout, lines)
    return replace(layout, start=transcript.start, keeps_empty=2 * empty < rows, turns=turns)


def _by_place(tallies: dict[LineShape, _Sightings], transcript: Transcript) -> RowLayout:
    """For lines of bare values, which headers may name."""
    form = next(iter(tallies)).form
    assert form
    headed = [shape for shape in tallies if shape.columns]
    if not headed:
        columns = tuple(Column("", str(place)) for place in range(form.width))
        return RowLayout(form=form, columns=columns, unheaded=columns, titles=())
    columns = tuple(dict.fromkeys(column for shape in headed for column in shape.columns))
    # A few lines before the header are what a board prints as it starts, such as its offsets.
    before = tallies.get(LineShape((), form))
    was_running = transcript.headers.has_repeated or (
        before is not None and before.count >= SETTLED
    )
    unheaded = headed[0].columns if was_running else ()
    return RowLayout(form=form, columns=columns, unheaded=unheaded, titles=_titles(columns))


def _by_name(tallies: dict[LineShape, _Sightings], main: LineShape, lines: list[Line]) -> RowLayout:
    """For lines that name their values. A row may take several lines."""
    counts, last, first = Counter[Column](), dict[Column, int](), len(lines)
    for shape, tally in tallies.items():
        for column in shape.columns:
            counts[column] += tally.count
            last[column] = max(last.get(column, 0), tally.last)
        if set(shape.columns) & set(main.columns):
            first = min(first, tally.first)
    rows = max(counts[column] for column in main.columns)
    chosen = {c for c, count in counts.items() if count >= min(RECURRING, rows) and last[c] > first}
    for shape in tallies:
        if set(shape.columns) >= set(main.columns):
            chosen.update(shape.columns)
    columns = tuple(column for column in counts if column in chosen)
    regular = frozenset(column for column in columns if 2 * counts[column] > rows)
    titles = _titles(columns)
    if titles == tuple(unnamed(place) for place in range(len(columns))):
        titles = ()
    layout = RowLayout(form=None, columns=columns, titles=titles, regular=regular)

    # In a steady order, one name opens each row, so that a lost line shifts no later value.
    steady = replace(layout, opener=_opener(lines, layout))
    is_steady = row_count(steady, lines) <= 1.05 * row_count(layout, lines) + 1
    return steady if is_steady else layout


def _opener(lines: list[Line], layout: RowLayout) -> Column | None:
    """The name that follows the board's pause, or else the one that came first."""
    pauses = defaultdict[Column, list[float]](list)
    for before, line in pairwise(lines):
        if line.shape and line.shape.columns and line.shape.columns[0] in layout.regular:
            pauses[line.shape.columns[0]].append(line.time - before.time)
    usual = {column: median(seconds) for column, seconds in pauses.items()}
    longest, second, *_ = [*sorted(usual.values(), reverse=True), 0.0, 0.0]
    if longest > max(LEAST_PAUSE, CLEAR_PAUSE * second):
        return max(usual, key=usual.__getitem__)
    return next((column for column in layout.columns if column in layout.regular), None)


def row_count(layout: RowLayout, lines: list[Line]) -> int:
    rows = Rows(layout)
    rows.catch_up(lines)
    return rows.count


def _titles(columns: tuple[Column, ...]) -> tuple[str, ...]:
    """Each column's name, with its group and then its unit where that tells it from another."""
    titles = [column.name for column in columns]
    for with_unit in (False, True):
        counts = Counter(titles)
        titles = [
            _long_title(column, with_unit) if counts[title] > 1 else title
            for column, title in zip(columns, titles, strict=True)
        ]
    return tuple(titles)


def _long_title(column: Column, with_unit: bool) -> str:
    title = f"{column.group} {column.name}".strip()
    return f"{title} ({column.unit})" if with_unit and column.unit else title
