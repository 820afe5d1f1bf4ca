"""Find the columns that tell machines, people or devices apart."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from edgernn.data.guessing.column_names import (
    Hint,
    hint_of,
    names_machines,
    names_people,
    names_recordings,
    names_trials,
)
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.survey import Survey, SurveyedColumn
from edgernn.data.options import NO_GROUP
from edgernn.data.reading.clocks import unix_unit
from edgernn.data.reading.tracks import LONG_RUN, Track
from edgernn.data.tables.dates import YEARS
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import Recipe

MOST_CANDIDATES, MOST_CLOCKS, MOST_MEASUREMENTS = 16, 4, 8  # columns that are tried, from the left
MOST_PAIRED = 4  # candidates that are tried two by two
FEWEST_ROWS = 4  # in the mean group
NEARLY_ALL = 0.95
MUCH_SMOOTHER = 0.3  # the steps within a group, as a share of those from row to row
FAR_SMOOTHER = 0.05  # the same, where no column names the groups
FEW_DEVICES = 16
CALENDAR_COUNTS = (7, 12, 24, 52, 60)  # so many values in turn may be weekdays, months or hours
IN_DOUBT = "in doubt"  # in place of a reason, where the user must be asked


@dataclass(frozen=True)
class Grouping:
    """The rows of a survey, as some of its columns would group them."""

    survey: Survey
    names: list[str]

    @property
    def column(self) -> SurveyedColumn:
        return self.survey.columns[self.names[0]]

    @cached_property
    def codes(self) -> np.ndarray:
        """The same value in two recordings has two codes."""
        return self.survey.codes(self.names)

    @cached_property
    def grouped(self) -> Survey:
        return self.survey.within(self.names)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def is_edge(self) -> np.ndarray:
        """For each row after the first, whether the group changes there."""
        return np.diff(self.codes) != 0

    @property
    def runs(self) -> int:
        return 1 + int(self.is_edge.sum())

    @property
    def divides(self) -> bool:
        """Whether there are several groups, and of several rows."""
        return self.survey.recordings < self.count <= len(self.survey) / FEWEST_ROWS

    @property
    def is_in_blocks(self) -> bool:
        return self.runs == self.count

    @property
    def is_mixed(self) -> bool:
        return 4 * self.runs > len(self.codes)

    @property
    def is_in_turn(self) -> bool:
        """Whether the groups follow each other in a fixed round."""
        order = np.argsort(self.codes, kind="stable")
        waits = np.diff(order)[np.diff(self.codes[order]) == 0]
        usual = np.median(waits)
        return bool(usual > 1 and (waits == usual).mean() > 0.9)


def given_keys(table: Table, given: str | None) -> list[str]:
    """The columns that --group names."""
    if given and table.has(given):
        return [table.find(given)]
    return [] if given == NO_GROUP else list(map(table.find, names_in(given)))


def guess_keys(survey: Survey, taken: Collection[str], label: str | None = None) -> dict[str, str]:
    """The group's column, and then any that tell its series apart, each with the reason.

    `taken` are columns that have another role, of which `label` holds labels.
    """
    keys: dict[str, str] = {}
    while found := _next_key(survey.within(list(keys)), list(keys), [*taken, *keys], label):
        keys[found[0]] = found[1]
    return keys


def _next_key(
    survey: Survey, keys: list[str], taken: Collection[str], label: str | None
) -> tuple[str, str] | None:
    """Within a group, only series whose rows take turns need a key; others follow each other."""
    free = [column for name, column in survey.columns.items() if name not in taken]
    groupings = [Grouping(survey, [column.name]) for column in free if _may_name_groups(column)]
    for is_of_kind in (names_people, names_machines, names_trials):
        for grouping in (g for g in groupings if is_of_kind(g.column.name) and _are_ids(g.column)):
            if (not keys or grouping.is_mixed) and _bears_out_its_name(grouping):
                if _may_be_a_setting(grouping):
                    raise _doubt(survey, keys, grouping.names)
                return grouping.column.name, "by its name, and its values repeat"

    clocks = _possible_clocks(survey)
    # Remarks are left out, which most rows lack.
    groupings = [g for g in groupings[:MOST_CANDIDATES] if g.divides and g.column.codes.min() >= 0]
    for grouping in groupings:
        others = [clock for clock in clocks if clock is not grouping.column]
        if grouping.is_mixed:
            reason = _reason_for_turns(grouping, others)
        elif keys or not _are_ids(grouping.column):
            continue
        else:
            reason = _reason_for_blocks(grouping, others) or _reason_by_labels(grouping, label)
        if reason == IN_DOUBT:
            raise _doubt(survey, keys, grouping.names)
        if reason:
            return grouping.column.name, reason

    in_turn = [g.column.name for g in groupings if g.runs > 2 * g.count and _has_even_shares(g)]
    for pair in map(list, combinations(in_turn[:MOST_PAIRED], 2)):
        grouping = Grouping(survey, pair)
        others = [clock for clock in clocks if clock.name not in pair]
        if grouping.divides and any(_counts_each_group(grouping, clock) for clock in others):
            raise _doubt(survey, keys, pair)
    return None


def refuse_nameless_turns(tracks: list[Track], recipe: Recipe) -> None:
    """Rows that share each time and alternate in level are several series that no column names."""
    track = max(tracks, key=lambda track: len(track.rows))
    if track.times is None:
        return
    shares = np.diff(np.flatnonzero(np.diff(track.times)))
    count = int(np.median(shares)) if len(shares) >= LONG_RUN else 1
    if not 1 < count <= FEW_DEVICES:
        return
    for name in recipe.columns:
        values = track.table.column(name)[track.rows]
        within = np.abs(values[count:] - values[:-count]).mean()
        if 0 < within < FAR_SMOOTHER * np.abs(np.diff(values)).mean():
            raise in_doubt(
                f"{track} has {count} rows at each time, and {name!r} has another level in each, "
                "as if several devices took turns. If so, add a column that names them.",
                {option("--group", recipe.key_columns or NO_GROUP): "the rows are one series"},
            )


def trial_columns(survey: Survey, taken: Collection[str]) -> list[str]:
    """Other columns that name a recording, such as `trial` beside `subject`."""
    named = [
        c for name, c in survey.columns.items() if name not in taken and names_recordings(name)
    ]
    groupings = [Grouping(survey, [c.name]) for c in named if _may_name_groups(c) and _are_ids(c)]
    return [
        grouping.column.name
        for grouping in groupings
        if not grouping.is_mixed
        and _bears_out_its_name(grouping)
        and not _may_be_a_setting(grouping)
    ]


def _may_name_groups(column: SurveyedColumn) -> bool:
    """Text, whole numbers that are no times, or a few fractions, as depths may be."""
    if hint_of(column.name) in (Hint.TIME, Hint.PERHAPS_TIME, Hint.CALENDAR):
        return False
    if not column.is_numbers:
        return column.is_text
    values = column.values
    if not _are_ids(column):
        return len(pd.unique(values)) <= FEW_DEVICES
    return not unix_unit(values) or names_recordings(column.name)


def _are_ids(column: SurveyedColumn) -> bool:
    """Other numbers name groups only if they take turns."""
    return column.is_text or (column.is_whole and not (column.values < 0).any())


def _bears_out_its_name(grouping: Grouping) -> bool:
    """`Id` may be a current, and `engine` may be 1 while it runs."""
    survey, name = grouping.survey, grouping.column.name
    if grouping.count == survey.recordings:  # each file has one value
        return True
    if not grouping.divides:
        return False
    if grouping.column.is_text or grouping.is_in_blocks or grouping.is_in_turn:
        return True
    clocks = _possible_clocks(survey)
    if grouping.is_mixed:
        is_counted = any(_counts_each_group(grouping, clock) for clock in clocks)
        return is_counted or _roughness(grouping) < MUCH_SMOOTHER
    is_a_person_or_trial = names_people(name) or names_trials(name)
    return is_a_person_or_trial or any(_restarts_with(grouping, clock) for clock in clocks)


def _may_be_a_setting(grouping: Grouping) -> bool:
    """A machine's name over 0, 5 and 10, or over 0 and 1, while the clock runs on."""
    column, survey = grouping.column, grouping.survey
    if column.is_text or grouping.is_mixed or not names_machines(column.name):
        return False
    distinct = np.unique(np.nan_to_num(column.values).astype(np.int64))
    is_stepped = np.gcd.reduce(distinct) > 1 and (len(distinct) > 2 or distinct[0] == 0)
    if grouping.count == survey.recordings:
        return bool(is_stepped)
    if not is_stepped and distinct.tolist() != [0, 1]:
        return False
    return not any(_restarts_with(grouping, clock) for clock in _possible_clocks(survey))


def _possible_clocks(survey: Survey) -> list[SurveyedColumn]:
    """Columns whose changes nearly all go one way, or that may be the times of shuffled rows."""
    found: list[SurveyedColumn] = []
    for name, column in survey.columns.items():
        if len(found) == MOST_CLOCKS:
            break
        hint = hint_of(name)
        if column.times or (column.is_numbers and hint is not Hint.CALENDAR):
            motion = survey.motion(name)
            if motion.forward_share > 0.8:
                is_timely = column.times or hint is Hint.TIME
                ticks = motion.changes >= FEWEST_ROWS
                ticks = ticks and bool(is_timely or (motion.is_steady and not motion.is_smooth))
            else:
                is_named = hint in (Hint.TIME, Hint.PERHAPS_TIME, Hint.COUNTER)
                ticks = not motion.is_coarse and bool(
                    column.times or (is_named and column.is_whole)
                )
            if ticks:
                found.append(column)
    return found


def _reason_for_blocks(grouping: Grouping, clocks: list[SurveyedColumn]) -> str | None:
    """Each value has one run of rows. So has a setting that was stepped through."""
    column, survey = grouping.column, grouping.survey
    if not grouping.is_in_blocks:
        return None
    is_first = column.name == survey.first.names[0]
    if not column.is_text and ((column.values >= YEARS[0]) & (column.values <= YEARS[1])).all():
        return None
    if clock := next((clock for clock in clocks if _restarts_with(grouping, clock)), None):
        may_be_days = np.median(grouping.sizes) in CALENDAR_COUNTS
        if clock.times or column.is_text or (is_first and not may_be_days):
            return f"{clock.name!r} starts again with each of its values"
        return IN_DOUBT
    if clocks or len(survey) < LONG_RUN * grouping.count:
        return None
    if column.is_text:
        return "each of its values has one run of rows"
    distinct = np.unique(column.values)
    counts = len(distinct) > 2 and np.ptp(distinct) == len(distinct) - 1
    return IN_DOUBT if is_first and counts else None


def _reason_by_labels(grouping: Grouping, label: str | None) -> str | None:
    """People each go through the labels, or each label goes through the people."""
    survey = grouping.survey
    if not label or grouping.count <= 2 * survey.recordings:
        return None
    both = Grouping(survey, [*grouping.names, label])
    label_edges = Grouping(survey, [label]).is_edge
    # One of the two changes only where the other does.
    are_nested = both.runs == 1 + max(label_edges.sum(), grouping.is_edge.sum())
    has_one_run_each = grouping.is_in_blocks or both.is_in_blocks
    has_long_runs = LONG_RUN * both.runs <= len(survey)
    if not (are_nested and has_one_run_each and has_long_runs) or both.count < 2 * grouping.count:
        return None
    return "each of its values goes through the labels" if grouping.column.is_text else IN_DOUBT


def _restarts_with(grouping: Grouping, clock: SurveyedColumn) -> bool:
    steps, is_edge = np.diff(clock.values), grouping.is_edge
    direction = np.sign(np.nansum(np.sign(steps)))
    is_back = direction * steps < 0
    return bool(is_back[is_edge].mean() > 0.8 and is_back[~is_edge].mean() < 1 - NEARLY_ALL)


def _reason_for_turns(grouping: Grouping, clocks: list[SurveyedColumn]) -> str | None:
    """The values alternate. So do those of a weekday, or of a switch that flickers."""
    is_text, recordings = grouping.column.is_text, grouping.survey.recordings
    roughness = _roughness(grouping)
    may_be_calendar = grouping.count / recordings in CALENDAR_COUNTS
    are_few = grouping.count <= FEW_DEVICES * recordings
    if shared := next((clock for clock in clocks if _shares_times(grouping, clock)), None):
        if roughness < (1 if is_text else MUCH_SMOOTHER):
            is_sure = is_text or not may_be_calendar
            return f"its values share each {shared.name!r}" if is_sure else IN_DOUBT
        is_a_counter = hint_of(grouping.column.name) in (Hint.COUNTER, Hint.ROW_NUMBER)
        is_likely = not is_a_counter and (are_few or _counts_each_group(grouping, shared))
        if is_text or (is_likely and not may_be_calendar):
            return IN_DOUBT
    has_time = any(clock.times or hint_of(clock.name) is not Hint.NOTHING for clock in clocks)
    if roughness >= MUCH_SMOOTHER or (may_be_calendar and has_time):
        return None
    if grouping.is_in_turn:
        is_sure = is_text and not may_be_calendar
        return "its values take turns, each with readings of its own" if is_sure else IN_DOUBT
    may_be_ids = are_few and _has_even_shares(grouping) and grouping.column.values.max() > 1
    return IN_DOUBT if is_text or (may_be_ids and _are_ids(grouping.column)) else None


def _has_even_shares(grouping: Grouping) -> bool:
    """A measurement's extreme values are rare."""
    return bool(grouping.sizes.max() <= 4 * grouping.sizes.min())


def _shares_times(grouping: Grouping, clock: SurveyedColumn) -> bool:
    """Whether times repeat, but not within a group."""
    overall = grouping.survey.motion(clock.name)
    if not overall.is_ordered:
        return _counts_each_group(grouping, clock)
    within = grouping.grouped.motion(clock.name)
    return overall.ties > 0.25 and min(1 - within.ties, within.forward_share) > NEARLY_ALL


def _counts_each_group(grouping: Grouping, clock: SurveyedColumn) -> bool:
    """Whether the groups share their times, and each has them without a break, in any order."""
    survey = grouping.survey
    rows_at_a_time = len(survey) / (survey.codes([clock.name]).max() + 1)
    are_shared = rows_at_a_time > max(1.25, 0.3 * grouping.count / survey.recordings)
    return bool(are_shared) and grouping.grouped.counts_when_sorted(clock.name)


def _roughness(grouping: Grouping) -> float:
    """How large a measurement's steps are within groups, as a share of those from row to row.

    It is that of the measurement which the groups explain best.
    """
    survey, ratios = grouping.survey, [np.inf]
    numbers = [c.name for c in survey.columns.values() if c.is_numbers and c is not grouping.column]
    for name in numbers[:MOST_MEASUREMENTS]:
        overall = survey.motion(name)
        if overall.changes and overall.forward_share < 0.99:  # no clock
            within = np.abs(grouping.grouped.motion(name).steps)
            # A column that only repeats the grouping is no measurement.
            if within.any():
                ratios.append(within.mean() / np.abs(overall.steps).mean())
    return float(min(ratios))


def _doubt(survey: Survey, keys: list[str], names: list[str]) -> InputError:
    """`keys` are the columns that were found before."""
    columns = (
        f"column {names[0]!r}" if len(names) == 1 else f"columns {names[0]!r} and {names[1]!r}"
    )
    together = f"only {keys[-1]!r} does" if keys else "the rows are one recording"
    return in_doubt(
        f"The {columns} of {survey.first.path} may tell recordings apart.",
        {
            option("--group", [*keys, *names]): "each value has a recording of its own",
            option("--group", keys or NO_GROUP): together,
        },
    )
