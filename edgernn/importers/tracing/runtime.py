"""Call a program in its own runtime as its user would, handing its state back."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.ids import OTHER_SEQUENCE
from edgernn.importers.tracing.program import INSPECTED, Session
from edgernn.importers.tracing.reading import Reading


class TracedRuntime:
    """It gives the outputs of the latest lowering, in the order of that graph's elements."""

    def __init__(
        self,
        reading: Reading,
        session: Callable[[str | None], AbstractContextManager[Session]],
        tolerance: float,
    ) -> None:
        self._reading, self._session = reading, session
        self.name, self.tolerance = reading.program.runtime, tolerance

    def layers(self) -> list[str]:
        traced = self._reading.latest.tape.layers
        return [layer for layer in self._reading.program.layers() if layer in traced]

    def outputs(self, inputs: Arrays, layer: str | None = None) -> list[np.ndarray]:
        reading, results = self._reading, []
        streams, calls = next(iter(inputs.values())).shape[:2]
        with self._session(layer) as session:
            for stream in range(streams):
                session.reset()
                states = dict(reading.first_states)
                for call in range(calls):
                    given = {
                        name: self._tensor(name, x[stream, call]) for name, x in inputs.items()
                    }
                    made = session.run(given | states | reading.fixed)
                    for name, pair in reading.latest.pairs.items():
                        states[name] = pair.taken(made).astype(states[name].dtype)
                    places = reading.places.items()
                    results.append(
                        [made[INSPECTED if layer else n].ravel()[at] for n, at in places]
                    )
        return [np.reshape(output, (streams, calls, -1)) for output in zip(*results, strict=True)]

    def _tensor(self, name: str, frames: np.ndarray) -> np.ndarray:
        layout = self._reading.layouts[name]
        ids = layout.arranged(np.arange(frames.size).reshape(-1, frames.shape[-1]))
        return np.where(ids == OTHER_SEQUENCE, 0, frames.ravel()[ids]).astype(layout.given.dtype)
