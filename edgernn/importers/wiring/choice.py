"""Choose how to read a program: which inputs get the data, and then how that is laid out."""

from collections.abc import Iterator
from itertools import combinations, islice

from edgernn.errors import InputError
from edgernn.importers.source import DataShapes, Source
from edgernn.importers.tensors.operation import Delayed
from edgernn.importers.wiring.axes import AxisChooser, Failure
from edgernn.importers.wiring.data_inputs import settled_reading
from edgernn.importers.wiring.layouts import AXIS_NAMES
from edgernn.importers.wiring.options import check_names, fixed_values
from edgernn.importers.wiring.program import Program, Wiring
from edgernn.importers.wiring.reading import Reading
from edgernn.importers.wiring.runtime import ProgramRuntime
from edgernn.importers.wiring.states import cells_in
from edgernn.messages import note

MOST_CHOICES = 64  # of the inputs that get the data


def source_for(program: Program, wiring: Wiring) -> Source:
    return source_of(best_reading(program, wiring))


def best_reading(program: Program, wiring: Wiring) -> Reading:
    check_names(program, wiring)
    blank = Reading(
        program, {}, fixed_values(program, wiring), dict(wiring.states), wiring.feedback
    )
    choices = list(_data_choices(program, wiring))
    failures: list[Failure] = []

    def readings(choices: list[tuple[list[str], DataShapes | None]]) -> list[Reading]:
        choosers = [AxisChooser(blank, names, data) for names, data in choices]
        found = [reading for chooser in choosers if (reading := chooser.best())]
        failures.extend(failure for chooser in choosers for failure in chooser.failures)
        return found

    found = readings(choices)
    if not found and not failures:
        # No layout fits. With the file's own shapes, reading the data will say how.
        found = readings([(choices[0][0], None)])
    if not found:
        raise max(failures, key=lambda failure: failure[0])[1]
    return settled_reading(found)


def _data_choices(
    program: Program, wiring: Wiring
) -> Iterator[tuple[list[str], DataShapes | None]]:
    """As many inputs as the data has arrays. The others have to be state."""
    free = [
        name
        for name, declared in program.inputs.items()
        if name not in wiring.fixed and name not in wiring.states and not declared.only_starts_cells
    ]
    if not free:
        raise InputError("No input of the model is left to take the data.")
    fed_back = {wiring.feedback}.intersection(free)
    for count in range(len(free), 0, -1):
        fitting = []
        for names in map(list, islice(combinations(free, count), MOST_CHOICES)):
            if fed_back < set(names) and (
                data := wiring.data_for([n for n in names if n not in fed_back])
            ):
                fitting.append((names, data))
        if fitting:
            yield from fitting
            return
    yield free, None


def source_of(reading: Reading) -> Source:
    """It also tells the user how the inputs were read."""
    _tell_wiring(reading)
    program, graph = reading.program, reading.latest.graph
    delays = [operation for operation in graph.operations if isinstance(operation, Delayed)]
    return Source(
        {name: layout.shape for name, layout in reading.layouts.items()},
        lambda shapes: reading.wired(shapes).graph,
        stateful=graph.is_stateful,
        zero_inputs=tuple(
            name for name in reading.first_states if name not in reading.latest.pairs
        ),
        runtime=ProgramRuntime(reading, program.session, program.tolerance)
        if program.runtime
        else None,
        may_start_afresh=not reading.is_step and all(delay.may_be_reset for delay in delays),
        clips_cells=any(operation.cell.clip for operation in cells_in(graph)),
    )


def _tell_wiring(reading: Reading) -> None:
    pairs = reading.latest.pairs
    for name in reading.first_states:
        kind = "a first state"
        if name in pairs:
            kind = f"state, and {' and '.join(map(repr, pairs[name].outputs))} its next value"
        note(f"The input {name!r} is {kind}. The export keeps it inside, and it is 0 at a reset.")
    for name, layout in reading.layouts.items():
        if len(layout.axes) > 2 and "T" in layout.axes and not layout.axes.startswith("BT"):
            axes = ", ".join(AXIS_NAMES[axis] for axis in layout.axes)
            note(f"The input {name!r} is ({axes}). Give edgernn (sequences, steps, features).")
