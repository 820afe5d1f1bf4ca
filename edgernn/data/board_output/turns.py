"""Tell apart sensors that take turns to print the same names, or no names.

Titles above the lines tell them apart, as "Accel" and "Gyro". Without titles, only values that
alternate between unlike ranges do.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, combinations, groupby, pairwise
from statistics import median_low

from edgernn.data.board_output import headers
from edgernn.data.board_output.cells import NUMBER
from edgernn.data.board_output.transcript import Column, Form, Line, LineShape, Title, unnamed

ORDINALS = ("first", "second", "third", "fourth")
LONGEST_CYCLE = 9  # lines; one with more lines than there are ordinals is only reported
FEWEST_CYCLES, WINDOW_CYCLES, MOST_WINDOWS = 6, 8, 25
LEVEL_GAP, SPREAD_RATIO = 0.1, 8  # of the level, and times the other, for ranges to be unlike
CLEARLY_NEARER = 3  # times, for a line to be taken out of its turn
LONGEST_TURN = 32  # lines under one title
STEADY = 0.8  # the share of a title's turns that have its usual length

Kind = Column | Form  # lines of one kind would share columns


@dataclass(frozen=True)
class Turns:
    titles: dict[Kind, dict[str, int]] = field(default_factory=dict)  # and the most lines of each
    cycles: dict[Kind, int] = field(default_factory=dict)  # in lines, where there are no titles
    # How many turns were lost before a line, by its kind and its place among those of the kind.
    lost: dict[tuple[Kind, int], int] = field(default_factory=dict)
    doubtful: tuple[str, ...] = ()  # lines that alternate too little to be given their own columns

    @cached_property
    def all_titles(self) -> frozenset[str]:
        return frozenset().union(*self.titles.values())


class TurnTaker:
    """Gives each line the columns of its turn. It must see every line once, in order."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._seen, self._lost = Counter[Kind](), Counter[Kind]()
        self._under_title = Counter[tuple[Kind, Title]]()
        self._shapes: dict[tuple[LineShape, str], LineShape] = {}  # so that lines share them

    def apply(self, line: Line) -> Line:
        if not line.shape:
            return line
        if line.text in self._turns.all_titles:  # as "Sensor 1", which looks like a reading
            return replace(line, shape=None)
        kind = _kind(line.shape)
        if titles := self._turns.titles.get(kind):
            turn = line.title.text
            self._under_title[kind, line.title] += 1
            # A line whose title was lost may be any sensor's.
            if self._under_title[kind, line.title] > titles.get(turn, 0):
                return replace(line, shape=None)
        elif cycle := self._turns.cycles.get(kind):
            self._lost[kind] += self._turns.lost.get((kind, self._seen[kind]), 0)
            turn = ORDINALS[(self._seen[kind] + self._lost[kind]) % cycle]
            self._seen[kind] += 1
        else:
            return line
        if (line.shape, turn) not in self._shapes:
            self._shapes[line.shape, turn] = LineShape(_columns(line.shape, turn, titles), None)
        return replace(line, shape=self._shapes[line.shape, turn])


def find_turns(lines: list[Line]) -> Turns:
    by_kind = defaultdict[Kind, list[Line]](list)
    for line in lines:
        if line.shape:
            by_kind[_kind(line.shape)].append(line)
    titles = {kind: found for kind in by_kind if (found := _titles_in_turn(by_kind[kind]))}
    cycles: dict[Kind, int] = {}
    lost: dict[tuple[Kind, int], int] = {}
    doubtful: tuple[str, ...] = ()
    named = Turns(titles).all_titles
    untitled = {
        k: alike for k, alike in by_kind.items() if k not in titles and alike[0].text not in named
    }
    for kinds in _equally_frequent(untitled):
        for cycle in range(2, LONGEST_CYCLE + 1):
            verdicts = {kind: _alternating_places(by_kind[kind], cycle) for kind in kinds}
            votes = [vote for verdict in verdicts.values() for vote in verdict.values()]
            if not any(votes):
                continue
            # One value that cycles through several levels may be a wave, such as mains hum.
            longest = len(ORDINALS) if len(votes) > 1 else 2
            if 2 * votes.count(True) <= len(votes) or cycle > longest:
                kind = next(kind for kind in kinds if any(verdicts[kind].values()))
                doubtful = doubtful or tuple(line.text for line in by_kind[kind][:cycle])
                break
            for kind, verdict in verdicts.items():
                cycles[kind] = cycle
                places = [place for place in verdict if verdict[place]]
                for position, count in _lost_turns(by_kind[kind], cycle, places).items():
                    lost[kind, position] = count
            break
    return Turns(titles, cycles, lost, doubtful)


def _kind(shape: LineShape) -> Kind:
    return shape.form or shape.columns[0]


def _columns(shape: LineShape, turn: str, titles: dict[str, int] | None) -> tuple[Column, ...]:
    group = " ".join(re.findall(r"[\w/^%]+", turn))
    columns = shape.columns
    if shape.form and titles:
        names = headers.names_in(turn)
        if shape.form.width == 1:
            return (Column("", group),)
        if len(names) == shape.form.width and headers.likeness(names) == 1:
            return tuple(Column(group, name) for name in names)
        if tuple(column.name for column in columns) in map(headers.names_in, titles):
            columns = ()  # a title was taken for their header
    if shape.form and not columns:
        columns = tuple(Column("", unnamed(place)) for place in range(shape.form.width))
    return tuple(column._replace(group=f"{group} {column.group}".strip()) for column in columns)


def _titles_in_turn(lines: list[Line]) -> dict[str, int]:
    """The most lines under each sensor's title. A state, such as "Moving", is no title."""
    turns = defaultdict[str, list[list[Line]]](list)
    for text, turn in groupby(lines, lambda line: line.title.text):
        turns[text].append(list(turn))
    lengths = {text: list(map(len, turns[text])) for text in turns if text and len(turns[text]) > 1}
    usual = {text: median_low(lengths[text]) for text in lengths}
    covered = sum(map(sum, lengths.values()))
    if len(usual) < 2 or max(usual.values()) > LONGEST_TURN or 2 * covered <= len(lines):
        return {}
    # Plain words above several lines at a time are more often a state than a sensor.
    if min(usual.values()) > 1 and any(text[-1].isalnum() for text in usual):
        return {}
    by_title = {text: list(chain(*turns[text])) for text in usual}
    on_pace = sum(lengths[text].count(usual[text]) for text in usual)
    is_steady = on_pace >= STEADY * sum(map(len, lengths.values()))
    if not is_steady and not _have_unlike_levels(*list(by_title.values())[:2]):
        return {}
    most = {}
    for text, titled in by_title.items():
        counts = sorted(Counter(line.title for line in titled).values())
        most[text] = counts[int(STEADY * (len(counts) - 1))]
    return most


def _have_unlike_levels(lines: list[Line], others: list[Line]) -> bool:
    columns = (zip(*map(_numbers, part), strict=False) for part in (lines, others))
    pairs = zip(*columns, strict=False)
    return any(_levels_differ(sorted(one), sorted(other)) for one, other in pairs)


def _equally_frequent(by_kind: dict[Kind, list[Line]]) -> list[list[Kind]]:
    """Such kinds are parts of one reading, as the lines "X = 1" and "Y = 2" are."""
    groups: list[list[Kind]] = []
    for kind in sorted(by_kind, key=lambda kind: -len(by_kind[kind])):
        if groups and len(by_kind[kind]) >= STEADY * len(by_kind[groups[-1][0]]):
            groups[-1].append(kind)
        else:
            groups.append([kind])
    return groups


def _numbers(line: Line) -> list[float]:
    cells = line.values.split("\t")
    return [float(cell) if re.fullmatch(NUMBER, cell) else math.nan for cell in cells]


def _alternating_places(lines: list[Line], cycle: int) -> dict[int, bool]:
    """Whether each value of the line alternates. Clocks, counters and words are left out.

    It is judged in short windows, since a lost line changes whose turn it is.
    """
    size = min(len(lines), WINDOW_CYCLES * cycle)
    if size < FEWEST_CYCLES * cycle:
        return {}
    starts = range(0, len(lines) - size + 1, max(size, len(lines) // MOST_WINDOWS))
    votes = defaultdict[int, list[bool]](list)
    for start in starts:
        window = lines[start : start + size]
        namings = {line.shape.columns for line in window if line.shape}
        for place, values in enumerate(zip(*map(_numbers, window), strict=False)):
            has_one_name = len({columns[place] for columns in namings if columns}) <= 1
            if has_one_name and all(map(math.isfinite, values)) and not _only_counts(values, cycle):
                turns = [sorted(values[turn::cycle]) for turn in range(cycle)]
                pairs = list(combinations(turns, 2))
                # In one or two windows, spreads may differ by chance.
                by_spread = len(starts) > 2 and any(_spreads_differ(*pair) for pair in pairs)
                votes[place].append(by_spread or any(_levels_differ(*pair) for pair in pairs))
    return {
        place: 2 * found.count(True) > len(found)
        for place, found in votes.items()
        if 2 * len(found) > len(starts)
    }


def _only_counts(values: tuple[float, ...], cycle: int) -> bool:
    """As a clock does, or a flag or a channel number that goes 0, 1, 0, 1."""
    levels = sorted(set(values))
    if len(levels) == 1:
        return False
    is_flag = len(levels) <= cycle and all(high - low == 1 for low, high in pairwise(levels))
    return is_flag or list(values) == sorted(values)


def _levels_differ(one: list[float], other: list[float]) -> bool:
    """Both are sorted."""
    low, high = sorted((one, other))
    narrower = min(low[-1] - low[0], high[-1] - high[0])
    return high[0] - low[-1] > max(2 * narrower, LEVEL_GAP * max(abs(low[-1]), abs(high[0])))


def _spreads_differ(one: list[float], other: list[float]) -> bool:
    """Both are sorted. Their ends are left out, so that a spike is no spread."""
    narrow, wide = sorted(values[-2] - values[1] for values in (one, other))
    return 0 < SPREAD_RATIO * narrow < wide


def _lost_turns(lines: list[Line], cycle: int, places: list[int]) -> dict[int, int]:
    """Where the next lines follow the last ones far better if some turns are skipped."""
    if not places:
        return {}
    points = [[numbers[p] for p in places if p < len(numbers)] for numbers in map(_numbers, lines)]
    lost, turn = {}, 0
    latest = points[:cycle]  # of each turn
    for position in range(cycle, len(points)):
        coming = points[position : position + cycle]
        for distance in (_distance, _distance_in_size):
            costs = [
                sum(distance(p, latest[(turn + skip + n) % cycle]) for n, p in enumerate(coming))
                for skip in range(cycle)
            ]
            if CLEARLY_NEARER * min(costs) < costs[0] and len(coming) > 1:
                lost[position] = costs.index(min(costs))
                break
        turn = (turn + lost.get(position, 0)) % cycle
        latest[turn] = points[position]
        turn = (turn + 1) % cycle
    return lost


def _distance(one: list[float], other: list[float]) -> float:
    return sum(abs(a - b) for a, b in zip(one, other, strict=False))


def _distance_in_size(one: list[float], other: list[float]) -> float:
    """For values that swing about zero, as a gyroscope's do."""
    sizes = math.hypot(*one), math.hypot(*other)
    return abs(math.log(sizes[0]) - math.log(sizes[1])) if all(sizes) else math.nan
