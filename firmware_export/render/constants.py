"""A model's constants, as NAME_weights.h defines them and the self-test checks them."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.model import IntegerModel
from firmware_export import blob
from firmware_export.interface import Conversion, output_slots
from firmware_export.kernels import PORTABLE
from firmware_export.kernels.kernel import Kernel
from firmware_export.lower.symbols import changeable_number
from firmware_export.numbers import Number, numbers_around_network, numbers_of
from firmware_export.plan import IN_USE, Plan, Struct

# These are read through their address. A compiler folds any other struct into the code.
STORED_STRUCTS = ("edgernn_depthwise_layer", "edgernn_feed", "edgernn_result")


@dataclass(frozen=True)
class Constant:
    name: str
    elements: np.ndarray  # with no axis for a single number

    @property
    def type(self) -> str:
        return "float" if self.elements.dtype.kind == "f" else f"{self.elements.dtype}_t"


def packed(plan: Plan, kernel: Kernel) -> list[Constant]:
    return [
        *(Constant(name, kernel.stream(linear)) for name, linear in plan.matrices.items()),
        *(Constant(name, kernel.depthwise.stream(node)) for name, node in plan.filters.items()),
    ]


def tables(plan: Plan) -> list[Constant]:
    return [Constant(name, table) for name, table in plan.tables.items()]


def around_network(model: IntegerModel) -> list[Constant]:
    """The arrays of the conversions and the spotter, in an export that is not updatable."""
    arrays = (n for n in numbers_around_network(model) if isinstance(n.value, np.ndarray))
    unused = {  # one scale and offset for all elements stand in the code
        f"output{index}"
        for index, slot in enumerate(output_slots(model.graph))
        if Conversion(slot, model.encodings[slot.port.name]).is_uniform
    }
    used = (n for n in arrays if not n.is_for_host and n.owner not in unused)
    return [Constant(_array_name(number), number.value) for number in used]


def expressions(model: IntegerModel, plan: Plan) -> dict[str, str]:
    """The C for each number of the conversions and the spotter, by its key."""

    def expression(number: Number) -> str:
        if not isinstance(number.value, int):
            return IN_USE + plan.members[number.key] if plan.members else _array_name(number)
        if not plan.members:
            return str(number.value)
        return changeable_number(plan.members[number.key], number)

    return {number.key: expression(number) for number in numbers_around_network(model)}


def stored_structs(plan: Plan) -> dict[str, Struct]:
    return {
        name: s for name, s in plan.structs.items() if s.kind in STORED_STRUCTS and s.is_constant
    }


def members(model: IntegerModel, plan: Plan, known_answer: int) -> list[Constant]:
    """Those of an updatable export's struct that are the same for every kernel."""
    numbers = blob.in_stored_order(numbers_of(model))
    return [
        Constant("id", np.array(blob.numbers_id(numbers), np.uint32)),
        Constant("known_answer", np.array(known_answer, np.uint32)),
        *(_member(n, plan, PORTABLE) for n in numbers if not blob.is_packed(n)),
    ]


def packed_members(model: IntegerModel, plan: Plan, kernel: Kernel) -> list[Constant]:
    return [_member(n, plan, kernel) for n in numbers_of(model) if blob.is_packed(n)]


def word_checks(model: IntegerModel, kernel: Kernel) -> list[tuple[int, ...]]:
    checks = blob.word_checks(blob.in_stored_order(numbers_of(model)), kernel)
    return [(check.first, check.stride, check.count, *check.limits) for check in checks]


def _member(number: Number, plan: Plan, kernel: Kernel) -> Constant:
    elements = blob.stored_elements(number, kernel)
    is_single = isinstance(number.value, int)
    return Constant(plan.members[number.key], elements.reshape(()) if is_single else elements)


def _array_name(number: Number) -> str:
    return f"{number.owner}_{number.role}"
