"""Find the columns that only tell the time or count the rows, and the one to order the rows by."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from edgernn.data.guessing.column_names import DATE_WORDS, Hint, hint_of, seconds_in_unit
from edgernn.data.guessing.groups import Grouping
from edgernn.data.guessing.survey import Motion, Survey, SurveyedColumn, unix_unit
from edgernn.data.names import words_in
from edgernn.data.reading.clocks import are_near_median
from edgernn.data.reading.tracks import order_in_doubt
from edgernn.data.tables.dates import DAY

FEWEST_EVEN_STEPS, FEWEST_UNEVEN_STEPS = 4, 16  # to know a clock by its values alone
SPREADSHEET_DAYS = (30_000, 60_000)  # from 1982 to 2064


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
    is_decisive: bool  # dates that give each row its place


def timekeepers(survey: Survey, group: str | None, others: Collection[str]) -> list[Timekeeper]:
    """Most trusted first. `others` are columns that have another role."""
    order, recording_of = np.arange(len(survey)), survey.table_of
    if group:
        grouping = Grouping.by(survey.columns[group], survey)
        order, recording_of = grouping.order, grouping.recording_of
    names = [name for name in survey.columns if name != group and name not in others]
    found: list[Timekeeper] = []
    is_first = True  # loggers put the clock first, or after the row number
    for name in names:
        column, keeper = survey.columns[name], None
        if column.times:
            keeper = _dates(column, Motion.of(column.values[order], recording_of), is_first)
        elif column.is_numbers:
            values = column.values[order]
            motion = Motion.of(values, recording_of)
            keeper = _by_name(column, values, motion, is_first)
            keeper = keeper or _by_values(column, values, motion, is_first, survey.first.has_header)
        if keeper:
            found.append(keeper)
        is_first = is_first and keeper is not None and keeper.kind == Kind.ROW_NUMBER
    # Within groups, a column that counts their rows needs no name to be their clock.
    clocks = [k for k in found if group and k.kind == Kind.COUNTER and not k.motion.falls]
    clocks += [k for k in found if k.kind <= Kind.COUNTER and k.is_named]
    if clocks:
        unnamed = [k for k in found if not k.is_named and k not in clocks]
        found = [keeper for keeper in found if keeper not in unnamed]
        found += [replace(k, kind=Kind.NO_SAY) for k in unnamed if not _is_a_reading(k)]
    return sorted(found, key=lambda keeper: (keeper.kind, not keeper.is_named))


def _is_a_reading(keeper: Timekeeper) -> bool:
    """Where another column is the clock, a sawtooth or a ramp with noise is a measurement."""
    is_a_count = keeper.motion.is_even or not (keeper.motion.steps % 1).any()
    return keeper.kind == Kind.IN_DOUBT or not is_a_count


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


def _by_name(
    column: SurveyedColumn, values: np.ndarray, motion: Motion, is_first: bool
) -> Timekeeper | None:
    """For numbers that behave as their name says, or that are Unix times."""
    name, hint = column.name, hint_of(column.name)
    is_unix_time = unix_unit(values) is not None
    unit = unix_unit(values) or seconds_in_unit(name) or _spreadsheet_unit(name, values, motion)
    if not motion.changes:
        is_time = hint is Hint.TIME or is_unix_time or name.startswith("Unnamed: ")
        return Timekeeper(name, Kind.NO_SAY, "a time", motion) if is_time else None
    if not motion.is_ordered:
        if hint is Hint.ROW_NUMBER and _is_shuffled_count(values):
            return Timekeeper(name, Kind.NO_SAY, "row numbers in no order", motion)
        if hint is Hint.TIME and (is_unix_time or column.is_whole or _is_shuffled_count(values)):
            kind = Kind.TIME if is_first else Kind.NO_SAY
            return Timekeeper(name, kind, "times in no order", motion, unit)
        return None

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
        return _coarse_clock(column, motion, is_first)
    if motion.slips > 0.01 * motion.changes:
        return None
    if not motion.is_even:
        may_be_clock = motion.is_steady or (is_first and not motion.falls)
        if motion.changes < FEWEST_UNEVEN_STEPS or motion.is_smooth or not may_be_clock:
            return None

    def found(kind: Kind, reason: str) -> Timekeeper:
        return Timekeeper(column.name, kind, reason, motion, is_named=False)

    hint = hint_of(column.name)
    if hint is Hint.COUNTDOWN:
        return found(Kind.NO_SAY, "counts down")
    if motion.restarts and (has_header or not is_first):  # as an angle does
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


def _coarse_clock(column: SurveyedColumn, motion: Motion, is_first: bool) -> Timekeeper | None:
    """Such as whole seconds beside several rows a second."""
    is_a_staircase = motion.forward_share == 1 and motion.counts and motion.is_steady
    is_calendar = hint_of(column.name) is Hint.CALENDAR
    if motion.changes < FEWEST_UNEVEN_STEPS or not is_a_staircase or motion.falls or is_calendar:
        return None
    kind = Kind.TIME if is_first else Kind.IN_DOUBT
    return Timekeeper(column.name, kind, "counts up at a steady pace", motion, is_named=False)


def _spreadsheet_unit(name: str, values: np.ndarray, motion: Motion) -> float | None:
    """A day, for dates that a spreadsheet has saved as numbers, such as 45296.5."""
    low, high = SPREADSHEET_DAYS
    if not len(motion.forward) or not low < np.nanmin(values) <= np.nanmax(values) < high:
        return None
    step = float(np.median(motion.forward))
    is_whole_seconds = abs(step * DAY - round(step * DAY)) < 0.01 * min(step * DAY, 1)
    is_round = abs(step - round(step, 4)) < 1e-9  # as a step in seconds would be
    return DAY if words_in(name) & DATE_WORDS or (is_whole_seconds and not is_round) else None


def _is_shuffled_count(values: np.ndarray) -> bool:
    """Whether the values are evenly spaced once they are sorted."""
    steps = np.diff(np.sort(values))
    return bool(np.median(steps) > 0 and are_near_median(steps).mean() > 0.9)


def choose_clock(survey: Survey, keepers: list[Timekeeper], is_order_given: bool) -> Clock | None:
    """Stops if the columns leave the direction in doubt, unless the user has given it."""
    keepers = [keeper for keeper in keepers if keeper.kind <= Kind.ROW_NUMBER]
    ordered = [keeper for keeper in keepers if keeper.motion.is_ordered]
    # Shuffled times are the clock only where nothing but a row number says otherwise.
    trusted = [keeper for keeper in ordered if keeper.kind <= Kind.TIME] or keepers
    if not trusted:
        return None
    best = min(trusted, key=lambda keeper: (keeper.kind, keeper.motion.is_coarse))
    if best.kind >= Kind.COUNTER:
        rising = [k for k in keepers if k.kind == Kind.COUNTER and not k.motion.falls]
        falling = [k for k in keepers if k.motion.falls]
        if falling and not rising and not is_order_given:
            cause = f"{falling[0].name!r} falls, and may be a time or a countdown"
            raise order_in_doubt(survey.first, cause)
        best = rising[0] if rising else best

    dates = [k for k in keepers if k.kind == Kind.DATE and k.unit and k.motion.is_coarse]
    times_of_day = [k for k in keepers if k.is_time_of_day]
    if dates and times_of_day and best in (dates[0], times_of_day[0]):
        both = [dates[0].name, times_of_day[0].name]
        return Clock(both, Kind.DATE, 1.0, is_numbers=False, is_decisive=True)
    if not is_order_given and best.kind < Kind.COUNTER and best.motion.is_ordered:
        _refuse_opposites(survey, best, ordered)
    is_decisive = best.kind == Kind.DATE and best.motion.is_ordered and not best.motion.is_coarse
    is_numbers = survey.columns[best.name].is_numbers
    return Clock([best.name], best.kind, best.unit, is_numbers, is_decisive)


def _refuse_opposites(survey: Survey, best: Timekeeper, ordered: list[Timekeeper]) -> None:
    for other in ordered:
        # A finer column has a say about the rows that share a date.
        has_a_say = other.kind == best.kind or (
            best.motion.is_coarse and other.kind <= Kind.CALENDAR
        )
        if has_a_say and other.is_named and other.motion.falls != best.motion.falls:
            cause = f"{best.name!r} and {other.name!r} run opposite ways"
            raise order_in_doubt(survey.first, cause)
