"""A record of what one call of a model computes, element by element.

Rearranging leaves no entry, since it only moves ids. So the same cell looks the same on the tape,
whichever exporter wrote it.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import OTHER_SEQUENCE, ZERO, constants_of
from edgernn.importers.source import Counts
from edgernn.importers.tracing.entries import Entry

MOST_ENTRIES = 100_000
MOST_ELEMENTS = 32_000_000  # on a tape, and in any one array
DEEPEST_PROBE = 12  # entries
ENDLESS = 1_000_000_000  # exporters write this or more for a slice that has no end


def check_size(shape: Iterable[float]) -> None:
    """For use before an array is made."""
    if np.prod([max(float(size), 1) for size in shape]) > MOST_ELEMENTS:
        raise Unsupported(f"makes more than {MOST_ELEMENTS:,} values, the limit")


class Tape:
    def __init__(self) -> None:
        self.layer = "input"  # the name of the layer being traced
        self.entries: list[Entry] = []
        self.size = self.operations = 0
        self.rounding = 0.0  # how far copies of one weight may differ, as a share of the largest
        self.layers: dict[str, np.ndarray] = {}  # the first result of each layer that computes
        self.outputs: dict[str, np.ndarray] = {}
        # State that the model keeps to itself: its ids, and those of its next values.
        self.variables: list[tuple[np.ndarray, np.ndarray]] = []
        self.fused_variables = 0  # of those, the ones that a converter gives to every fused cell
        self.counts: Counts = {}
        self._firsts = np.zeros(MOST_ENTRIES, np.int64)
        self._replacements: list[tuple[np.ndarray, np.ndarray]] = []

    def enter(self, layer: str) -> None:
        """A reader calls it for each operation, so that no loop can run for ever."""
        self.layer, self.operations = layer, self.operations + 1
        if self.operations > MOST_ENTRIES:
            raise Unsupported(f"is past the limit of {MOST_ENTRIES:,} operations in a call")

    def note_counts(self, *numbers: Any, axis: int = 0) -> None:
        """A size is compared with a number, so that a longer sequence may be treated otherwise."""
        counts = self.counts.setdefault((self.layer, axis), set())
        for number in numbers:
            if number is not None and np.size(number) == 1:
                count = abs(float(np.asarray(number).item()))
                counts.update([int(count)] if count < ENDLESS else [])

    def add(self, entry: Entry, is_other: np.ndarray, like: Entry | None = None) -> np.ndarray:
        """The ids of its result. `is_other` has its shape, and marks the rest of the batch.

        An entry that stands in for another takes its name and its place.
        """
        if len(self.entries) == MOST_ENTRIES or self.size + is_other.size > MOST_ELEMENTS:
            raise Unsupported(
                f"is past the limits of a call: {MOST_ENTRIES:,} operations and "
                f"{MOST_ELEMENTS:,} values"
            )
        entry.first = self._firsts[len(self.entries)] = self.size
        entry.layer, entry.position = (
            (like.layer, like.position) if like else (self.layer, len(self.entries))
        )
        own = self.size + np.arange(is_other.size).reshape(is_other.shape)
        entry.ids = np.where(is_other, OTHER_SEQUENCE, own)
        self.entries.append(entry)
        self.size += is_other.size
        return entry.ids

    def input(self, shape: tuple[int, ...]) -> np.ndarray:
        check_size(shape)
        return self.add(Entry(()), np.zeros(shape, bool))

    def maker_numbers(self, ids: np.ndarray) -> np.ndarray:
        """Each id's place in `entries`, or -1."""
        return np.searchsorted(self._firsts[: len(self.entries)], ids, side="right") - 1

    def makers(self, ids: np.ndarray) -> list[Entry]:
        return [self.entries[n] for n in np.unique(self.maker_numbers(ids)) if n >= 0]

    def maker(self, ids: np.ndarray) -> Entry | None:
        """The entry that made all of them, if one did."""
        if not ids.size or ids.min() < 0:
            return None
        low, high = self.maker_numbers(np.array([ids.min(), ids.max()]))
        return self.entries[low] if low == high else None

    def needed_for(self, arrays: Iterable[np.ndarray], since: int = 0) -> list[Entry]:
        """The entries that they come from, in the model's order, back to the position `since`."""
        found: set[Entry] = set()
        waiting = list(arrays)
        while waiting:
            new = [e for e in self.makers(waiting.pop()) if e not in found and e.position >= since]
            found.update(new)
            waiting += [x for entry in new for x in entry.inputs]
        return sorted(found, key=lambda entry: (entry.position, entry.first))

    def in_working_order(self, entries: list[Entry]) -> Iterator[Entry]:
        """An entry that stands for many steps may need some that come later in the model."""
        waiting, done = entries[::-1], set[Entry]()
        while waiting:
            missing = [e for x in waiting[-1].inputs for e in self.makers(x) if e not in done]
            waiting += missing
            if not missing and (entry := waiting.pop()) not in done:
                done.add(entry)
                yield entry

    def live(self) -> list[Entry]:
        return self.needed_for([*self.outputs.values(), *(new for _, new in self.variables)])

    def newest_first(self) -> Iterator[Entry]:
        """For a pass that replaces ids. Entries see the replacements once it has ended."""
        yield from reversed(self.live())
        self.settle()

    def replace(self, old: np.ndarray, new: np.ndarray) -> None:
        self._replacements.append((old[old >= 0], np.broadcast_to(new, old.shape)[old >= 0]))

    def settle(self) -> None:
        if not self._replacements:
            return
        table = np.arange(self.size)
        while self._replacements:  # the first to be made wins
            old, new = self._replacements.pop()
            table[old] = new

        def replaced(ids: np.ndarray) -> np.ndarray:
            return np.where(ids < 0, ids, table[ids.clip(0)])

        for entry in self.entries:
            entry.inputs = tuple(map(replaced, entry.inputs))
        for named in (self.layers, self.outputs):
            named.update({name: replaced(ids) for name, ids in named.items()})
        self.variables = [(old, replaced(new)) for old, new in self.variables]

    def probe(
        self, ids: np.ndarray, given: np.ndarray, samples: np.ndarray, depth: int = DEEPEST_PROBE
    ) -> np.ndarray:
        """The values of `ids` for each row of samples of `given`. NaN if anything else matters."""
        (flat, spread), order = np.unique(ids, return_inverse=True), given.argsort()
        values = np.full((len(samples), flat.size), np.nan)
        values[:, flat <= ZERO] = constants_of(flat[flat <= ZERO])
        places = order[np.searchsorted(given, flat, sorter=order).clip(max=len(given) - 1)]
        is_given = given[places] == flat
        values[:, is_given] = samples[:, places[is_given]]
        numbers = np.where(is_given, -1, self.maker_numbers(flat))
        for number in np.unique(numbers[numbers >= 0]) if depth else []:
            with np.errstate(all="ignore"):
                values[:, numbers == number] = self.entries[number].values(
                    flat[numbers == number], lambda x: self.probe(x, given, samples, depth - 1)
                )
        return values[:, spread.reshape(ids.shape)]
