"""How a model's training data was read and cut, saved so that all data is treated alike."""

from dataclasses import field, replace
from typing import Any, Literal, Self

from edgernn.formats.record import Record

# folders: a row is a moment, and a file's path gives its label.
# rows: a row is a moment, and any answers are in its columns.
# lines: a row is a whole sequence.
Layout = Literal["folders", "rows", "lines", "arrays"]

# Where a recording ends, apart from the end of its file or its group.
Cut = Literal["restarts", "gaps", "empty lines"]

OLDEST_FIRST, NEWEST_FIRST = "oldest-first", "newest-first"
REMAINING = "remaining"  # the name of the output that --remaining adds


class UsualRange(Record):
    """Of one input in training: its 1st and 99th percentiles, to four digits."""

    low: float
    high: float
    is_whole: bool  # it held only whole numbers, as a sensor's raw counts are

    def __str__(self) -> str:
        return f"{self.low:.10g} to {self.high:.10g}"


class Recipe(Record):
    """A new field needs a default that keeps the meaning of saved recipes.

    It holds the names of columns and labels, but none of a file, a person or a machine.
    """

    layout: Layout
    split: list[str] = field(default_factory=list)  # the parts that the data came in

    # The columns.
    columns: list[str] = field(default_factory=list)  # the inputs, in the model's order
    ranges: list[UsualRange] = field(default_factory=list)  # for each input
    output_ranges: list[UsualRange] = field(default_factory=list)  # for each column to estimate
    target: str | None = None  # the column of labels or, with a horizon, the one to forecast
    outputs: list[str] = field(default_factory=list)  # the columns to estimate
    remaining: int | None = None  # the output is the rows left in a recording, up to this many
    reasons: dict[str, str] = field(default_factory=dict)  # why each column has its role
    decimal: str | None = None  # --decimal, for files that do not show their own mark
    separator: str | None = None  # of the files that --decimal was given for

    # The recordings.
    classes: list[str] = field(default_factory=list)  # the labels to find in the files' paths
    group: str | None = None  # the column that tells machines, people or devices apart
    series: list[str] = field(default_factory=list)  # these tell apart a group's series in turn
    trials: list[str] = field(default_factory=list)  # a change in these starts a recording too
    cuts: list[Cut] = field(default_factory=list)
    recording_rows: int | None = None  # where recordings of one length lie end to end
    label_is_last: bool = False  # on a line
    has_line_numbers: bool = False  # the first cell beside the label counts lines with no header
    channels: int = 1  # that take turns on a line

    # Time.
    clock: list[str] = field(default_factory=list)  # one column, or a date and a time of day
    other_clocks: list[str] = field(default_factory=list)  # for the files that lack those columns
    order: str | None = None  # --order; None leaves it to the clock
    rate: float | None = None  # rows a second
    step: float | None = None  # from row to row, in the clock's unit; seconds for dates
    has_unit: bool = False  # the clock states one; if not, its files may count in s, ms or µs
    resamples: bool = False  # --rate was given, so recordings at other rates are brought to it

    # What the model takes.
    window: int | None = None  # None where each recording is one sequence
    horizon: int = 0
    carry_state: bool = False
    padding: float | None = None  # the masked value
    tokens: bool = False

    @classmethod
    def of(cls, saved: dict[str, Any]) -> Self:
        """Migrates the attributes of a recipe of version 1. Its JSON stays as it was saved."""
        recipe = super().of(saved)
        if saved["layout"] in ("forecast", "predict", "anomaly"):  # the task was a layout then
            recipe = replace(recipe, layout="rows")
        if saved["layout"] == "lines" and "reasons" not in saved:  # the label was always first
            recipe = replace(recipe, target="1")
        recipe.clear()
        recipe.update(saved)
        return recipe

    @property
    def answer_columns(self) -> list[str]:
        if self.remaining:
            return []
        return [self.target] if self.target else self.outputs

    @property
    def key_columns(self) -> list[str]:
        """The columns that tell one series from another."""
        return [self.group, *self.series] if self.group else []

    @property
    def is_version_1(self) -> bool:
        return not self.ranges and not self.reasons

    @property
    def input_names(self) -> list[str]:
        """Those of the columns. Lines and arrays have channels, which are numbered."""
        return self.columns or [f"channel {number}" for number in range(len(self.ranges))]

    @property
    def runs_whole_recordings(self) -> bool:
        """As an estimate and an alarm do."""
        return bool(self.outputs) or (self.layout == "rows" and self.window is None)

    @property
    def has_labels_in_paths(self) -> bool:
        return self.layout == "folders" or (self.layout == "lines" and self.target is None)
