"""Follow a model's values through transposes, slices and reshapes.

Exporters wrap each layer in their own mix of these. So a tensor is stood in for by an array
of ids, one for each element of the first sequence in the batch. Rearranging runs on the ids, and
a layer then reads from them which frames of which earlier layer it has been given.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from edgernn.graph.structure import join, part
from edgernn.importers.lowering import windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.frames import concatenate
from edgernn.importers.lowering.recurrent import reversed_in_time

OTHER_SEQUENCE = -1  # the id of every element of the rest of the batch
OUT_OF_ORDER = "reads its input in an order that is neither frame by frame nor flattened"


@dataclass(frozen=True)
class Traced:
    """A tensor of any shape that depends on the model's input."""

    ids: np.ndarray
    # Real numbers that were cast to integers are "truncated". Only as token ids are they unchanged.
    numbers: Literal["real", "whole", "truncated"] = "real"


class Elements:
    def __init__(self, build: GraphBuilder) -> None:
        self.build = build
        self._tensors: list[Tensor] = []
        self._first_ids = [0]  # of each tensor, and of the next

    def ids_of(self, x: Tensor) -> np.ndarray:
        """New ids for a tensor: (frames, width)."""
        first = self._first_ids[-1]
        self._tensors.append(x)
        self._first_ids.append(first + self._frame_count(x) * x.width)
        return np.arange(first, self._first_ids[-1]).reshape(-1, x.width)

    def frame_places(self, ids: np.ndarray) -> np.ndarray:
        """Where in the flattened array each frame's elements lie: (frames, width)."""
        places = np.flatnonzero(ids != OTHER_SEQUENCE)
        owners, frames, _ = self._locate(ids.ravel()[places])
        for owner in np.unique(owners):  # one layer's last frame may lie beside another's first
            frames[owners == owner] -= frames[owners == owner].min()
        counts = np.unique(frames, return_counts=True)[1]
        if np.ptp(counts):
            raise Unsupported(OUT_OF_ORDER)
        rows = places[frames.argsort(kind="stable")].reshape(len(counts), -1)
        return rows[rows[:, 0].argsort()]

    def tensor(
        self, rows: np.ndarray, sequence: bool | None = None, is_output: bool = False
    ) -> Tensor:
        """The tensor whose frames are these rows of ids.

        With `sequence` None, one row is a vector unless it is all of a sequence of one frame.
        """
        if (rows == OTHER_SEQUENCE).any():
            raise Unsupported("mixes the sequences of a batch")
        owners, frames, columns = self._locate(rows)
        if (owners != owners[0]).any():
            raise Unsupported("joins sequences end to end")
        edges = [0, *np.flatnonzero(np.diff(owners[0])) + 1, rows.shape[1]]
        sources = [self._tensors[owners[0, edge]] for edge in edges[:-1]]
        if any(x.softmax for x in sources) and not (
            is_output and len(sources) == 1 and np.array_equal(columns[0], range(sources[0].width))
        ):
            raise Unsupported("follows a softmax, which may only end the model")
        if sequence is None:
            sequence = len(rows) > 1 or all(
                not x.last and self._frame_count(x) == 1 for x in sources
            )
        pieces = [
            self._piece(x, frames[:, start:end], columns[:, start:end], sequence)
            for x, (start, end) in zip(sources, pairwise(edges), strict=True)
        ]
        return pieces[0] if len(pieces) == 1 else concatenate(self.build, pieces)

    def final_values(self, ids: np.ndarray) -> list[tuple[str, int] | None]:
        """For each id, the graph value and element that it is as a call ends, if it is one."""
        found: list[tuple[str, int] | None] = []
        for own, owner, frame, column in zip(ids, *self._locate(ids.clip(0)), strict=True):
            x = self._tensors[owner]
            (span,) = part(x.frames[-1], int(column), 1)
            is_final = own != OTHER_SEQUENCE and frame == self._frame_count(x) - 1
            found.append((span.value, span.start) if is_final and not x.softmax else None)
        return found

    def _frame_count(self, x: Tensor) -> int:
        return 1 if x.last else x.length.of(self.build.length)

    def _locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each id's tensor, frame and column."""
        owners = np.searchsorted(self._first_ids, ids, side="right") - 1
        widths = np.array([x.width for x in self._tensors])[owners]
        return owners, *np.divmod(ids - np.array(self._first_ids)[owners], widths)

    def _piece(self, x: Tensor, frames: np.ndarray, columns: np.ndarray, sequence: bool) -> Tensor:
        if (frames == frames[:, :1]).all() and (columns == columns[0]).all():
            if sequence:
                return _picked(self._sequence(x, frames[:, 0]), columns[0])
            return _picked(self._vector(x, int(frames[0, 0])), columns[0])
        flat = (frames * x.width + columns).ravel()
        if not sequence:
            return _picked(windows.reshape(self.build, x, (-1,)), flat)
        if not np.array_equal(flat, range(self._frame_count(x) * x.width)):
            raise Unsupported(OUT_OF_ORDER)
        return windows.reshape(self.build, x, frames.shape)

    def _vector(self, x: Tensor, frame: int) -> Tensor:
        if x.last:
            return x
        if frame < self._frame_count(x) - 1:
            x = windows.pad(self.build, x, 0, frame + 1 - self.build.fix_length(x))
        return windows.frame_by_frame(self.build, x).final()

    def _sequence(self, x: Tensor, frames: np.ndarray) -> Tensor:
        every, first = np.arange(self._frame_count(x)), int(frames[0])
        if not x.last and np.array_equal(frames, every):
            return x
        if not x.last and np.array_equal(frames, every[::-1]):
            return reversed_in_time(self.build, x)
        if (frames == first).all():
            self.build.fixed_length = True  # the number of repeats may have come from the length
            return windows.repeat(self.build, self._vector(x, first), len(frames))
        if (np.diff(frames) != 1).any():
            raise Unsupported(OUT_OF_ORDER)
        return windows.pad(self.build, x, -first, first + len(frames) - self.build.fix_length(x))


def _picked(x: Tensor, columns: np.ndarray) -> Tensor:
    if np.array_equal(columns, range(x.width)):
        return x
    return x.holding(join(part(frame, c, 1) for frame in x.frames for c in columns.tolist()))


def first_of_batch(ids: np.ndarray, axis: int) -> np.ndarray:
    """The first sequence, where `axis` must be the one that counts sequences."""
    first, *others = np.moveaxis(ids, axis, 0)
    if any((other != OTHER_SEQUENCE).any() for other in others):
        raise Unsupported("mixes the sequences of a batch")
    return first


def in_batch(ids: np.ndarray, axis: int, size: int) -> Traced:
    """The inverse of first_of_batch."""
    return Traced(np.stack([ids, *[np.full_like(ids, OTHER_SEQUENCE)] * (size - 1)], axis))
