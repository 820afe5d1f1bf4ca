"""Give the elements of tensors ids, and find the tensor that an array of ids stands for."""

from itertools import pairwise

import numpy as np

from edgernn.graph.structure import join, part
from edgernn.importers.lowering import frames as by_frame
from edgernn.importers.lowering import windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.ids import MIXES_SEQUENCES, OTHER_SEQUENCE, ZERO, constants_of
from edgernn.importers.lowering.recurrent import reversed_in_time

OUT_OF_ORDER = "reads its input in an order that is neither frame by frame nor flattened"
MOST_RUNS = 8192  # of consecutive elements in a frame; the C has a copy for each
NO_FRAME = -1


class Elements:
    """With `may_shuffle`, a sequence can be read in any order, at the price of storing it whole."""

    is_step = False  # all that a call of the model holds is one frame, so no axis is time

    def __init__(self, build: GraphBuilder, may_shuffle: bool = True) -> None:
        self.build, self._may_shuffle = build, may_shuffle
        self.is_turned = False  # an operation along time has made a frame of each feature
        self._tensors: list[Tensor] = []
        self._first_ids = [0]  # of each tensor, and of the next
        self._settled: dict[int, Tensor] = {}
        self._found: dict[object, Tensor] = {}

    def ids_of(self, x: Tensor) -> np.ndarray:
        """New ids for a tensor: (frames, width)."""
        first = self._first_ids[-1]
        self._tensors.append(x)
        self._first_ids.append(first + self._frame_count(x) * x.width)
        return np.arange(first, self._first_ids[-1]).reshape(-1, x.width)

    def frame_numbers(self, ids: np.ndarray) -> np.ndarray:
        """The frame of each element of data, counted from its tensor's first in the array."""
        numbers, is_data = np.full(ids.shape, NO_FRAME), ids >= 0
        owners, frames, _ = self._locate(ids[is_data])
        for owner in np.unique(owners):  # one layer's last frame may lie beside another's first
            frames[owners == owner] -= frames[owners == owner].min()
        numbers[is_data] = frames
        return numbers

    def time_axes(self, ids: np.ndarray) -> list[int]:
        """Those along which the frame changes."""
        numbers = self.frame_numbers(ids)
        lowest = np.where(numbers == NO_FRAME, numbers.max(), numbers)
        return [axis for axis in range(ids.ndim) if (numbers.max(axis) > lowest.min(axis)).any()]

    def frame_places(self, ids: np.ndarray) -> np.ndarray:
        """Where in the flattened array each frame's elements lie: (frames, width)."""
        numbers = self.frame_numbers(ids)
        if (ids <= ZERO).any():  # a constant belongs to the frame that it lies beside
            across = tuple(set(range(ids.ndim)) - set(self.time_axes(ids)))
            numbers = np.where(ids <= ZERO, numbers.max(across, keepdims=True), numbers)
        places = np.flatnonzero(ids != OTHER_SEQUENCE)
        frames = numbers.ravel()[places]
        counts = np.unique(frames, return_counts=True)[1]
        if not np.ptp(counts):
            rows = places[frames.argsort(kind="stable")].reshape(len(counts), -1)
            if not np.ptp(rows - rows[:, :1], axis=0).any():
                return rows[rows[:, 0].argsort()]
        # Its parts are out of step, as where one of them runs backwards.
        if long_axes(ids) == 1:
            return places[None]
        known = np.ma.masked_equal(numbers, NO_FRAME)
        changes = [(np.diff(known, axis=axis) != 0).compressed() for axis in range(ids.ndim)]
        return slices_along(ids, int(np.argmax([own.sum() / max(own.size, 1) for own in changes])))

    def tensor(
        self, rows: np.ndarray, sequence: bool | None = None, is_output: bool = False
    ) -> Tensor:
        """The tensor whose frames are these rows of ids.

        With `sequence` None, one row is a vector unless it is all of a sequence of one frame.
        """
        key = rows.shape, rows.tobytes(), sequence, is_output
        if key not in self._found:  # finding one may add a stage, which two readers can share
            self._found[key] = self._find(rows, sequence, is_output)
        return self._found[key]

    def _find(self, rows: np.ndarray, sequence: bool | None, is_output: bool) -> Tensor:
        if (rows == OTHER_SEQUENCE).any():
            raise Unsupported(MIXES_SEQUENCES)
        if (rows <= ZERO).any():
            return self._with_constants(rows, sequence)
        owners, frames, columns = self._locate(rows)
        if (owners != owners[0]).any():
            return self._shuffled(rows, "joins sequences end to end")
        edges = [0, *np.flatnonzero(np.diff(owners[0])) + 1, rows.shape[1]]
        sources = [self._tensors[owners[0, edge]] for edge in edges[:-1]]
        if not (
            is_output and len(sources) == 1 and np.array_equal(columns[0], range(sources[0].width))
        ):
            sources = [self._plain(int(owners[0, edge])) for edge in edges[:-1]]
        if sequence is None:
            sequence = len(rows) > 1 or all(
                not x.last and self._frame_count(x) == 1 for x in sources
            )
        pieces = []
        for x, (start, end) in zip(sources, pairwise(edges), strict=True):
            piece = self._piece(x, frames[:, start:end], columns[:, start:end], sequence)
            if piece is None:
                return self._shuffled(rows, OUT_OF_ORDER)
            pieces.append(piece)
        return pieces[0] if len(pieces) == 1 else by_frame.concatenate(self.build, pieces)

    def allow_shuffle(self, problem: str) -> None:
        if not self._may_shuffle:
            raise Unsupported(problem)

    def _frame_count(self, x: Tensor) -> int:
        return 1 if x.last else x.length.of(self.build.length)

    def _locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each id's tensor, frame and column."""
        owners = np.searchsorted(self._first_ids, ids, side="right") - 1
        widths = np.array([x.width for x in self._tensors])[owners]
        return owners, *np.divmod(ids - np.array(self._first_ids)[owners], widths)

    def _plain(self, owner: int) -> Tensor:
        if owner not in self._settled:
            self._settled[owner] = by_frame.settled(self.build, self._tensors[owner])
        return self._settled[owner]

    def _with_constants(self, rows: np.ndarray, sequence: bool | None) -> Tensor:
        """Frames of zeros may lie at either end, and other constants must be in every frame."""
        filled = np.flatnonzero((rows != ZERO).any(axis=1))
        before, after = int(filled[0]), len(rows) - 1 - int(filled[-1])
        if before or after:
            inner = self.tensor(rows[before : len(rows) - after], sequence=True)
            return windows.pad(self.build, inner, before, after)
        is_fixed = rows[0] <= ZERO
        if ((rows <= ZERO) != is_fixed).any() or np.ptp(rows[:, is_fixed], axis=0).any():
            return self._shuffled(rows, OUT_OF_ORDER)
        x = self.tensor(rows[:, ~is_fixed], sequence)
        fixed = np.flatnonzero(is_fixed)
        runs = np.split(fixed, np.flatnonzero(np.diff(fixed) > 1) + 1)
        columns, stock = np.cumsum(~is_fixed) - 1, dict[bytes, int]()
        for run in runs:  # equal runs, as paddings are, share one copy
            columns[run] = stock.setdefault(rows[0, run].tobytes(), sum(map(len, stock)) // 8)
            columns[run] += x.width + np.arange(len(run))
        values = constants_of(np.frombuffer(b"".join(stock), np.int64))
        self.build.note_padding(x)
        like = () if values.any() else part(x.vector, 0, 1) * len(values)
        constants = by_frame.constant(self.build, x, values, like)
        return _picked(x.holding(join(frame + constants for frame in x.frames)), columns)

    def _shuffled(self, rows: np.ndarray, problem: str) -> Tensor:
        """By way of one vector that holds all the frames."""
        self.allow_shuffle(problem)
        flat = self.tensor(rows.reshape(1, -1), sequence=False)
        return windows.reshape(self.build, flat, rows.shape)

    def _piece(
        self, x: Tensor, frames: np.ndarray, columns: np.ndarray, sequence: bool
    ) -> Tensor | None:
        """None if its frames are in no order that a stage can read."""
        if (frames == frames[:, :1]).all() and (columns == columns[0]).all():
            y = self._sequence(x, frames[:, 0]) if sequence else self._vector(x, int(frames[0, 0]))
            return y and _picked(y, columns[0])
        flat = (frames * x.width + columns).ravel()
        if not sequence:
            return _picked(windows.reshape(self.build, x, (-1,)), flat)
        if not np.array_equal(flat, range(self._frame_count(x) * x.width)):
            return None
        return windows.reshape(self.build, x, frames.shape)

    def _vector(self, x: Tensor, frame: int) -> Tensor:
        if x.last:
            return x
        if frame < self._frame_count(x) - 1:
            x = windows.pad(self.build, x, 0, frame + 1 - self.build.fix_length(x))
        return windows.frame_by_frame(self.build, x).final()

    def _sequence(self, x: Tensor, frames: np.ndarray) -> Tensor | None:
        count, first = self._frame_count(x), int(frames[0])
        if not x.last and np.array_equal(frames, range(count)):
            return x
        if not x.last and np.array_equal(frames[::-1], range(count)):
            return reversed_in_time(self.build, x)
        if (frames == first).all():
            self.build.fixed_length = True  # the number of repeats may have come from the length
            return windows.repeat(self.build, self._vector(x, first), len(frames))
        start = first or 1 - np.count_nonzero(frames == 0)  # edge frames may repeat at either end
        stride = max(int(np.diff(frames).max()), 1)
        if stride > 1 and (np.diff(frames) == stride).all():
            x = windows.pad(self.build, x, -first, 0)
            if len(frames) < -(-self._frame_count(x) // stride):
                x = windows.pad(
                    self.build, x, 0, int(frames[-1]) + 1 - first - self.build.fix_length(x)
                )
            return windows.windows_of(self.build, x, 1, stride, 1, "valid")
        if not np.array_equal(frames, (start + np.arange(len(frames))).clip(0, count - 1)):
            return None
        after = int(start) + len(frames) - self.build.fix_length(x)
        return windows.pad(self.build, x, -int(start), after, edge=bool(start < 0 or after > 0))


def long_axes(ids: np.ndarray) -> int:
    """The number of axes along which one sequence has more than one element."""
    return sum(bool(np.ptp(place)) for place in np.nonzero(ids != OTHER_SEQUENCE))


def slices_along(ids: np.ndarray, axis: int) -> np.ndarray:
    """Where in the flattened array the elements of each slice lie: (slices, width)."""
    places = np.moveaxis(np.arange(ids.size).reshape(ids.shape), axis, 0).reshape(
        ids.shape[axis], -1
    )
    own = ids.flat[places] != OTHER_SEQUENCE
    counts = own.sum(axis=1)
    if np.ptp(counts[counts > 0]):
        raise Unsupported(OUT_OF_ORDER)
    return places[own].reshape(-1, counts.max())


def _picked(x: Tensor, columns: np.ndarray) -> Tensor:
    if np.array_equal(columns, range(x.width)):
        return x
    edges = [0, *(np.flatnonzero(np.diff(columns) != 1) + 1).tolist(), len(columns)]
    if len(edges) > MOST_RUNS:
        raise Unsupported(f"gathers its input from over {MOST_RUNS:,} places, the limit")
    runs = [(int(columns[start]), end - start) for start, end in pairwise(edges)]
    return x.holding(join(part(frame, *run) for frame in x.frames for run in runs))
