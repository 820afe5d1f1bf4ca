"""Find the column that tells machines, people or devices apart."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgernn.data.guessing.column_names import (
    Hint,
    hint_of,
    names_machines,
    names_people,
    names_recordings,
    names_trials,
)
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.survey import Motion, Survey, SurveyedColumn, unix_unit
from edgernn.data.options import NO_GROUP
from edgernn.data.reading.tracks import LONG_RUN
from edgernn.errors import InputError

MOST_CANDIDATES, MOST_CLOCKS, MOST_MEASUREMENTS = 16, 4, 8  # columns that are tried, from the left
FEWEST_ROWS = 4  # in the mean group
NEARLY_ALL = 0.95
MUCH_SMOOTHER = 0.3  # the steps within a group, as a share of those from row to row
YEARS = (1900, 2100)
FEW_DEVICES = 16
CALENDAR_COUNTS = (7, 12, 24, 52, 60)  # so many values in turn may be weekdays, months or hours


@dataclass(frozen=True)
class Grouping:
    """The rows of a survey, as one column would group them."""

    column: SurveyedColumn
    codes: np.ndarray  # the same value in two tables has two codes

    @classmethod
    def by(cls, column: SurveyedColumn, survey: Survey) -> "Grouping":
        codes = column.codes + 1
        return cls(column, survey.table_of * (codes.max() + 1) + codes)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, with each group's together."""
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def recording_of(self) -> np.ndarray:
        """For each row in `order`, its group's number."""
        return np.append(0, np.cumsum(np.diff(self.codes[self.order]) != 0))

    @property
    def count(self) -> int:
        return int(self.recording_of[-1]) + 1

    @cached_property
    def runs(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.codes)))

    @property
    def is_in_blocks(self) -> bool:
        return self.runs == self.count

    @property
    def is_mixed(self) -> bool:
        return 4 * self.runs > len(self.codes)

    @property
    def is_in_turn(self) -> bool:
        """Whether the groups follow each other in a fixed round."""
        waits = np.diff(self.order)[np.diff(self.recording_of) == 0]
        usual = np.median(waits)
        return bool(usual > 1 and (waits == usual).mean() > 0.9)

    def motion(self, column: SurveyedColumn) -> Motion:
        return Motion.of(column.values[self.order], self.recording_of)


def guess_group(survey: Survey, taken: Collection[str]) -> tuple[str, str] | None:
    """The column and the reason. `taken` are columns that have another role."""
    free = [column for name, column in survey.columns.items() if name not in taken]
    candidates = [column for column in free if _may_name_groups(column)]
    for is_of_kind in (names_people, names_machines, names_trials):
        for column in (column for column in candidates if is_of_kind(column.name)):
            if _bears_out_its_name(Grouping.by(column, survey), survey):
                return column.name, "by its name, and its values repeat"
    clocks = _possible_clocks(survey)
    for column in candidates[:MOST_CANDIDATES]:
        if column.codes.min() < 0:  # remarks, which most rows lack
            continue
        grouping = Grouping.by(column, survey)
        if len(survey.tables) < grouping.count <= len(survey) / FEWEST_ROWS:
            others = [clock for clock in clocks if clock is not column]
            if reason := _reason_by_values(grouping, others, survey):
                return column.name, reason
    return None


def trial_columns(survey: Survey, taken: Collection[str]) -> list[str]:
    """Other columns that name a recording, such as `trial` beside `subject`."""
    return [
        name
        for name, column in survey.columns.items()
        if name not in taken
        and names_recordings(name)
        and _may_name_groups(column)
        and not (grouping := Grouping.by(column, survey)).is_mixed
        and _bears_out_its_name(grouping, survey)
    ]


def _may_name_groups(column: SurveyedColumn) -> bool:
    """Text, or whole numbers from 0 up that are no times."""
    if hint_of(column.name) in (Hint.TIME, Hint.PERHAPS_TIME, Hint.CALENDAR):
        return False
    if not column.is_whole:
        return column.is_text
    values = column.values
    is_unix_time = unix_unit(values) and not names_recordings(column.name)
    return not (values < 0).any() and not is_unix_time


def _bears_out_its_name(grouping: Grouping, survey: Survey) -> bool:
    """`Id` may be a current, and `engine` may be 1 while it runs."""
    if grouping.count == len(survey.tables):  # each file has one value
        return True
    if len(survey) < FEWEST_ROWS * grouping.count:
        return False
    if grouping.column.is_text or grouping.is_in_blocks or grouping.is_in_turn:
        return True
    if grouping.is_mixed:
        return _roughness(grouping, survey) < MUCH_SMOOTHER
    is_a_person_or_trial = names_people(grouping.column.name) or names_trials(grouping.column.name)
    return is_a_person_or_trial or any(
        _restarts_with(grouping, clock) for clock in _possible_clocks(survey)
    )


def _possible_clocks(survey: Survey) -> list[SurveyedColumn]:
    """Columns whose changes nearly all go one way."""
    found: list[SurveyedColumn] = []
    for name, column in survey.columns.items():
        if len(found) == MOST_CLOCKS:
            break
        if column.times or (column.is_numbers and hint_of(name) is not Hint.CALENDAR):
            motion = survey.motion(column.name)
            is_timely = column.times or hint_of(name) is Hint.TIME
            is_ordered = motion.forward_share > 0.8 and motion.changes >= FEWEST_ROWS
            if is_ordered and (is_timely or (motion.is_steady and not motion.is_smooth)):
                found.append(column)
    return found


def _reason_by_values(
    grouping: Grouping, clocks: list[SurveyedColumn], survey: Survey
) -> str | None:
    if grouping.is_in_blocks:
        return _reason_for_blocks(grouping, clocks, survey)
    if grouping.is_mixed:
        return _reason_for_turns(grouping, clocks, survey)
    return None


def _reason_for_blocks(
    grouping: Grouping, clocks: list[SurveyedColumn], survey: Survey
) -> str | None:
    """Each value has one run of rows. So has a setting that was stepped through."""
    column = grouping.column
    is_first = column.name == survey.first.names[0]
    if not column.is_text and ((column.values >= YEARS[0]) & (column.values <= YEARS[1])).all():
        return None
    if clock := next((clock for clock in clocks if _restarts_with(grouping, clock)), None):
        may_be_days = np.median(np.bincount(grouping.recording_of)) in CALENDAR_COUNTS
        if clock.times or column.is_text or (is_first and not may_be_days):
            return f"{clock.name!r} starts again with each of its values"
        raise _doubt(grouping, survey)
    if clocks or len(survey) < LONG_RUN * grouping.count:
        return None
    if column.is_text:
        return "each of its values has one run of rows"
    distinct = np.unique(column.values)
    if is_first and len(distinct) > 2 and np.ptp(distinct) == len(distinct) - 1:
        raise _doubt(grouping, survey)
    return None


def _restarts_with(grouping: Grouping, clock: SurveyedColumn) -> bool:
    steps = np.diff(clock.values)
    is_edge = np.diff(grouping.codes) != 0
    direction = np.sign(np.nansum(np.sign(steps)))
    is_back = direction * steps < 0
    return bool(is_back[is_edge].mean() > 0.8 and is_back[~is_edge].mean() < 1 - NEARLY_ALL)


def _reason_for_turns(
    grouping: Grouping, clocks: list[SurveyedColumn], survey: Survey
) -> str | None:
    """The values alternate. So do those of a weekday, or of a switch that flickers."""
    roughness = _roughness(grouping, survey)
    shared = next((clock for clock in clocks if _shares_times(grouping, clock, survey)), None)
    is_text = grouping.column.is_text
    may_be_calendar = grouping.count / len(survey.tables) in CALENDAR_COUNTS
    if shared and (roughness < MUCH_SMOOTHER or (is_text and roughness < 1)):
        if may_be_calendar and not is_text:
            raise _doubt(grouping, survey)
        return f"its values share each {shared.name!r}"
    are_few = grouping.count <= FEW_DEVICES * len(survey.tables)
    if shared and (is_text or (are_few and not may_be_calendar)):
        raise _doubt(grouping, survey)
    if roughness >= MUCH_SMOOTHER or may_be_calendar:
        return None
    if is_text and grouping.is_in_turn:
        return "its values take turns, each with readings of its own"
    if is_text or (grouping.is_in_turn and are_few):
        raise _doubt(grouping, survey)
    return None


def _shares_times(grouping: Grouping, clock: SurveyedColumn, survey: Survey) -> bool:
    """Whether times repeat, but not within a group."""
    overall, within = survey.motion(clock.name), grouping.motion(clock)
    return overall.ties > 0.25 and min(1 - within.ties, within.forward_share) > NEARLY_ALL


def _roughness(grouping: Grouping, survey: Survey) -> float:
    """How large a measurement's steps are within groups, as a share of those from row to row.

    It is that of the measurement which the groups explain best.
    """
    ratios = [np.inf]
    numbers = [c for c in survey.columns.values() if c.is_numbers and c is not grouping.column]
    for column in numbers[:MOST_MEASUREMENTS]:
        overall = survey.motion(column.name)
        if overall.changes and overall.forward_share < NEARLY_ALL:  # no clock
            within = np.abs(grouping.motion(column).steps)
            # A column that only repeats the grouping is no measurement.
            if within.any():
                ratios.append(within.mean() / np.abs(overall.steps).mean())
    return float(min(ratios))


def _doubt(grouping: Grouping, survey: Survey) -> InputError:
    name = grouping.column.name
    return in_doubt(
        f"The column {name!r} of {survey.first.path} may tell recordings apart.",
        {
            option("--group", name): "each of its values has a recording of its own",
            option("--group", NO_GROUP): "the rows are one recording",
        },
    )
