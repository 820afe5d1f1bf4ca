"""Choose how to read a program: which inputs get the data, and then how that is laid out."""

from collections import Counter
from functools import partial
from itertools import combinations, islice

from edgernn.errors import InputError
from edgernn.importers.source import DataShapes, Source
from edgernn.importers.tensors.operation import Delayed
from edgernn.importers.wiring.axes import AxisChooser
from edgernn.importers.wiring.data_inputs import settled_reading
from edgernn.importers.wiring.layouts import AXIS_NAMES
from edgernn.importers.wiring.names import names_data, names_state
from edgernn.importers.wiring.options import check_names, fixed_values
from edgernn.importers.wiring.program import Program, Wiring
from edgernn.importers.wiring.reading import Reading
from edgernn.importers.wiring.runtime import ProgramRuntime
from edgernn.importers.wiring.states import cells_in
from edgernn.messages import note

MOST_CHOICES = 4096  # of the inputs that get the data, that are held against its shapes
MOST_READINGS = 5  # of those that fit. Each reads the whole model


def source_for(program: Program, wiring: Wiring) -> Source:
    return source_of(best_reading(program, wiring))


def best_reading(program: Program, wiring: Wiring) -> Reading:
    check_names(program, wiring)
    fixed = fixed_values(program, wiring)
    blank = Reading(program, {}, fixed, dict(wiring.states), wiring.feedback)
    chooser_for = partial(AxisChooser, blank, first_axis=wiring.first_axis)
    choosers = [chooser_for(names, data) for names, data in _data_choices(program, wiring)]
    found = _likeliest_readings([chooser for chooser in choosers if chooser.fits])
    if not found and not any(chooser.failures for chooser in choosers):
        # No layout fits. With the file's shapes alone, reading the data will say how it differs.
        choosers = [AxisChooser(blank, choosers[0].names, None)]
        found = _likeliest_readings(choosers)
    if not found:
        failures = [failure for chooser in choosers for failure in chooser.failures]
        raise max(failures, key=lambda failure: failure.rank).refusal
    return settled_reading(found)


def _data_choices(program: Program, wiring: Wiring) -> list[tuple[list[str], DataShapes | None]]:
    """Each way to give the data's arrays to inputs. The other inputs have to be state."""
    free = [
        name
        for name, declared in program.inputs.items()
        if name not in wiring.fixed and name not in wiring.states and not declared.only_starts_cells
    ]
    if not free:
        raise InputError("No input of the model is left to take the data.")
    data, candidates = wiring.data, [name for name in free if name != wiring.feedback]
    if named := [name for name in candidates if name in data.names]:
        return [(_in_order(free, [*named, wiring.feedback]), data.shapes_for(named))]
    for count in (min(data.count, len(candidates)), 1):  # a list may be one input's sequences
        groups = map(list, islice(combinations(candidates, count), MOST_CHOICES))
        shaped = [(group, data.shapes_for(group)) for group in groups if group]
        if any(shapes for _, shapes in shaped):
            return [
                (_in_order(free, [*group, wiring.feedback]), shapes) for group, shapes in shaped
            ]
    return [(free, None)]


def _in_order(inputs: list[str], chosen: list[str | None]) -> list[str]:
    return [name for name in inputs if name in chosen]


def _likeliest_readings(choosers: list[AxisChooser]) -> list[Reading]:
    """A deep model may have a hundred states of the data's shape, so not each can be tried.

    Names rank them, and then the first reading does: more outputs depend on data than on any state.
    """
    reach = Counter[str]()

    def likelihood(chooser: AxisChooser) -> tuple[int, int]:
        by_names = sum(names_data(name) - names_state(name) for name in chooser.names)
        return by_names, sum(reach[name] for name in chooser.names)

    found: dict[AxisChooser, Reading] = {}
    waiting = list(choosers)
    for _ in range(min(len(choosers), MOST_READINGS)):
        chooser = max(waiting, key=likelihood)
        waiting.remove(chooser)
        if reading := chooser.best():
            found[chooser], reach = reading, reach or reading.latest.pairing.reach
    return [found[chooser] for chooser in choosers if chooser in found]


def source_of(reading: Reading) -> Source:
    """It also tells the user how the inputs were read."""
    _tell_wiring(reading)
    program, graph = reading.program, reading.latest.graph
    delays = [operation for operation in graph.operations if isinstance(operation, Delayed)]
    return Source(
        {name: layout.shape for name, layout in reading.layouts.items()},
        lambda shapes: reading.wired(shapes).graph,
        reading.as_read,
        stateful=graph.is_stateful,
        zero_inputs=tuple(
            name for name in reading.first_states if name not in reading.latest.pairs
        ),
        runtime=ProgramRuntime(reading, program.session, program.tolerance)
        if program.runtime
        else None,
        may_start_afresh=not reading.is_step and all(delay.may_be_reset for delay in delays),
        clips_cells=any(operation.cell.clip for operation in cells_in(graph)),
        frame_shapes={name: layout.frame_shape for name, layout in reading.layouts.items()},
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
