"""Sequences and their answers, as spans of one table. A window is copied only into a batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.errors import InputError
from edgernn.messages import listed, progress, warn

ROWS_AT_ONCE = 1 << 17
SEQUENCES_AT_ONCE = 1024

# Where the answers are: one for the whole sequence, or one on each row, of which all count or
# only that of a window's last row.
Rule = Literal["whole", "every", "last"]


@dataclass(frozen=True)
class Sequences:
    values: np.ndarray  # float32 (rows, features)
    starts: np.ndarray  # for each sequence, its first row,
    lengths: np.ndarray
    recordings: np.ndarray  # and the recording that it is from
    targets: np.ndarray  # by recording under the rule "whole", and otherwise by row
    rule: Rule
    labels: list[str]  # empty where the targets are values
    padding: float | None = None  # what fills the frames that a model is to skip
    tokens: bool = False
    least_steps: int = 0  # batches are padded to this, or to the longest sequence
    names: tuple[str, ...] = ()  # by recording, where it has one
    is_stream: bool = False  # each goes on from the last, so they are scored in one batch

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def steps(self) -> int:
        return int(self.lengths.max(initial=self.least_steps))

    @property
    def rows(self) -> np.ndarray:
        return self.values

    def real_rows(self) -> np.ndarray:
        """For each row of the values, whether it is in a sequence, and no padding."""
        edges = np.zeros(len(self.values) + 1, int)
        np.add.at(edges, self.starts, 1)
        np.add.at(edges, self.starts + self.lengths, -1)
        is_real = np.cumsum(edges[:-1]) > 0
        if self.padding is not None:
            is_real &= (self.values != self.padding).any(axis=1)
        return is_real

    def take(self, chosen: np.ndarray) -> Sequences:
        spans = {name: getattr(self, name)[chosen] for name in ("starts", "lengths", "recordings")}
        return replace(self, **spans)

    def at_least(self, rows: int) -> Sequences:
        """Without the sequences that are shorter, which are named."""
        is_short = self.lengths < rows
        if is_short.any() and not is_short.all():
            warn(f"Left out, as shorter than {rows:,} rows: {self.take(is_short).described()}.")
        return self.take(~is_short)

    def described(self) -> str:
        names = [self.names[n] if self.names else f"sequence {n}" for n in self.recordings]
        return listed(
            [f"{name} ({max(n, 0):,})" for name, n in zip(names, self.lengths, strict=True)]
        )

    def thinned(self, most: int) -> Sequences:
        return self.take(np.linspace(0, len(self) - 1, min(len(self), most)).astype(int))

    def cut(self, window: int, stride: int, remainders: bool = False) -> Sequences:
        """Windows, none across two recordings. One shorter than a window stays whole."""
        counts = np.maximum(self.lengths - (1 if remainders else window), 0) // stride + 1
        windows = self.take(np.repeat(np.arange(len(self)), counts))
        offsets = (np.arange(len(windows)) - np.repeat(np.cumsum(counts) - counts, counts)) * stride
        lengths = np.minimum(windows.lengths - offsets, window)
        return replace(windows, starts=windows.starts + offsets, lengths=lengths)

    def batch(self, chosen: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Inputs (sequences, steps, features), targets, and which steps are not padding."""
        starts, lengths = self.starts[chosen, None], self.lengths[chosen, None]
        rows = starts + np.minimum(np.arange(steps), lengths - 1)
        inputs, real = self.values[rows], np.arange(steps) < lengths
        if self.padding is not None:
            inputs[~real] = self.padding
            real = (inputs != self.padding).any(axis=2)
        places = {"whole": self.recordings[chosen], "every": rows, "last": rows[:, -1]}[self.rule]
        return inputs[..., 0] if self.tokens else inputs, self.targets[places], real

    def answers(self, network: Network) -> Answers:
        steps = self.steps
        count = min(max(ROWS_AT_ONCE // steps, 1), SEQUENCES_AT_ONCE)
        count = len(self) if self.is_stream else count
        outputs, truth = [], []
        for first in progress(range(0, len(self), count), "Scoring"):
            inputs, targets, real = self.batch(
                np.arange(first, min(first + count, len(self))), steps
            )
            given, wanted = self._aligned(np.asarray(network(inputs)), targets, real)
            outputs.append(given)
            truth.append(wanted)
        return Answers(np.concatenate(outputs), np.concatenate(truth), self.labels)

    def _aligned(
        self, outputs: np.ndarray, targets: np.ndarray, real: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row for each example."""
        shapes = f"{outputs.shape[1:]} for each sequence, but the answers are {targets.shape[1:]}"
        if self.rule == "every" and outputs.shape[:2] == real.shape and outputs.ndim == 3:
            outputs, targets = outputs[real], targets[real]
        elif outputs.ndim == 3 and (self.labels or outputs.size != targets.size):
            outputs = outputs[:, -1]
        outputs = outputs.reshape(len(outputs), -1)
        if self.labels and outputs.shape[1] == 1:  # one probability, for the second of two labels
            outputs = np.hstack([1 - outputs, outputs])
        targets = targets if self.labels else targets.reshape(len(targets), -1)
        if targets.shape != (outputs.shape[:1] if self.labels else outputs.shape):
            raise InputError(f"The model gives the shape {shapes}.")
        return outputs, targets


@dataclass(frozen=True)
class LazyWindows:
    """The inputs of some sequences, as an array whose parts are made only when they are read."""

    sequences: Sequences
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        features = () if self.sequences.tokens else self.sequences.values.shape[1:]
        return (len(self.sequences), self.sequences.steps, *features)

    def __getitem__(self, place: slice | tuple[slice, slice]) -> np.ndarray:
        chosen, steps = place if isinstance(place, tuple) else (place, slice(None))
        indices = np.arange(*chosen.indices(len(self.sequences)))
        return self.sequences.batch(indices, self.sequences.steps)[0][:, steps]
