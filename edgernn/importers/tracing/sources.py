"""Choose how to read a program. Of the readings that fit the data, that in fewest stages wins."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, islice, product

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, build_graph
from edgernn.importers.source import Source
from edgernn.importers.tracing.data_inputs import settled_reading
from edgernn.importers.tracing.layouts import AXES, Layout, sequence_layouts, step_layout
from edgernn.importers.tracing.program import DataShapes, Program, Wiring
from edgernn.importers.tracing.reading import Reading
from edgernn.importers.tracing.runtime import TracedRuntime
from edgernn.messages import note

MOST_TRIALS = 81  # of layouts
MOST_CHOICES = 64  # of the inputs that get the data


def traced_source(program: Program, wiring: Wiring) -> Source:
    return source_of(best_reading(program, wiring))


def best_reading(program: Program, wiring: Wiring) -> Reading:
    return _Search(program, wiring).best()


def source_of(reading: Reading) -> Source:
    """It also tells the user how the inputs were read."""
    trace = reading.latest
    tape, pairs = trace.tape, trace.pairs
    for name in reading.first_states:
        outputs = " and ".join(map(repr, pairs[name].outputs)) if name in pairs else ""
        kind = f"state, and {outputs} its next value" if outputs else "a first state"
        note(f"The input {name!r} is {kind}. The export keeps it inside, and it is 0 at a reset.")
    for name, layout in reading.layouts.items():
        if len(layout.axes) > 2 and "T" in layout.axes and not layout.axes.startswith("BT"):
            axes = ", ".join(AXES[axis] for axis in layout.axes)
            note(f"The input {name!r} is ({axes}). Give edgernn (sequences, steps, features).")
    program = reading.program
    runtime = TracedRuntime(reading, program.session, program.tolerance)
    return Source(
        {name: layout.shape for name, layout in reading.layouts.items()},
        reading.lower,
        stateful=bool(trace.carry.states.size),
        zero_inputs=tuple(name for name in reading.first_states if name not in pairs),
        runtime=runtime if program.runtime else None,
        is_traced=True,
        latest_counts=lambda: reading.latest.tape.counts,
        may_start_afresh=not reading.is_step and len(tape.variables) == tape.fused_variables,
    )


class _Search:
    def __init__(self, program: Program, wiring: Wiring) -> None:
        self._program, self._wiring = program, wiring
        _check_names(program, wiring)
        self._fixed = _fixed_values(program, wiring)
        self._failures: list[tuple[tuple[float, ...], InputError]] = []

    def best(self) -> Reading:
        choices = list(self._data_choices())
        found = [reading for names, data in choices if (reading := self._for_data(names, data))]
        if not found and any(data for _, data in choices) and not self._failures:
            # No layout fits. With the file's own shapes, reading the data will say how.
            found = [reading for reading in [self._for_data(choices[0][0], None)] if reading]
        if not found:
            raise max(self._failures, key=lambda failure: failure[0])[1]
        return settled_reading(found)

    def _data_choices(self) -> Iterator[tuple[list[str], DataShapes | None]]:
        """As many inputs as the data has arrays. The others have to be state."""
        wiring = self._wiring
        free = [
            name
            for name, given in self._program.inputs.items()
            if name not in {*wiring.fixed, *wiring.states} and not given.only_starts_cells
        ]
        if not free:
            raise InputError("No input of the model is left to take the data.")
        fed_back = [name for name in free if name == wiring.feedback]
        for count in range(len(free), 0, -1):
            sets = map(list, islice(combinations(free, count), MOST_CHOICES))
            fitting = [
                (names, data)
                for names in sets
                if set(fed_back) < set(names)
                if (data := wiring.data_for([name for name in names if name not in fed_back]))
            ]
            if fitting:
                yield from fitting
                return
        yield free, None

    def _for_data(self, names: list[str], data: DataShapes | None) -> Reading | None:
        program, shapes = self._program, data or {}
        every = [
            sequence_layouts(program.inputs[n], shapes.get(n), program.is_batch_first)
            for n in names
        ]
        for name in (name for name, own in zip(names, every, strict=True) if not own and not data):
            raise InputError(
                f"The input {name!r} has the shape {program.inputs[name].shape}, but edgernn "
                "runs only sequences of features, token ids and vectors."
            )
        choices = (
            [x for x in own if x.settled(shapes.get(n))]
            for n, own in zip(names, every, strict=True)
        )
        fitting = list(islice(product(*choices), MOST_TRIALS))
        readings = [self._reading(names, own) for own in fitting]
        for reading in readings:
            reading.has_streams = any(len(own) > 1 < own[0] for own in shapes.values())
        if best := self._fewest_stages(readings, shapes):
            return best
        as_step = [step_layout(program.inputs[name], shapes.get(name)) for name in names]
        fits = all(own.settled(shapes.get(name)) for name, own in zip(names, as_step, strict=True))
        if fits and (best := self._fewest_stages([self._reading(names, as_step, True)], shapes)):
            return best
        # Data with its axes the wrong way round is better refused than stored whole and turned.
        unfit = [
            own
            for own in islice(product(*every), MOST_TRIALS)
            if data and all("T" in one.axes for one in own)
        ]
        failures = list(self._failures)
        if readings and (
            best := self._fewest_stages(
                [self._reading(names, own) for own in unfit if own not in fitting], {}
            )
        ):
            return best
        self._failures = failures
        for reading in readings:
            reading.may_shuffle = True
        return self._fewest_stages([r for r in readings if hasattr(r, "latest")], shapes)

    def _reading(
        self, names: list[str], layouts: Sequence[Layout], is_step: bool = False
    ) -> Reading:
        own = dict(zip(names, layouts, strict=True))
        return Reading(self._program, own, self._fixed, dict(self._wiring.states), is_step)

    def _fewest_stages(self, readings: list[Reading], data: DataShapes) -> Reading | None:
        scores = {}
        for reading in readings:
            try:
                stages = _stage_count(reading, data)
            except InputError as error:
                is_traced = hasattr(reading, "latest")
                is_stateful = is_traced and reading.latest.carry.states.size > 0
                rank = (reading.progress, is_traced, is_stateful if reading.is_step else 0.5)
                self._failures.append((rank, error))
                continue
            if stages is None:
                continue
            scores[reading] = (any(own.is_hollow for own in reading.layouts.values()), stages)
            if scores[reading] == (False, 1):
                break
        return min(scores, key=scores.__getitem__, default=None)


def _stage_count(reading: Reading, data: DataShapes) -> int | None:
    """None for a reading as a step model, of one that has no state."""
    shapes = {name: own.settled(data.get(name)) or () for name, own in reading.layouts.items()}
    trace = reading.trace([(1, *shape)[-2:] for shape in shapes.values()])  # type: ignore[misc]
    if reading.is_step and not trace.carry.states.size:
        return None

    def lower(build: GraphBuilder) -> dict[str, Tensor]:
        inputs = [build.input(name, shape, declared=False) for name, shape in shapes.items()]
        return reading.lower(build, inputs)

    graph = build_graph(lower, stateful=bool(trace.carry.states.size))
    reading.streams = graph.streams
    return len(graph.stages)


def _check_names(program: Program, wiring: Wiring) -> None:
    for option, names, side, known in (
        ("--set", wiring.fixed, "inputs", program.inputs),
        ("--state", wiring.states, "inputs", program.inputs),
        ("--state", wiring.states.values(), "outputs", program.outputs),
    ):
        for name in (name for name in names if name not in known):
            raise InputError(f"{option} names {name!r}, but the model's {side} are {list(known)}.")
    for name in wiring.fixed.keys() & wiring.states.keys():
        raise InputError(f"The input {name!r} cannot be both fixed and state.")
    for name, given in program.inputs.items():
        if not given.shape and name not in {*wiring.fixed, *wiring.states}:
            raise InputError(
                f"The input {name!r} is a single number. Fix it with --set {name}=VALUE."
            )


def _fixed_values(program: Program, wiring: Wiring) -> Arrays:
    values = {}
    for name, value in wiring.fixed.items():
        given = program.inputs[name]
        shape = [size or 1 for size in given.shape]
        with suppress(ValueError, TypeError), np.errstate(all="ignore"):
            numbers = np.asarray(value.split(",") if isinstance(value, str) else value, float)
            typed = numbers.astype(given.dtype)
            if (
                np.allclose(typed, numbers, rtol=1e-3 * (given.dtype.kind == "f"), atol=0)
                and np.isfinite(numbers).all()
            ):
                values[name] = (
                    np.full(shape, typed.item()).astype(given.dtype)
                    if typed.size == 1
                    else typed.reshape(shape)
                )
        if name not in values:
            raise InputError(
                f"--set {name}={value} does not fit the input, which takes {given.dtype} of the "
                f"shape {tuple(shape)}. Give one number, or all of them with commas between."
            )
    return values
