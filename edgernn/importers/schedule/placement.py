"""Where in the stages each element of the tensor graph lies.

Each stream gets consecutive addresses for the elements of a frame. An operation may compute its
results in any order, and so takes the one in which its operands already lie.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgernn.graph.structure import Delay, join, part, whole
from edgernn.importers.refusals import Unsupported
from edgernn.importers.schedule import nodes
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.streams import Stream
from edgernn.importers.tensors.ids import ZERO, constants_of, first_appearances, runs_of

MOST_RUNS = 32768  # of consecutive elements in a frame; export handles each by itself


class Placement:
    """Like an id, an address below 0 is a constant.

    The first addresses are those of the state as a call finds it.
    """

    def __init__(self, build: FloatGraphBuilder, anchor: Stream, state_size: int) -> None:
        """`anchor` is a vector of an input. State and lone constants are put in its stage."""
        self.build, self.anchor = build, anchor
        self._streams = [anchor.holding(whole("state", state_size))]
        self._first_addresses = [0, state_size]  # of each stream, and of the next
        self._state_addresses = np.arange(state_size)  # within its Delay, once an element has one
        self.open_delays: list[tuple[int, np.ndarray]] = []  # each one's place, and its state

    def add(self, x: Stream) -> np.ndarray:
        """New addresses for the elements of its frame."""
        first = self._first_addresses[-1]
        self._streams.append(x)
        self._first_addresses.append(first + x.width)
        return np.arange(first, first + x.width)

    def stream(self, addresses: np.ndarray) -> Stream:
        """The stream whose frame has these elements, in row-major order."""
        return self.streams(addresses)[0]

    def streams(self, *arrays: np.ndarray) -> list[Stream]:
        """One for each array, all aligned."""
        return self._gathered(arrays, lambda pieces: pieces)

    def fetched(self, addresses: np.ndarray, fetch: Callable[[Stream], Stream]) -> Stream:
        """`fetch(stream(addresses))`, for a `fetch` that has one later stage read a stream.

        Pieces that lie in several stages are each fetched, which spares a stage that joins them.
        """

        def fetch_all(pieces: list[Stream]) -> list[Stream]:
            is_together = len({x.timing for x in pieces}) == 1 and not any(x.feed for x in pieces)
            return list(map(fetch, [_side_by_side(pieces)] if is_together else pieces))

        return self._gathered([addresses], fetch_all)[0]

    def pieces(self, addresses: np.ndarray) -> list[Stream]:
        """The streams that hold these elements, each where it lies."""
        return self._pieces(self.with_state_placed(addresses.ravel()))[0]

    def _gathered(
        self, arrays: Sequence[np.ndarray], bring: Callable[[list[Stream]], list[Stream]]
    ) -> list[Stream]:
        vectors = [self.with_state_placed(addresses.ravel()) for addresses in arrays]
        pieces, held = self._pieces(np.concatenate(vectors))
        side_by_side = _side_by_side(self.build.align(bring(pieces)))
        return [self._from(side_by_side, held, addresses) for addresses in vectors]

    def _pieces(self, addresses: np.ndarray) -> tuple[list[Stream], np.ndarray]:
        """And the addresses of all their elements, in rising order."""
        used = np.unique(addresses[addresses >= 0])
        owners = np.searchsorted(self._first_addresses, used, side="right") - 1
        pieces, held = [], []
        for run in runs_of(owners, step=0) if used.size else []:
            x, first = self._streams[owners[run.start]], self._first_addresses[owners[run.start]]
            columns = np.arange(x.width) if x.feed else used[run] - first  # a feed moves for free
            pieces.append(_picked(x, columns))
            held.append(first + columns)
        return pieces or [self.anchor], np.concatenate(held or [used])

    def _from(self, x: Stream, held: np.ndarray, addresses: np.ndarray) -> Stream:
        """`held` are the addresses of x's elements, in rising order."""
        columns, is_constant = np.searchsorted(held, addresses), addresses <= ZERO
        if not is_constant.any():
            return _picked(x, columns)
        stock: dict[bytes, int] = {}  # equal runs, as paddings are, share one copy
        places, size = np.flatnonzero(is_constant), 0
        for run in (places[run] for run in runs_of(places)):
            if addresses[run].tobytes() not in stock:
                stock[addresses[run].tobytes()], size = size, size + len(run)
            columns[run] = x.width + stock[addresses[run].tobytes()] + np.arange(len(run))
        values = constants_of(np.frombuffer(b"".join(stock), np.int64))
        data = x if is_constant.all() else _picked(x, columns[~is_constant])
        self.build.note_padding(data)
        is_padding = not values.any() and not is_constant.all()
        stored_like = part(data.vector, 0, 1) * len(values) if is_padding else ()
        constants = nodes.constant(self.build, data, values, stored_like)
        return _picked(x.holding(join(frame + constants for frame in x.frames)), columns)

    def with_state_placed(self, addresses: np.ndarray) -> np.ndarray:
        """State that is first read together gets one Delay, so a layer finds it in one piece."""
        is_state = (addresses >= 0) & (addresses < len(self._state_addresses))
        state = addresses[is_state]
        unplaced = first_appearances(state[self._state_addresses[state] == state])
        if len(unplaced):
            stage = self.anchor.stage
            self.open_delays.append((len(stage.nodes), unplaced))
            delay = self.build.node(stage, Delay, len(unplaced), ())
            self._state_addresses[unplaced] = self.add(self.anchor.holding(delay))
        placed = addresses.copy()
        placed[is_state] = self._state_addresses[state]
        return placed

    def close_delay(self, place: int, following: np.ndarray) -> None:
        """Give one of the open Delays its next values."""
        update, stage = self.stream(following), self.anchor.stage
        if update.stage is not stage:
            raise Unsupported(
                "keeps state that is not ready when the call ends",
                "Export the model for calls of one frame.",
            )
        self.build.note_padding(update)  # a Delay starts at 0, in the format of its input
        stage.nodes[place] = replace(stage.nodes[place], inputs=(update.vector,))
        self.build.carried.add(stage.nodes[place].name)


def _side_by_side(streams: list[Stream]) -> Stream:
    if len(streams) == 1:
        return streams[0]
    by_frame = zip(*(x.frames for x in streams), strict=True)
    return streams[0].holding(join(piece for pieces in by_frame for piece in pieces))


def _picked(x: Stream, columns: np.ndarray) -> Stream:
    if np.array_equal(columns, np.arange(x.width)):
        return x
    runs = [(int(columns[run.start]), run.stop - run.start) for run in runs_of(columns)]
    if len(runs) > MOST_RUNS:
        raise Unsupported(f"gathers its input from over {MOST_RUNS:,} places, the limit")
    return x.holding(join(part(frame, *run) for frame in x.frames for run in runs))


def tidy_order(rows: np.ndarray) -> np.ndarray:
    """An order for the columns of some addresses that gives long runs, and so few copies in C."""
    fullest = rows[np.count_nonzero(rows >= 0, axis=1).argmax()]
    orders = [
        np.arange(rows.shape[1]),
        *(x.argsort(kind="stable") for x in (rows.max(axis=0), fullest)),
    ]
    sample = rows[:: len(rows) // 16 + 1]
    return min(orders, key=lambda order: np.count_nonzero(np.diff(sample[:, order]) != 1))
