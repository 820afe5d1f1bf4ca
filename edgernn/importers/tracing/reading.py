"""One way to read a program: which inputs get data, how that is laid out, and which are state."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering import windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported, blaming
from edgernn.importers.lowering.elements import Elements, long_axes, slices_along
from edgernn.importers.lowering.ids import MIXES_SEQUENCES, OTHER_SEQUENCE, ZERO, Operand, Traced
from edgernn.importers.lowering.steps import StepElements
from edgernn.importers.tracing import idioms
from edgernn.importers.tracing.cells import fuse_cells, roll_up
from edgernn.importers.tracing.entries import Recur
from edgernn.importers.tracing.layouts import Layout
from edgernn.importers.tracing.operations import real_ids
from edgernn.importers.tracing.pairing import Pairing, Rival, find_pairing
from edgernn.importers.tracing.player import Player
from edgernn.importers.tracing.program import Program
from edgernn.importers.tracing.states import Carry, Pair, only_starts_cells
from edgernn.importers.tracing.tape import Tape

NO_DATA = (
    "The input {0!r} gets no data, and no output has its shape {1}, so it is not state. Give the "
    "calibration an array for it, fix it with --set {0}=VALUE, or pair it with --state {0}=OUTPUT."
)
JOINS_IN_TIME = (
    "is an output that joins, repeats or regroups steps along time, which edgernn would give in "
    "another shape. Return each sequence as it is, and join them in your firmware"
)


@dataclass(frozen=True)
class Trace:
    tape: Tape
    data: Arrays  # the ids of each input that gets data, as (frames, width)
    pairing: Pairing
    carry: Carry
    cell_states: set[str]  # inputs that are surely state, since a cell starts from them and ends so
    shows_states: bool  # as Program has it, but never for a cell that was spelt out

    @property
    def pairs(self) -> dict[str, Pair]:
        return self.pairing.pairs

    @property
    def rivals(self) -> list[Rival]:
        """But for those that would hand a cell another state than the one that it ended in."""
        return [
            rival
            for rival in self.pairing.rivals
            if not rival.is_weak or self.cell_states.isdisjoint(rival.outputs)
        ]

    @property
    def unconfirmed(self) -> list[str]:
        return [name for name in self.pairing.unconfirmed if name not in self.cell_states]

    @property
    def handed_back(self) -> set[str]:
        return {name for pair in self.pairs.values() for name in pair.outputs}


@dataclass(eq=False)
class Reading:
    program: Program
    layouts: dict[str, Layout]  # of the inputs that get data
    fixed: Arrays
    named_pairs: dict[str, str]
    is_step: bool = False
    may_shuffle: bool = False
    has_streams: bool = False  # each sequence of the data has several frames
    progress: int = 0  # operations that the latest trace came to, also if it failed
    streams: bool = False  # as the search for a reading lowered it
    latest: Trace = field(init=False)
    # For each output of the latest lowering: where in the flattened tensor each frame lies.
    places: Arrays = field(default_factory=dict)

    @cached_property
    def first_states(self) -> Arrays:
        """Of the inputs that get neither data nor a fixed value."""
        return {
            name: np.zeros([size or 1 for size in given.shape], given.dtype)
            for name, given in self.program.inputs.items()
            if name not in self.layouts and name not in self.fixed
        }

    def trace(self, shapes: list[tuple[int, int]]) -> Trace:
        """`shapes` are those of the data, as (frames, width)."""
        if hasattr(self, "latest") and shapes == [ids.shape for ids in self.latest.data.values()]:
            return self.latest
        tape = Tape()
        try:
            with blaming(tape), np.errstate(all="ignore"):
                self.latest = self._trace(tape, shapes)
        finally:
            self.progress = tape.operations
        return self.latest

    def _trace(self, tape: Tape, shapes: list[tuple[int, int]]) -> Trace:
        data = dict(zip(self.layouts, map(tape.input, shapes), strict=True))
        states = {name: tape.input(zeros.shape) for name, zeros in self.first_states.items()}
        inputs: dict[str, Operand] = {name: Traced(ids) for name, ids in states.items()}
        for name, layout in self.layouts.items():
            numbers = "whole" if layout.given.is_integer else "real"
            inputs[name] = Traced(layout.arranged(data[name]), numbers)  # type: ignore[arg-type]
        for name, value in self.program.trace(tape, inputs | self.fixed).items():
            tape.layer = name
            tape.outputs[name] = real_ids(value)
        pairing = find_pairing(tape, self.program, data, states, self.named_pairs)
        pairs, written = pairing.pairs, len(tape.entries)
        for name in states.keys() - pairs.keys():
            _start_at_zero(tape, name, states[name], Carry(tape, states, pairs))
        tape.settle()
        for idiom in idioms.BEFORE_CELLS:
            idioms.rewrite(tape, idiom)
        lengths = fuse_cells(tape, Carry(tape, states, pairs))
        if not self.is_step:
            roll_up(tape, lengths)
            idioms.rewrite(tape, idioms.attention)
        shows_states = self.program.shows_states and not (self.is_step or lengths)
        carry = Carry(tape, states, pairs)
        cell_states = _cell_states(tape, states, carry, written)
        return Trace(tape, data, pairing, carry, cell_states, shows_states)

    def lower(
        self, build: GraphBuilder, inputs: list[Tensor], layer: str | None = None
    ) -> dict[str, Tensor]:
        is_vector = inputs[0].last
        if self.is_step:
            inputs = [windows.repeat(build, x, 1) if x.last else x for x in inputs]
            inputs = build.align(inputs)
        trace = self.trace([(1 if x.last else x.length.of(build.length), x.width) for x in inputs])
        tape, carry, elements = trace.tape, trace.carry, Elements(build, self.may_shuffle)
        if self.is_step:
            elements = StepElements(build, inputs[0], len(carry.states))
        player = Player(tape, carry, elements)
        if isinstance(elements, StepElements):
            player.bind(carry.states, elements.states)
        for ids, x in zip(trace.data.values(), inputs, strict=True):
            player.bind(ids, elements.ids_of(x))

        wanted = {layer: tape.layers[layer]} if layer else self._results(trace)
        played = player.ids(*wanted.values())
        self.places, outputs = {}, {}
        for name, ids in zip(wanted, played, strict=True):
            build.layer = name
            outputs[name] = self._output(elements, name, ids)
        if isinstance(elements, StepElements):
            elements.close(lambda places: player.ids(carry.following[places])[0])
            return {name: y.final() if is_vector else y for name, y in outputs.items()}
        return outputs

    def _results(self, trace: Trace) -> Arrays:
        """The outputs that are of use other than as the next state."""
        outputs, handed_back = trace.tape.outputs, trace.handed_back
        if trace.shows_states:
            cells = [entry for entry in trace.tape.entries if isinstance(entry, Recur)]
            ends = [end for cell in cells for end in enumerate(cell.ids[cell.steps :])]
            handed_back = {  # only a bundle of h and c goes
                name
                for name in handed_back
                if len({state for state, ids in ends if np.isin(ids[0], outputs[name]).any()}) > 1
            }
        return {name: ids for name, ids in outputs.items() if name not in handed_back} or outputs

    def _output(self, elements: Elements, name: str, ids: np.ndarray) -> Tensor:
        if not (ids >= 0).any():
            is_mixed = (ids == OTHER_SEQUENCE).any()
            raise Unsupported(
                MIXES_SEQUENCES if is_mixed else "is an output that does not depend on the input"
            )
        places = self._frame_places(elements, ids)
        if not self.is_step and not _follows_an_axis(ids, places):
            raise Unsupported(JOINS_IN_TIME)
        self.places[name] = places
        is_batched = all("B" in layout.axes for layout in self.layouts.values())
        is_vector = len(places) == 1 and ids.ndim <= 1 + is_batched
        sequence = False if is_vector else None
        if self._answers_every_frame(self.latest, name) or (
            self.program.is_batch_first and not is_vector
        ):
            sequence = True
        return elements.tensor(ids.ravel()[places], sequence, is_output=True)

    def _frame_places(self, elements: Elements, ids: np.ndarray) -> np.ndarray:
        if self.is_step or self.program.is_batch_first:
            is_sequence = not self.is_step and ids.ndim > 2
            return np.arange(ids.size).reshape(ids.shape[1] if is_sequence else 1, -1)
        axes = next(iter(self.layouts.values())).axes
        if elements.is_turned and "T" in axes and len(axes) == ids.ndim == 3 and long_axes(ids) > 1:
            return slices_along(ids, axes.index("T"))  # the frames no longer show which is time
        places = elements.frame_places(ids)
        if long_axes(ids) == 1 and not _is_flat_sequence(elements, ids, places):
            return np.sort(places, axis=None)[None]
        return places

    def _answers_every_frame(self, trace: Trace, output: str) -> bool:
        """Whether this is a step model, whose outputs have an axis of steps as its data does."""
        is_one_frame = all(len(ids) == 1 for ids in trace.data.values())
        has_steps = any(len(layout.shape) == 2 for layout in self.layouts.values())
        results = trace.tape.outputs.keys() - trace.handed_back
        is_final_state = bool(results) and output not in results  # shown beside the results
        is_wanted = not trace.shows_states or (self.has_streams and not is_final_state)
        return bool(trace.pairs) and is_one_frame and has_steps and is_wanted


def _cell_states(tape: Tape, states: Arrays, carry: Carry, written: int) -> set[str]:
    """The first `written` entries are the model's own, and later cells were found among those.

    A plain RNN that was found proves nothing, since any dense layer of two inputs looks like one.
    """
    starts = [
        ids.ravel()
        for place, entry in enumerate(tape.entries)
        if isinstance(entry, Recur) and (place < written or entry.cell.kind != "rnn")
        if carry.is_own_state(entry)
        for ids in entry.inputs[1:]
    ]
    in_cells = np.concatenate([np.zeros(0, int), *starts])
    return {name for name, ids in states.items() if np.isin(ids, in_cells).all()}


def _is_flat_sequence(elements: Elements, ids: np.ndarray, places: np.ndarray) -> bool:
    """Whether a vector is evenly spaced frames end to end, and not just a first and a last."""
    gaps = set(np.diff(elements.frame_numbers(ids).flat[places].max(axis=1)).tolist())
    is_even = gaps <= {1, -1} or (len(gaps) == 1 and len(places) > 2)
    return is_even and bool((np.diff(places.ravel()) > 0).all())


def _follows_an_axis(ids: np.ndarray, places: np.ndarray) -> bool:
    """Whether an output's frames are its slices along one axis, so that it keeps its shape."""
    if len(places) == 1 or long_axes(ids) < 2:
        return True
    return any(
        not np.ptp(indices, axis=1).any() and len(np.unique(indices)) == len(places)
        for indices in np.unravel_index(places, ids.shape)
    )


def _start_at_zero(tape: Tape, name: str, ids: np.ndarray, carry: Carry) -> None:
    """For an input that gets no data, and is not handed back."""
    if not only_starts_cells(tape, ids):
        raise InputError(NO_DATA.format(name, ids.shape))
    for cell in (entry for entry in tape.entries if isinstance(entry, Recur)):
        starts = np.array(cell.inputs[1:])
        if np.isin(starts, ids).any() and np.isin(starts, carry.states).any():
            raise InputError(f"Layer {cell.layer!r} carries only one of its h and c. Carry both.")
    tape.replace(ids, np.array(ZERO))
