"""What `read` gives, and how its parts are put together."""

from dataclasses import dataclass, field, replace

import numpy as np

from edgernn.data.tables.sequences import Rule, Sequences


@dataclass(frozen=True)
class Recordings:
    sequences: Sequences  # each recording whole
    groups: list[str]  # for each recording; those of one group are held out together
    # For each row of the values, its place in its table.
    table_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    # For each recording of rows, which series it is of. A group may have several side by side.
    series: list[str] = field(default_factory=list)

    def __add__(self, other: "Recordings") -> "Recordings":
        first, second = self.sequences, other.sequences
        sequences = replace(
            first,
            values=np.concatenate([first.values, second.values]),
            starts=np.append(first.starts, second.starts + len(first.values)),
            lengths=np.append(first.lengths, second.lengths),
            recordings=np.arange(len(first) + len(second)),
            targets=np.concatenate([first.targets, second.targets]),
            least_steps=max(first.least_steps, second.least_steps),
            names=first.names + second.names,
        )
        rows = np.append(self.table_rows, other.table_rows)
        return Recordings(sequences, self.groups + other.groups, rows, self.series + other.series)


def end_to_end(
    values: np.ndarray,
    lengths: list[int] | np.ndarray,
    names: list[str],
    targets: np.ndarray,
    rule: Rule,
    labels: list[str],
) -> Sequences:
    starts, recordings = np.cumsum(lengths) - lengths, np.arange(len(lengths))
    return Sequences(
        values, starts, np.array(lengths), recordings, targets, rule, labels, names=tuple(names)
    )
