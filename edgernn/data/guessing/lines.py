"""Tell a line that holds a whole sequence from one that holds the channels of a moment."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from edgernn.data.files import Files
from edgernn.data.guessing.column_names import names_recordings
from edgernn.data.guessing.doubts import in_doubt
from edgernn.data.guessing.groups import given_keys
from edgernn.data.guessing.label_columns import GIVEN, bare_label_column, label_columns, label_ends
from edgernn.data.reading.lines import label_column
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

# What the names of numbered columns may start with. T1 may be a thermometer.
STEP_STEMS = r"(t|(?i:time|step|timestep|sample|day|hour|month))[\W_]?"
CHANNEL_STEMS = r"(?i)(ch|.*chan(nel)?|sensor|electrode|adc|emg|eeg|mic|axis|pin|a|ain|mfcc)[\W_]?"
FEWEST_STEPS = 8  # numbered columns, to be a sequence
MOST_OTHER_COLUMNS = 2  # beside them: a label and a row number
# With more columns than these, and no other sign, a line is a sequence.
MOST_BARE_CHANNELS, MOST_NAMED_CHANNELS = 16, 64
LONG_RUN = 8  # rows; labels of moments come in such runs, and those of sequences only if sorted
ALIKE = 0.5  # a correlation
OWN_LEVELS = 0.9  # of the variance lies between the columns' means, if they are channels
SAMPLED_LINES, SAMPLED_TABLES = 200, 16
USUAL_CHANNELS = (2, 3, 4, 5, 6, 8, 9)
FEWEST_NUMBERED_LINES = 4
NO_STEP = "no step of the sequence"


@dataclass(frozen=True)
class StepColumns:
    """The columns that may be the steps of a sequence: `t1` to `t96`, or all with no header."""

    names: list[str]
    stem: str = ""
    others: tuple[str, ...] = ()
    channels: int = 1  # whose names take turns, as in ax0, ay0, ax1, ay1

    @property
    def are_named_as_steps(self) -> bool:
        return bool(re.fullmatch(STEP_STEMS, self.stem))

    @property
    def are_named_as_channels(self) -> bool:
        return bool(re.fullmatch(CHANNEL_STEMS, self.stem))


def step_columns(table: Table) -> StepColumns:
    if not table.has_header:
        return StepColumns(table.names)
    stems = {name: re.sub(r"\d+$", "", name) for name in table.names if name[-1].isdigit()}
    if not stems:
        return StepColumns([])
    counts = Counter(stems.values())
    stem, count = counts.most_common(1)[0]
    turn = [other for other in counts if counts[other] == count]
    names = [name for name in stems if stems[name] in turn]
    others = tuple(name for name in table.names if stems.get(name) not in turn)
    take_turns = [stems[name] for name in names] == turn * count
    if count < FEWEST_STEPS or len(others) > MOST_OTHER_COLUMNS or not take_turns:
        return StepColumns([])
    if len(turn) > 1 and not _goes_only_along(table.block(names)[:SAMPLED_LINES], len(turn)):
        return StepColumns([])  # as the points of a skeleton are
    return StepColumns(names, stem, others, len(turn))


def _goes_only_along(lines: np.ndarray, channels: int) -> bool:
    """Whether a value is like the one of its channel before it, but not like the one above it."""
    lines = np.nan_to_num(lines, posinf=0, neginf=0)
    if len(lines) < FEWEST_STEPS:
        return False
    along = _likeness(lines[:, channels:], lines[:, :-channels])
    return along > ALIKE > _likeness(lines[1:], lines[:-1])


def has_line_numbers(files: Files, recipe: Recipe) -> bool:
    """Files that are too short to show it are taken to be as the recipe says."""
    for table in files.tables:
        if not table.has_header and len(table) >= FEWEST_NUMBERED_LINES:
            label = label_column(table, recipe)
            return _counts_lines(table, next((n for n in table.names if n != label), label or ""))
    return recipe.has_line_numbers


def _counts_lines(table: Table, name: str) -> bool:
    """A ramp that starts one higher on each line is no count, as the next cell shows."""
    place = table.names.index(name)
    counts = [(np.diff(table.column(n)) == 1).all() for n in table.names[place : place + 2]]
    return len(table) >= FEWEST_NUMBERED_LINES and counts == [True, False]


def has_labelled_lines(table: Table, given_label: str | None) -> bool:
    """Whether the cells beside the label are steps in time."""
    steps = step_columns(table)
    if not steps.names:
        return False
    label = given_label or _likely_label(table, steps)
    if not table.has_header and label not in (table.names[0], table.names[-1]):
        return False
    names = [name for name in steps.names if name != label]
    runs = 1 + np.count_nonzero(np.diff(table.codes(label)))
    has_runs = LONG_RUN * runs <= len(table)
    if steps.are_named_as_channels and (has_runs or len(names) <= MOST_BARE_CHANNELS):
        return False
    if steps.channels > 1:
        raise _rows_or_lines(table, len(names))
    if steps.are_named_as_steps or not names:
        return True
    if given_label and table.has_header:  # --label is for a label on each row
        return len(names) > MOST_NAMED_CHANNELS and not has_runs
    if np.isnan(table.column(names[-1])).any():  # the lines differ in length
        return True
    if given_label:
        return len(names) > (MOST_NAMED_CHANNELS if has_runs else MOST_BARE_CHANNELS)
    if has_runs and len(names) <= (MOST_NAMED_CHANNELS if steps.stem else MOST_BARE_CHANNELS):
        raise _rows_or_lines(table, len(names))
    return True


def _likely_label(table: Table, steps: StepColumns) -> str:
    if table.has_header and (named := [*label_columns(table)[0], *reversed(steps.others)]):
        return named[0]
    ends = label_ends(table)
    return table.names[-1] if ends.last and not ends.first else table.names[0]


def labelled_lines(table: Table, given_label: str | None) -> Recipe:
    """The recipe for one sequence a line, with its label."""
    steps, (named, why_named) = step_columns(table), label_columns(table)
    if given_label:
        label, reason = given_label, GIVEN
    elif table.has_header and named:
        label, reason = named[0], why_named
    elif steps.others:
        label = min(reversed(steps.others), key=names_recordings)
        reason = "the column beside the steps"
    else:
        label, reason = bare_label_column(table, "--layout lines")
    if not table.has_header and label not in (table.names[0], table.names[-1]):
        raise InputError(f"The label of a line must be its first or last cell, not {label!r}.")
    reasons = dict.fromkeys(steps.others, NO_STEP) | {label: reason}
    is_last = label == table.names[-1] and len(table.names) > 1
    return Recipe(layout="lines", target=label, reasons=reasons, label_is_last=is_last)


def has_unlabelled_lines(files: Files) -> bool:
    """For tables with no labels in them: whether each line is a sequence, as loggers write."""
    first = files.tables[0]
    steps = step_columns(first)
    if len(steps.names) < MOST_BARE_CHANNELS or steps.are_named_as_channels:
        return False
    if steps.channels > 1:
        raise _rows_or_lines(first, len(steps.names))
    if steps.are_named_as_steps:
        return True
    is_wide = len(steps.names) > MOST_NAMED_CHANNELS
    samples = [lines for lines in _sampled_lines(files) if len(lines) > 2]
    if not samples:
        return is_wide
    # Channels each have a level of their own, and go on from row to row. Steps go on along a line.
    turn = _channels_in(samples)
    goes_down = np.median([_likeness(x[1:], x[:-1]) for x in samples]) > ALIKE
    goes_along = np.median([_likeness(x[:, turn:], x[:, :-turn]) for x in samples]) > ALIKE
    has_levels = np.median([_level_share(x, turn) for x in samples]) > OWN_LEVELS
    if is_wide and not goes_down and (goes_along or not has_levels):
        return True
    if is_wide and goes_down and has_levels and not goes_along:
        return False
    if not is_wide and (goes_down or not goes_along):
        return False
    raise _rows_or_lines(first, len(steps.names))


def with_other_columns(recipe: Recipe, files: Files, given_group: str | None) -> Recipe:
    """Beside its steps and its label, a line may have a number, or the person that it is of."""
    first = files.tables[0]
    others = [name for name in step_columns(first).others if name != recipe.target]
    reasons = dict.fromkeys(others, NO_STEP) | recipe.reasons
    if given_group:
        keys, reason = given_keys(first, given_group), "as --group says"
    else:
        keys = [n for n in others if names_recordings(n) and 2 * first.codes(n).max() < len(first)]
        keys, reason = keys[:1], "by its name, and its values repeat"
    if len(keys) > 1 or not set(keys) <= set(others):
        raise InputError(
            "With one sequence a line, --group must be one column beside the numbered steps. "
            "For a moment in each row, give --layout rows."
        )
    return replace(
        recipe,
        group=keys[0] if keys else None,
        reasons=reasons | dict.fromkeys(keys, reason),
        has_line_numbers=has_line_numbers(files, recipe),
    )


def guess_channels(files: Files, recipe: Recipe) -> int:
    """Only a logger's lines are looked at. Archives with a label on each line have one channel."""
    named = step_columns(files.tables[0]).channels
    return named if named > 1 or recipe.target else _channels_in(_sampled_lines(files))


def _rows_or_lines(table: Table, width: int) -> InputError:
    return in_doubt(
        f"A row of {table.path} may be one moment or a whole sequence.",
        {
            "--layout rows": f"one moment of {width} channels",
            "--layout lines": f"one sequence of {width} values; --channels N if several take turns",
        },
    )


def _sampled_lines(files: Files) -> list[np.ndarray]:
    """The first lines of some of the tables, each as (lines, values)."""
    tables = files.tables[:: len(files.tables) // SAMPLED_TABLES + 1]
    blocks = []
    for table in tables:
        names = step_columns(table).names or table.names
        blocks.append(table.block(names[1:] if _counts_lines(table, names[0]) else names))
    return [np.nan_to_num(block[:SAMPLED_LINES], posinf=0, neginf=0) for block in blocks]


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The mean correlation of each column of `a` with that of `b`."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    scale = np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0))
    return float(np.mean((a * b).sum(axis=0)[scale > 0] / scale[scale > 0])) if scale.any() else 0


def _level_share(lines: np.ndarray, channels: int) -> float:
    """The share of each channel's variance that lies between the columns' means."""
    parts = [lines[:, channel::channels] for channel in range(channels)]
    return float(np.mean([x.mean(axis=0).var() / (x.var() or 1) for x in parts]))


def _channels_in(samples: list[np.ndarray]) -> int:
    """How many channels take turns on a line: a value is then most like the one so far back."""

    def roughness(back: int) -> float:
        return float(np.mean([np.abs(x[:, back:] - x[:, :-back]).mean() for x in samples]))

    widths, best = np.array([x.shape[1] for x in samples]), 1
    for channels in USUAL_CHANNELS:
        fits = not (widths % channels).any() and widths.min() >= FEWEST_STEPS * channels
        if fits and roughness(channels) < roughness(best) / 2:
            best = channels
    return best
