"""The tensor graph: the operations of one call of a model. It is never saved."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.limits import MOST_ELEMENTS, MOST_OPERATIONS, check_size
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import are_constants, constants_of, ids_of_constants
from edgernn.importers.tensors.in_frame import ByBand, ByElement, CellSteps, InFrame
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.moves import Last, Pick
from edgernn.importers.tensors.operation import Data, Delayed, Operation
from edgernn.importers.tensors.timeline import Timeline

Kind = TypeVar("Kind", bound=Operation)
NO_STEP = -1


class TensorGraph:
    def __init__(self, timeline: Timeline | None = None, is_step: bool = False) -> None:
        self.timeline = timeline or Timeline()
        self.timeline.graph = self
        self.is_step = is_step  # a call is one frame, so none of the model's axes is time
        self.operations: list[Operation] = []  # all that were ever added
        self.outputs: dict[str, np.ndarray] = {}  # the ids of a frame of each
        self.layer_results: dict[str, Any] = {}  # a Tensor each, for naming a layer that differs
        self.layer = "input"  # the name of the layer being read
        self.layers_entered = 0
        self.rounding = 0.0  # how far copies of one weight may differ, as a share of the largest
        self.size = 0  # the number of ids given out
        self._first_ids = np.zeros(MOST_OPERATIONS, np.int64)
        self._steps = np.zeros(0, np.int32)
        self._shared: dict[Hashable, Operation] = {}
        self._replacements: list[tuple[np.ndarray, np.ndarray]] = []

    def enter(self, layer: str) -> None:
        """A reader calls this for each of the model's operators, so no loop can run for ever."""
        self.layer = layer
        self.layers_entered += 1
        if self.layers_entered > MOST_OPERATIONS:
            raise Unsupported(
                f"is past the limit of {MOST_OPERATIONS:,} operations in a call",
                "Calibrate on shorter sequences, or export it as a step model.",
            )

    def add(self, operation: Operation, like: Operation | None = None) -> np.ndarray:
        """The ids of its result. One that stands in for another takes its layer and its position.

        Within a frame, an operation on constants alone is computed at once.
        """
        check_size(operation.shape)
        if isinstance(operation, InFrame) and all(map(are_constants, operation.operands)):
            values = [constants_of(x).astype(float)[None, None] for x in operation.operands]
            return ids_of_constants(operation.compute(values, 1)[0, 0])
        if operation.is_shared:
            known = self._shared.setdefault(_key_of(operation), operation)
            if known is not operation:
                return known.ids
        count, number = int(np.prod(operation.shape)), len(self.operations)
        if number == MOST_OPERATIONS or self.size + count > MOST_ELEMENTS:
            raise Unsupported(
                f"is past the limits of a call: {MOST_OPERATIONS:,} operations and "
                f"{MOST_ELEMENTS:,} values",
                "Calibrate on shorter sequences, or export it as a step model.",
            )
        operation.ids = self.size + np.arange(count).reshape(operation.shape)
        operation.length = operation.length_after(self.length_of(*operation.operands))
        operation.layer = like.layer if like else self.layer
        operation.position = like.position if like else number
        self._first_ids[number] = self.size
        self.operations.append(operation)
        self.size += count
        if self.size > len(self._steps):
            self._steps = np.resize(self._steps, 2 * self.size)
        self._steps[operation.ids] = self._steps_after(operation)
        return operation.ids

    def maker_numbers(self, ids: np.ndarray) -> np.ndarray:
        """The place in `operations` of what made each id, or -1 for a constant."""
        return np.searchsorted(self._first_ids[: len(self.operations)], ids, side="right") - 1

    def makers(self, ids: np.ndarray) -> list[Operation]:
        return [self.operations[n] for n in np.unique(self.maker_numbers(ids)) if n >= 0]

    def maker(self, ids: np.ndarray) -> Operation | None:
        """The operation that made all of them, if one did."""
        if not ids.size or ids.min() < 0:
            return None
        low, high = self.maker_numbers(np.array([ids.min(), ids.max()]))
        return self.operations[low] if low == high else None

    def source_of(self, ids: np.ndarray) -> InFrame | None:
        """An operation within a frame that computes just these ids, in this order, for matching."""
        maker = self.maker(ids)
        return maker.part(places_in(maker, ids.ravel())) if isinstance(maker, InFrame) else None

    def length_of(self, *arrays: np.ndarray) -> Length | None:
        """Of the first of these that holds data. The data in one array all has one length."""
        for ids in arrays:
            if ids.size and (newest := ids.max()) >= 0:
                return self.operations[int(self.maker_numbers(newest))].length
        return None

    def steps_of(self, ids: np.ndarray) -> np.ndarray:
        """For elements of vectors, the latest step of a sequence that each comes from, or NO_STEP.

        That shows which axis is time, where a model has taken its steps one by one.
        """
        return np.where(ids >= 0, self._steps[ids.clip(0)], NO_STEP)

    def _steps_after(self, operation: Operation) -> np.ndarray | int:
        if isinstance(operation, Pick):
            return operation.step
        if isinstance(operation, Last):
            return self.timeline.count(self.length_of(*operation.operands)) - 1
        if operation.length or not isinstance(operation, InFrame):
            return NO_STEP
        given = list(map(self.steps_of, operation.operands))
        if isinstance(operation, ByElement):
            return np.max(given, axis=0)
        if isinstance(operation, ByBand):
            return given[0].max(axis=1, keepdims=True)
        return max(int(steps.max(initial=NO_STEP)) for steps in given)

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        """Those that an output needs."""
        return [operation for operation in self.live() if isinstance(operation, kind)]

    @property
    def inputs(self) -> list[Data]:
        return [operation for operation in self.operations if isinstance(operation, Data)]

    @property
    def is_stateful(self) -> bool:
        return any(
            isinstance(operation, Delayed)
            or (isinstance(operation, Scan | CellSteps) and operation.is_carried)
            for operation in self.live()
        )

    def live(self) -> list[Operation]:
        """What the outputs need, in this call or a later one. Each follows its operands."""
        return self.needed_for(self.outputs.values())

    def needed_for(self, arrays: Iterable[np.ndarray]) -> list[Operation]:
        """In the model's order, as far as each can still follow its operands."""
        reads: dict[Operation, list[Operation]] = {}
        waiting = [maker for ids in arrays for maker in self.makers(ids)]
        while waiting:
            operation = waiting.pop()
            if operation not in reads:
                reads[operation] = [m for x in operation.operands for m in self.makers(x)]
                waiting += reads[operation]
                if isinstance(operation, Delayed) and operation.following is not None:
                    waiting += self.makers(operation.following)
        return list(_in_working_order(reads))

    def replace(self, old: np.ndarray, new: np.ndarray) -> None:
        """Whatever reads `old` will read `new`, once `settle` is called."""
        self._replacements.append((old.ravel(), new.ravel()))

    def settle(self) -> None:
        if not self._replacements:
            return
        table = np.arange(self.size)
        while self._replacements:  # so that the first to be made wins
            old, new = self._replacements.pop()
            table[old] = new

        def replaced(ids: np.ndarray) -> np.ndarray:
            return np.where(ids < 0, ids, table[ids.clip(0)])

        while not np.array_equal(further := replaced(table), table):
            table = further
        self.outputs = {name: replaced(ids) for name, ids in self.outputs.items()}
        for operation in self.operations:
            operation.operands = tuple(map(replaced, operation.operands))
            if isinstance(operation, Delayed) and operation.following is not None:
                operation.following = replaced(operation.following)
        live = self.live()
        self._shared = {_key_of(operation): operation for operation in live if operation.is_shared}
        for operation in live:
            self._steps[operation.ids] = self._steps_after(operation)


def places_in(operation: Operation, ids: np.ndarray) -> np.ndarray:
    """Where some of its results lie in its flattened frame."""
    return ids - operation.ids.flat[0]


def _key_of(operation: Operation) -> Hashable:
    operands = tuple((ids.shape, ids.tobytes()) for ids in operation.operands)
    return type(operation), operands, tuple(operation.settings.values())


def _in_working_order(reads: dict[Operation, list[Operation]]) -> Iterator[Operation]:
    """An operation that stands for many steps may read some that come later in the model."""
    waiting = sorted(reads, key=lambda op: (op.position, op.ids.flat[0]), reverse=True)
    done: set[Operation] = set()
    while waiting:
        missing = [maker for maker in reads[waiting[-1]] if maker not in done]
        waiting += missing
        if not missing and (operation := waiting.pop()) not in done:
            done.add(operation)
            yield operation
