"""How a model's inputs and outputs lie in memory, for the C and for its callers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgernn.graph.alarm import Alarm
from edgernn.graph.model import Encoding, IntegerModel
from edgernn.graph.structure import Graph, Node, Port

LONGEST_LABEL_MACRO = 40  # characters of a label


@dataclass(frozen=True)
class Slot:
    """A port's place in a row, which is what one step takes or gives."""

    port: Port
    offset: int
    size: int
    macro: str  # its name as part of an identifier


@dataclass(frozen=True)
class Conversion:
    """The constants with which NAME_quantize or NAME_dequantize converts a slot."""

    slot: Slot
    encoding: Encoding

    @property
    def offsets(self) -> np.ndarray:
        return self.encoding.offset[: self.slot.port.width]

    @property
    def halves_per_unit(self) -> np.ndarray:
        return np.float32(2) / self.encoding.scale[: self.slot.port.width]

    @property
    def is_identity(self) -> bool:
        """As for counts and token ids."""
        return bool((self.encoding.scale == 1).all() and not self.encoding.offset.any())

    @property
    def whole_mask_value(self) -> int | None:
        """The mask value, if a whole reading can equal it."""
        value = self.slot.port.mask_value
        return int(value) if value is not None and abs(value) < 2**31 and value % 1 == 0 else None

    @property
    def is_uniform(self) -> bool:
        return not (np.ptp(self.encoding.scale) or np.ptp(self.encoding.offset))


@dataclass(frozen=True)
class Usage:
    """How firmware must drive a model to get what it was trained to give."""

    window: int = 0  # frames from one reset to the next, or 0 if there is no such length
    runs_on: bool = False  # it needs no reset but the first
    streams: int = 1  # that its framework ran side by side, each with a state of its own
    estimates: Sequence[str] = field(default=(), kw_only=True)  # the columns that it gives
    columns: Sequence[str] = ()  # of a frame, where a table named them
    rate: float | None = None  # frames a second in the training data, where that is known
    ranges: Sequence[str] = ()  # of each element of a frame in the training data: "-2 to 1.5"
    # The largest size in each of those ranges, or None for whole numbers, whose unit may be any.
    peaks: Sequence[float | None] = ()


@dataclass(frozen=True)
class MicroNeeds:
    """What the .tflite asks of TFLite Micro."""

    arena_bytes: int
    operators: Sequence[str]


def input_slots(graph: Graph[Node]) -> list[Slot]:
    return _slots(graph.inputs, graph.frames_per_step)


def output_slots(graph: Graph[Node]) -> list[Slot]:
    return _slots(graph.outputs, 1)


def argmax_functions(graph: Graph[Node], name: str) -> dict[Slot, str]:
    """The C function that gives the index, for each output that ends in an argmax."""
    slots = output_slots(graph)
    return {
        slot: f"{name}_argmax" if len(slots) == 1 else f"{name}_{slot.macro.lower()}_argmax"
        for slot in slots
        if slot.port.argmax
    }


def takes_counts(model: IntegerModel) -> bool:
    """Whether a row is just the readings. A masked row has an element more for each frame."""
    if isinstance(alarm := model.row_spotter, Alarm) and alarm.spectra:
        return bool(np.all(alarm.row_halves_per_unit == 2) and np.all(alarm.row_offsets == 0))
    return all(
        Conversion(slot, model.encodings[slot.port.name]).is_identity
        and slot.port.mask_value is None
        for slot in input_slots(model.graph)
    )


def row_size(slots: list[Slot]) -> int:
    return sum(slot.size for slot in slots)


def row_count(slots: list[Slot], input_length: int) -> int:
    """Rows for a whole sequence. A port with fewer frames leaves its place in later rows unused."""
    return max(slot.port.frames(input_length) for slot in slots)


def macro_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Users' names as parts of identifiers, or all as numbers if those would not be distinct."""
    macros = [re.sub("[^A-Z0-9]+", "_", name.upper()).strip("_") for name in names]
    if len({*macros, *taken}) < len(macros) + len(taken) or not all(macros):
        return [str(index) for index in range(len(names))]
    return macros


def label_macros(labels: Sequence[str]) -> list[list[str]]:
    """Each label as parts of identifiers: as it is spelt, and in capitals as a column is.

    Accents are dropped. A label with no Latin letter or digit is named by its index, and one whose
    name is taken has its index added. Labels that need no change have the first choice.
    """
    spellings = [_identifier_part(label) for label in labels]
    taken = {"COUNT"}
    macros: list[list[str]] = [[] for _ in labels]
    for index in sorted(range(len(labels)), key=lambda n: spellings[n] != labels[n]):
        macro = spellings[index] or str(index)
        while macro in taken:
            macro += f"_{index}"
        taken.add(macro)
        macros[index].append(macro)
    capitals = Counter(names[0].upper() for names in macros)
    for names in macros:
        if (capital := names[0].upper()) not in taken and capitals[capital] == 1:
            names.append(capital)
    return macros


def _identifier_part(text: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    return re.sub("[^A-Za-z0-9]+", "_", letters).strip("_")[:LONGEST_LABEL_MACRO]


def _slots(ports: tuple[Port, ...], frames: int) -> list[Slot]:
    macros = macro_names([port.name for port in ports])
    slots, offset = [], 0
    for port, macro in zip(ports, macros, strict=True):
        slots.append(Slot(port, offset, frames * port.buffer_width, macro))
        offset += slots[-1].size
    return slots


def named_states(
    struct: np.ndarray, graph: Graph[Node], offsets: dict[str, int], ring_widths: dict[str, int]
) -> dict[str, np.ndarray]:
    """The elements of NAME_state as the reference has them, with each history's oldest first."""
    states = {}
    for name, size in (item for stage in graph.stages for item in stage.state_sizes.items()):
        start = offsets[name]
        states[name] = struct[start : start + size]
        if name in ring_widths:
            states[name] = np.roll(states[name], -ring_widths[name] * int(struct[start + size]))
    return states
