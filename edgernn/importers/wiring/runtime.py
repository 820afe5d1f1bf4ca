"""Call a program in its runtime as its user would, handing its state back."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.tensors.ids import OTHER_SEQUENCE
from edgernn.importers.tensors.interpreter import GraphInterpreter
from edgernn.importers.tensors.tensor import Tensor
from edgernn.importers.wiring.outputs import FrameOrder
from edgernn.importers.wiring.program import INSPECTED, Session
from edgernn.importers.wiring.reading import Reading


class ProgramRuntime:
    """Its arrays are laid out as the export's are, and start with (streams, calls)."""

    def __init__(
        self,
        reading: Reading,
        session: Callable[[str | None], AbstractContextManager[Session]],
        tolerance: float,
    ) -> None:
        self._reading, self._session = reading, session
        self.name, self.tolerance = reading.program.runtime, tolerance

    def outputs(self, inputs: Arrays) -> list[np.ndarray]:
        return self._run(inputs, self._reading.latest.orders, layer=None)

    def layer_results(self, inputs: Arrays) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        graph = self._reading.as_read({name: x.shape[2:] for name, x in inputs.items()})
        results = {
            layer: self._of_one_sequence(graph.layer_results[layer])
            for layer in self._reading.program.layers()
            if layer in graph.layer_results
        }
        frames = {layer: y.ids[y.ids != OTHER_SEQUENCE] for layer, y in results.items()}
        frames = {layer: ids for layer, ids in frames.items() if (ids >= 0).any()}
        interpreter = GraphInterpreter(graph, frames.values())
        as_read: dict[str, list[np.ndarray]] = {layer: [] for layer in frames}
        for call in range(next(iter(inputs.values())).shape[1]):
            interpreter.call(
                {name: self._as_frames(name, x[:, call]) for name, x in inputs.items()}
            )
            for layer, ids in frames.items():
                as_read[layer].append(interpreter.values(ids))
        for layer, calls in as_read.items():
            (true,) = self._run(inputs, {INSPECTED: FrameOrder.of(results[layer])}, layer)
            yield layer, np.stack(calls, axis=1), true

    def _of_one_sequence(self, y: Tensor) -> Tensor:
        """A session of a program that has its batch first gives each sequence apart."""
        is_batched = self._reading.program.is_batch_first and y.ndim and not y.has_time_along(0)
        return replace(y, ids=y.ids[:1]) if is_batched else y

    def _as_frames(self, name: str, sequences: np.ndarray) -> np.ndarray:
        shape = self._reading.layouts[name].frames_and_width(sequences.shape[1:])
        return sequences.reshape(len(sequences), *shape)

    def _run(
        self, inputs: Arrays, orders: dict[str, FrameOrder], layer: str | None
    ) -> list[np.ndarray]:
        streams, calls = next(iter(inputs.values())).shape[:2]
        at_once = self._reading.program.most_streams
        results: dict[str, list[np.ndarray]] = {name: [] for name in orders}
        with self._session(layer) as session:
            for first in range(0, streams, at_once):
                chosen = {name: x[first : first + at_once] for name, x in inputs.items()}
                for made in self._streams(session, chosen):
                    for name, order in orders.items():
                        results[name] += [order.frames_in(call[name]) for call in made]
        return [np.reshape(frames, (streams, calls, -1)) for frames in results.values()]

    def _streams(self, session: Session, inputs: Arrays) -> list[list[Arrays]]:
        """For each stream, the outputs of each of its calls."""
        reading = self._reading
        count, calls = next(iter(inputs.values())).shape[:2]
        states = [dict(reading.first_states) for _ in range(count)]
        made: list[list[Arrays]] = [[] for _ in range(count)]
        session.reset()
        for call in range(calls):
            data = [self._arranged(inputs, stream, call) for stream in range(count)]
            given = [each | kept | reading.fixed for each, kept in zip(data, states, strict=True)]
            for stream, outputs in enumerate(_run_together(session, given)):
                made[stream].append(outputs)
                for name, pair in reading.latest.pairs.items():
                    states[stream][name] = pair.taken(outputs).astype(states[stream][name].dtype)
        return made

    def _arranged(self, inputs: Arrays, stream: int, call: int) -> Arrays:
        arrays = {}
        for name, layout in self._reading.layouts.items():
            (frames,) = self._as_frames(name, inputs[name][stream, call][None])
            arrays[name] = np.ascontiguousarray(layout.arranged(frames), layout.declared.dtype)
        return arrays


def _run_together(session: Session, inputs: list[Arrays]) -> list[Arrays]:
    if len(inputs) == 1:
        return [session.run(inputs[0])]
    outputs = session.run(
        {name: np.concatenate([each[name] for each in inputs]) for name in inputs[0]}
    )
    return [{name: y[n : n + 1] for name, y in outputs.items()} for n in range(len(inputs))]
