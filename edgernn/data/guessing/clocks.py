"""Find the columns that only tell the time or count the rows, and the one to order the rows by."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from edgernn.data.guessing.column_names import (
    DATE_WORDS,
    UNIT_WORDS,
    Hint,
    hint_of,
    seconds_in_unit,
)
from edgernn.data.guessing.survey import Motion, Survey, SurveyedColumn
from edgernn.data.names import words_in
from edgernn.data.reading.clocks import unix_unit
from edgernn.data.reading.tracks import order_in_doubt
from edgernn.data.tables.dates import DAY, YEARS
from edgernn.formats.recipe import NEWEST_FIRST

FEWEST_EVEN_STEPS, FEWEST_UNEVEN_STEPS = 4, 16  # to know a clock by its values alone
SPREADSHEET_DAYS = (30_000, 60_000)  # from 1982 to 2064
PARTS_OF_A_YEAR = (4, 12, 52, 365)
SAME_PACE, LIKE_PACE = 0.003, 0.05  # how far two clocks may drift apart, surely and perhaps
TIMER_BITS = (8, 10, 12, 16, 24, 32)


class Kind(IntEnum):
    """How far a column is trusted to tell the time, most trusted first."""

    DATE = 0
    TIME = 1
    CALENDAR = 2  # an hour or a month, which gives a direction and is a fair input too
    COUNTER = 3  # it may count up from the oldest row, or down to the last
    ROW_NUMBER = 4  # often added after any sorting
    NO_SAY = 5  # no measurement, but it says nothing about the order
    IN_DOUBT = 6  # as well a measurement


@dataclass(frozen=True, eq=False)
class Timekeeper:
    """A column that is no measurement, because it follows the time or the rows."""

    name: str
    kind: Kind
    reason: str
    motion: Motion
    unit: float | None = None  # in seconds
    is_time_of_day: bool = False
    is_named: bool = True  # its name bears out what its values show

    def as_no_input(self) -> "Timekeeper":
        """One that was in doubt then orders the rows, but is not trusted to give a rate."""
        return replace(self, kind=Kind.COUNTER) if self.kind == Kind.IN_DOUBT else self


@dataclass(frozen=True, eq=False)
class Clock:
    columns: list[str]
    kind: Kind
    unit: float | None  # in seconds
    is_numbers: bool  # so its steps can be compared from file to file, whatever their unit
    is_decisive: bool  # it gives each row its place


def timekeepers(survey: Survey, others: Collection[str]) -> list[Timekeeper]:
    """Most trusted first. `others` are columns that have another role."""
    found: list[Timekeeper] = []
    is_first = True  # loggers put the clock first, or after the row number
    for name in (name for name in survey.columns if name not in others):
        column, keeper = survey.columns[name], None
        if column.times:
            keeper = _dates(column, survey.motion(name), is_first)
        elif column.is_numbers:
            values = column.values
            motion = Motion.of(values, survey.recording_of)
            if motion.changes and not motion.is_ordered:
                keeper = _in_no_order(column, motion, is_first, survey)
            else:
                keeper = _by_name(column, values, motion) or _by_values(
                    column, values, motion, is_first, survey.first.has_header
                )
        if keeper:
            found.append(keeper)
        is_first = is_first and keeper is not None and keeper.kind == Kind.ROW_NUMBER
    found.sort(key=lambda keeper: (keeper.kind, not keeper.is_named))

    clocks = [k for k in found if k.kind <= Kind.COUNTER and k.is_named]
    if survey.recordings > len(survey.tables):  # a count of each group's rows needs no name
        counters = [k for k in found if k.kind == Kind.COUNTER and k.motion.is_ordered]
        clocks += [k for k in counters if not k.is_named and not k.motion.falls]
    if not clocks:
        return found
    judged = [k if k.is_named or k in clocks else _beside(clocks[0], k) for k in found]
    return sorted(filter(None, judged), key=lambda keeper: (keeper.kind, not keeper.is_named))


def _beside(clock: Timekeeper, keeper: Timekeeper) -> Timekeeper | None:
    """Beside a clock, what only looks like one is a measurement, such as a distance or a charge.

    That is, unless it counts exactly, or keeps the clock's time in some unit.
    """
    motion = keeper.motion
    if not motion.is_ordered or not clock.motion.pace:
        return None
    is_exact = motion.is_even or motion.forward.std() < 0.01 * motion.pace
    is_a_count = not (motion.steps % 1).any() or hint_of(keeper.name) is Hint.COUNTDOWN
    if is_exact and is_a_count and keeper.kind != Kind.IN_DOUBT:
        return replace(keeper, kind=Kind.NO_SAY)
    if clock.kind > Kind.TIME or motion.falls != clock.motion.falls or motion.is_smooth:
        return None
    seconds = motion.pace / clock.motion.pace / (clock.unit or 1)
    drift = min(abs(seconds * unit - 1) for unit in (*UNIT_WORDS, 1e3, 1e6))
    if drift < SAME_PACE:
        return replace(keeper, kind=Kind.NO_SAY, reason=f"keeps time with {clock.name!r}")
    may_be_clock = drift < LIKE_PACE and keeper.kind != Kind.IN_DOUBT and not motion.is_even
    return replace(keeper, kind=Kind.IN_DOUBT) if may_be_clock else None


def _dates(column: SurveyedColumn, motion: Motion, is_first: bool) -> Timekeeper:
    assert column.times
    name, hint = column.name, hint_of(column.name)
    unit = 1.0 if column.times.in_seconds else None
    if not motion.changes:
        return Timekeeper(name, Kind.NO_SAY, "dates", motion)
    if column.times.period == DAY:
        is_timely = unit or hint in (Hint.TIME, Hint.PERHAPS_TIME, Hint.CALENDAR)
        kind = Kind.TIME if is_timely else Kind.COUNTER  # 12:34 may be what a timer has left
        kind = kind if motion.is_ordered or is_first else Kind.NO_SAY
        return Timekeeper(name, kind, "times of day", motion, unit, is_time_of_day=True)
    if motion.is_ordered or is_first or hint is Hint.TIME:
        return Timekeeper(name, Kind.DATE, "dates", motion, unit)
    return Timekeeper(name, Kind.NO_SAY, "dates in no order", motion)


def _in_no_order(
    column: SurveyedColumn, motion: Motion, is_first: bool, survey: Survey
) -> Timekeeper | None:
    """For the clock of rows that were shuffled. A `runtime` or a `tempo` is a measurement."""
    name, hint = column.name, hint_of(column.name)
    if hint not in (Hint.TIME, Hint.PERHAPS_TIME, Hint.CALENDAR, Hint.COUNTER, Hint.ROW_NUMBER):
        return None
    unix, is_even = unix_unit(column.values), survey.counts_when_sorted(name)
    if hint is Hint.ROW_NUMBER and is_even:
        return Timekeeper(name, Kind.NO_SAY, "row numbers in no order", motion)
    if hint is Hint.COUNTER and is_even:
        return Timekeeper(name, Kind.COUNTER, "counts the rows, in no order", motion)
    unit = unix or seconds_in_unit(name)
    if (hint is Hint.TIME and unix) or (hint in (Hint.TIME, Hint.PERHAPS_TIME) and is_even):
        kind = Kind.TIME if is_first or is_even else Kind.NO_SAY
        return Timekeeper(name, kind, "times in no order", motion, unit)
    has_a_date = sum(hint_of(other) is Hint.CALENDAR for other in survey.columns) > 1
    is_timely = hint is Hint.TIME or (hint is Hint.CALENDAR and has_a_date and motion.ties < 0.75)
    if is_timely and is_first and column.is_whole:
        return Timekeeper(name, Kind.TIME, "times in no order", motion, unit, is_named=False)
    return None


def _by_name(column: SurveyedColumn, values: np.ndarray, motion: Motion) -> Timekeeper | None:
    """For numbers that behave as their name says, or that are Unix times."""
    name, hint = column.name, hint_of(column.name)
    is_unix_time = unix_unit(values) is not None
    unit = unix_unit(values) or seconds_in_unit(name) or _calendar_unit(name, values, motion)
    if not motion.changes:
        is_time = hint is Hint.TIME or is_unix_time or name.startswith("Unnamed: ")
        return Timekeeper(name, Kind.NO_SAY, "a time", motion) if is_time else None
    if hint is Hint.TIME:
        return Timekeeper(name, Kind.TIME, "runs one way, and is named as a time", motion, unit)
    if motion.slips > 0.01 * motion.changes and hint is not Hint.CALENDAR:
        return None
    if is_unix_time and not motion.is_smooth:
        return Timekeeper(name, Kind.TIME, "Unix times", motion, unit)
    if hint is Hint.CALENDAR and motion.is_steady:
        if motion.ties or motion.forward_share < 1:
            return Timekeeper(name, Kind.CALENDAR, "part of a date", motion)
        return Timekeeper(name, Kind.TIME, "counts the time", motion, unit)
    ticks = not motion.is_smooth and (motion.is_steady or not motion.falls)
    if hint is Hint.PERHAPS_TIME and ticks:
        return Timekeeper(name, Kind.TIME, "ticks as a clock does", motion, unit)
    if hint is Hint.COUNTER:
        return Timekeeper(name, Kind.COUNTER, "counts the rows", motion)
    if hint is Hint.ROW_NUMBER and column.is_whole and not motion.is_coarse:
        return Timekeeper(name, Kind.ROW_NUMBER, "numbers the rows", motion)
    if hint is Hint.MENTIONS_TIME or (hint is Hint.PERHAPS_TIME and motion.falls):
        kind = Kind.COUNTER if motion.falls else Kind.TIME
        return Timekeeper(name, kind, "runs one way, and mentions time", motion, unit)
    return None


def _by_values(
    column: SurveyedColumn, values: np.ndarray, motion: Motion, is_first: bool, has_header: bool
) -> Timekeeper | None:
    """For numbers that tick, whatever their name."""
    if motion.changes < FEWEST_EVEN_STEPS or motion.forward_share < 0.9:
        return None
    if motion.ties > 0.1:
        return _coarse_clock(column, motion, is_first, has_header)
    if motion.slips > 0.01 * motion.changes:
        return None

    def found(kind: Kind, reason: str) -> Timekeeper:
        unit = _year_unit(values, motion)
        return Timekeeper(column.name, kind, reason, motion, unit, is_named=False)

    if not motion.is_even:
        if motion.changes < FEWEST_UNEVEN_STEPS:
            return None
        if motion.is_smooth or not (motion.is_steady or (is_first and not motion.falls)):
            is_like_a_clock = is_first and motion.is_steady if motion.is_smooth else column.is_whole
            only_rises = motion.forward_share == 1 and not motion.falls
            return found(Kind.IN_DOUBT, "only rises") if is_like_a_clock and only_rises else None

    hint = hint_of(column.name)
    if hint is Hint.COUNTDOWN:
        return found(Kind.NO_SAY, "counts down")
    if motion.restarts and (has_header or not is_first):  # as an angle does
        if _overflows(motion):
            kind = Kind.NO_SAY if motion.is_even else Kind.IN_DOUBT
            return found(kind, "rises steadily, and overflows")
        is_open = is_first and hint is not Hint.CALENDAR
        return found(Kind.IN_DOUBT, "rises steadily, and starts again") if is_open else None
    if motion.counts:
        return found(Kind.COUNTER, "counts the rows")
    if motion.falls and motion.is_even:
        could_be_clock = column.is_whole or not has_header or np.nanmin(np.abs(values)) == 0
        kind = Kind.COUNTER if is_first and could_be_clock else Kind.NO_SAY
        return found(kind, "falls by the same at each row")
    if motion.falls:
        return found(Kind.COUNTER if column.is_whole else Kind.IN_DOUBT, "falls steadily")
    if is_first or column.is_whole:
        return found(Kind.TIME, "ticks as a clock does")
    if motion.is_even:
        return found(Kind.COUNTER, "rises by the same at each row")
    return found(Kind.IN_DOUBT, "rises steadily")


def _overflows(motion: Motion) -> bool:
    """Whether it starts again only where a counter of 8 or 16 bits would, or of some more."""
    spans = motion.pace - motion.steps[motion.steps < 0]
    return any((np.abs(spans - 2**bits) < motion.pace / 2).all() for bits in TIMER_BITS)


def _coarse_clock(
    column: SurveyedColumn, motion: Motion, is_first: bool, has_header: bool
) -> Timekeeper | None:
    """Such as whole seconds beside several rows a second, or one stamp for each batch of rows."""
    is_a_staircase = motion.forward_share == 1 and motion.is_steady and not motion.falls
    is_calendar = hint_of(column.name) is Hint.CALENDAR
    if motion.changes < FEWEST_UNEVEN_STEPS or not is_a_staircase or is_calendar:
        return None
    if not motion.counts and not (is_first and column.is_whole):
        return None
    kind = Kind.TIME if is_first and (motion.counts or not has_header) else Kind.IN_DOUBT
    return Timekeeper(column.name, kind, "counts up at a steady pace", motion, is_named=False)


def _year_unit(values: np.ndarray, motion: Motion) -> float | None:
    """A year, for dates such as 1950.083."""
    if not YEARS[0] <= np.nanmin(values) <= np.nanmax(values) < YEARS[1] or motion.ties:
        return None
    is_a_part = any(abs(motion.pace * parts - 1) < 0.005 for parts in PARTS_OF_A_YEAR)
    return 365.25 * DAY if is_a_part else None


def _calendar_unit(name: str, values: np.ndarray, motion: Motion) -> float | None:
    """A year, or a day for dates that a spreadsheet has saved as numbers, such as 45296.5."""
    low, high = SPREADSHEET_DAYS
    if not len(motion.forward) or not low < np.nanmin(values) <= np.nanmax(values) < high:
        return _year_unit(values, motion) if motion.changes else None
    step = float(np.median(motion.forward))
    is_whole_seconds = abs(step * DAY - round(step * DAY)) < 0.01 * min(step * DAY, 1)
    is_round = abs(step - round(step, 4)) < 1e-9  # as a step in seconds would be
    return DAY if words_in(name) & DATE_WORDS or (is_whole_seconds and not is_round) else None


def choose_clock(survey: Survey, keepers: list[Timekeeper], is_order_given: bool) -> Clock | None:
    """Stops if the columns leave the direction in doubt, unless the user has given it."""
    keepers = [keeper for keeper in keepers if keeper.kind <= Kind.ROW_NUMBER]
    times_of_day = [k for k in keepers if k.is_time_of_day]
    keepers = [k for k in keepers if not any(_is_part_of(other, k) for other in keepers)]
    ordered = [keeper for keeper in keepers if keeper.motion.is_ordered]
    # Shuffled times are the clock only where nothing but a row number says otherwise.
    trusted = [keeper for keeper in ordered if keeper.kind <= Kind.TIME] or keepers
    if not trusted:
        return None
    best = min(trusted, key=lambda keeper: (keeper.kind, keeper.motion.is_coarse))
    if best.kind >= Kind.COUNTER:
        rising = [k for k in ordered if k.kind == Kind.COUNTER and not k.motion.falls]
        falling = [k for k in ordered if k.motion.falls]
        if falling and not rising and not is_order_given:
            cause = f"{falling[0].name!r} falls, and may be a time or a countdown"
            raise order_in_doubt(survey.first, cause)
        best = rising[0] if rising else best

    dates = [k for k in keepers if k.kind == Kind.DATE and k.unit and k.motion.is_coarse]
    if dates and times_of_day and best in (dates[0], times_of_day[0]):
        both = [dates[0].name, times_of_day[0].name]
        return Clock(both, Kind.DATE, 1.0, is_numbers=False, is_decisive=True)
    if not is_order_given and best.kind < Kind.COUNTER and best.motion.is_ordered:
        _refuse_opposites(survey, best, ordered)
    is_plain = best.kind <= Kind.TIME and best.is_named
    is_decisive = is_plain and best.motion.is_ordered and not best.motion.is_coarse
    is_numbers = survey.columns[best.name].is_numbers
    return Clock([best.name], best.kind, best.unit, is_numbers, is_decisive)


def is_overruled(keeper: Timekeeper, order: str | None) -> bool:
    """Whether it seems to tell the time, but runs the other way than --order says."""
    is_against = keeper.motion.is_ordered and keeper.motion.falls != (order == NEWEST_FIRST)
    return order is not None and keeper.kind <= Kind.TIME and is_against


def _is_part_of(whole: Timekeeper, part: Timekeeper) -> bool:
    """Whether `part` starts again only where `whole` moves on, as `nsec` does beside `sec`."""
    steps, part_steps = whole.motion.steps, part.motion.steps
    if whole.kind > Kind.CALENDAR or not whole.is_named or len(steps) != len(part_steps):
        return False
    is_back = part_steps < 0
    runs_on = (steps < 0).sum() < is_back.sum() and whole.motion.falls == part.motion.falls
    return bool(part.motion.is_ordered and runs_on and (steps[is_back] > 0).mean() > 0.9)


def _refuse_opposites(survey: Survey, best: Timekeeper, ordered: list[Timekeeper]) -> None:
    for other in ordered:
        # A finer column has a say about the rows that share a date.
        has_a_say = other.kind == best.kind or (
            best.motion.is_coarse and other.kind <= Kind.CALENDAR
        )
        if has_a_say and other.is_named and other.motion.falls != best.motion.falls:
            cause = f"{best.name!r} and {other.name!r} run opposite ways"
            raise order_in_doubt(survey.first, cause)
