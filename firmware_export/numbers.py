"""The numbers of a model that an update may change. All the rest is its shape, fixed in the code.

One walk over the model gives them in the order of a blob, and can put others in their places. So
that order is part of the blob's format, which docs/updates.md describes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, assert_never

import numpy as np

from edgernn.graph import integer
from edgernn.graph.alarm import Alarm
from edgernn.graph.audio import Audio, Rescaling
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.integer import Activation, Depthwise, Linear
from edgernn.graph.model import IntegerModel, IntegerNode
from edgernn.graph.row_spotter import Windows
from edgernn.graph.spotter import Spotter
from edgernn.graph.structure import Delay, Select
from edgernn.graph.words import Templates
from firmware_export.plan import padded

Packed = Linear | Depthwise  # each kernel stores these in an order of its own
Limits = tuple[int, int]

# Bits that are dropped. Within these limits no arithmetic overflows.
LEFT, RIGHT, EITHER_WAY = (-14, 0), (0, 30), (-14, 30)
AFTER_GATE = (15, 30)  # a product with a Q15 gate then needs no saturation
CELL_STATE = (-11, 0)  # before an LSTM's squash; it then writes to c within AFTER_GATE
MANTISSA, MATRIX_SHIFT, UNSIGNED_SHIFT, UINT16 = (128, 255), (9, 31), (0, 31), (0, 65535)
SUMS, FRAMES = (0, 63), (-100, 100)  # of an audio front end's bands, and of its way back

BOUNDED = ("tanh", "sigmoid", "hard_sigmoid")
INPUT_BITS = {"sigmoid": integer.SIGMOID_INPUT_BITS, "tanh": integer.TANH_INPUT_BITS}
OUTPUT_BITS = dict.fromkeys(BOUNDED, integer.GATE_BITS) | {"tanh": integer.TANH_BITS}


@dataclass(frozen=True)
class Number:
    """One number, an array of them, or a matrix."""

    owner: str  # a node's name, or "input0", "output0", "spotter" or "audio"
    layer: str  # the user's name for the owner
    role: str
    value: Any  # an int, an array in the type that the C has, or a Packed
    limits: Limits | None = None  # of an int
    is_for_host: bool = False  # the C never reads it

    @property
    def key(self) -> str:
        return f"{self.owner}.{self.role}"


Exchange = Callable[[Number], Any]  # gives the value to put in a number's place
BackEnd = TypeVar("BackEnd", bound=Spotter | Windows | Alarm)


def numbers_of(model: IntegerModel) -> list[Number]:
    return _collected(model, exchanged)


def numbers_around_network(model: IntegerModel) -> list[Number]:
    """Those of the conversions and the spotter."""
    return _collected(model, _around_network)


def exchanged(model: IntegerModel, exchange: Exchange) -> IntegerModel:
    def changed(node: IntegerNode) -> IntegerNode:
        is_fixed = node.name in fixed and isinstance(node, integer.Activate | integer.Elementwise)
        return node if is_fixed else _node(_Owner(node.name, node.layer, exchange), node)

    fixed = set(model.fixed_shifts)
    stages = [replace(s, nodes=tuple(map(changed, s.nodes))) for s in model.graph.stages]
    return _around_network(replace(model, graph=model.graph.with_stages(stages)), exchange)


def is_one_row(linear: Linear) -> bool:
    """A Dense with such a matrix needs no kernel."""
    return linear.gates == linear.rows == 1 and linear.gain is None and not linear.residual


def gains_role(matrix_role: str) -> str:
    return matrix_role.replace("weights", "gain_table")


def in_whole_vectors(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, ((0, 0), (0, padded(rows.shape[1]) - rows.shape[1])))


def _collected(
    model: IntegerModel, walk: Callable[[IntegerModel, Exchange], IntegerModel]
) -> list[Number]:
    found: list[Number] = []

    def keep(number: Number) -> Any:
        found.append(number)
        return number.value

    walk(model, keep)
    return found


@dataclass(frozen=True)
class _Owner:
    """Each method offers a number for exchange, and returns what is to take its place."""

    name: str
    layer: str
    exchange: Exchange

    def whole(self, role: str, value: int, limits: Limits | None) -> int:
        """A value outside the limits is part of the shape."""
        if limits and not limits[0] <= value <= limits[1]:
            return value
        return int(self.exchange(Number(self.name, self.layer, role, int(value), limits)))

    def array(self, role: str, value: np.ndarray, dtype: Any, for_host: bool = False) -> np.ndarray:
        number = Number(self.name, self.layer, role, value.astype(dtype), is_for_host=for_host)
        return np.asarray(self.exchange(number)).astype(value.dtype)

    def factors(self, role: str, rows: np.ndarray) -> np.ndarray:
        return self.array(role, in_whole_vectors(rows), np.int16)[:, : rows.shape[1]]

    def packed(self, role: str, packed: Any) -> Any:
        """Its multipliers are also given plainly, since some layouts mix them with the biases."""
        mantissa = self.array(f"{role}_mantissas", packed.mantissa, np.uint8, for_host=True)
        shift = self.array(f"{role}_shifts", packed.shift, np.uint8, for_host=True)
        packed = replace(packed, mantissa=mantissa, shift=shift)
        return self.exchange(Number(self.name, self.layer, role, packed))

    def matrix(self, role: str, linear: Linear) -> Linear:
        main: Linear = self.packed(role, linear)
        residual = linear.residual and self.packed(f"residual_{role}", linear.residual)
        gain = None if linear.gain is None else self.factors(gains_role(role), linear.gain)
        return replace(main, gain=gain, residual=residual)

    def argument(self, role: str, activation: Activation, limits: Limits) -> Activation:
        """The shift before a bounded function."""
        if activation.function in INPUT_BITS:
            shift = self.whole(f"{role}_input_shift", activation.input_shift, limits)
            return replace(activation, input_bits=INPUT_BITS[activation.function] + shift)
        shift = self.whole(f"{role}_slope_shift", activation.slope_shift, RIGHT)
        return replace(
            activation, input_bits=activation.input_bits + shift - activation.slope_shift
        )

    def result(self, role: str, activation: Activation, limits: Limits) -> Activation:
        """The shift after any function."""
        shift = self.whole(f"{role}_output_shift", activation.output_shift, limits)
        bits = OUTPUT_BITS.get(activation.function, activation.input_bits)
        return replace(activation, output_bits=bits - shift)


def _node(owner: _Owner, node: IntegerNode) -> IntegerNode:
    """A shift that is not offered here is one that the quantizer keeps the same in every update."""
    match node:
        case integer.Dense() if is_one_row(node.linear):
            return replace(node, linear=_one_row(owner, node.linear))
        case integer.Dense():
            return replace(node, linear=owner.matrix("weights", node.linear))
        case Depthwise():
            filtered: Depthwise = owner.packed("weights", node)
            return filtered
        case IntegerSimpleRnn():
            limits = RIGHT if node.activation.function in BOUNDED else LEFT
            activation = owner.result("activation", node.activation, limits)
            return replace(node, activation=activation, linear=owner.matrix("weights", node.linear))
        case IntegerGru():
            return _gru(owner, node)
        case IntegerLstm():
            return _lstm(owner, node)
        case integer.Activate() if node.activation.function in BOUNDED:
            return replace(
                node, activation=owner.argument("activation", node.activation, EITHER_WAY)
            )
        case integer.Activate() if node.activation.function == "linear":
            return replace(node, activation=owner.result("activation", node.activation, EITHER_WAY))
        case integer.Elementwise() if node.operation == "multiply":
            return replace(node, shift=owner.whole("shift", node.shift, RIGHT))
        case integer.Constant():
            return replace(node, elements=owner.array("table", node.elements, np.int16))
        case integer.Lookup():
            return replace(node, table=owner.array("table", node.table, node.table.dtype))
        case integer.Activate() | integer.Elementwise() | Delay() | Select():
            return node
        case _:
            assert_never(node)


def _one_row(owner: _Owner, linear: Linear) -> Linear:
    doubled = owner.array("row", 2 * linear.weights.astype(np.int16), np.int16)
    bias = owner.whole("bias", linear.bias[0, 0], None)
    mantissa = owner.whole("mantissa", linear.mantissa[0], MANTISSA)
    shift = owner.whole("shift", linear.shift[0], MATRIX_SHIFT)
    return Linear(
        (doubled // 2).astype(np.int8), np.array([[bias]]), *np.array([[mantissa], [shift]])
    )


def _gru(owner: _Owner, node: IntegerGru) -> IntegerGru:
    candidate = node.candidate
    if candidate.function not in BOUNDED or node.gate.function not in BOUNDED:
        candidate = owner.result("candidate", candidate, EITHER_WAY)
    from_x = owner.matrix("x_weights", node.input_linear)
    from_h = owner.matrix("h_weights", node.recurrent_linear)
    return replace(node, input_linear=from_x, recurrent_linear=from_h, candidate=candidate)


def _lstm(owner: _Owner, node: IntegerLstm) -> IntegerLstm:
    is_bounded = node.squash.function in BOUNDED
    limits = AFTER_GATE if is_bounded and node.gate.function in BOUNDED else RIGHT
    new = node
    if node.cell_shifts:
        outward = owner.factors("cell_table", node.cell_factors)[1]
        new = replace(new, cell_shifts=tuple(int(n).bit_length() - 1 for n in outward))
    else:
        if is_bounded:
            new = replace(new, squash=owner.argument("squash", node.squash, CELL_STATE))
        # With a bounded candidate, this follows from the squash's shift.
        more = owner.whole("write_shift", node.write_shift, limits) - new.write_shift
        if (candidate := node.candidate).function not in BOUNDED:
            bits = candidate.input_bits + more, candidate.output_bits + more
            new = replace(new, candidate=Activation(candidate.function, *bits))
    more = owner.whole("output_shift", node.output_shift, limits) - new.output_shift
    return replace(new, bits=new.bits - more, linear=owner.matrix("weights", node.linear))


def _around_network(model: IntegerModel, exchange: Exchange) -> IntegerModel:
    encodings = {}
    for side, ports in (("input", model.graph.inputs), ("output", model.graph.outputs)):
        for index, port in enumerate(ports):
            owner, encoding = (
                _Owner(f"{side}{index}", port.name, exchange),
                model.encodings[port.name],
            )
            offset = owner.array("offsets", encoding.offset, np.float32)
            scale = owner.array("scales", encoding.scale, np.float32, for_host=side == "input")
            if side == "input":  # the C multiplies by these, which follow from the scales
                owner.array("halves_per_unit", np.float32(2) / encoding.scale, np.float32)
            encodings[port.name] = replace(encoding, scale=scale, offset=offset)
    owner = _Owner("spotter", "spotter", exchange)
    spotter = model.spotter and _back_end(owner, model.spotter)
    if spotter and spotter.templates:
        spotter = replace(spotter, templates=_templates(owner, spotter.templates))
    row_spotter = model.row_spotter and _back_end(owner, model.row_spotter)
    audio = model.audio and _audio(_Owner("audio", "front end", exchange), model.audio)
    return replace(
        model, encodings=encodings, spotter=spotter, row_spotter=row_spotter, audio=audio
    )


def _templates(owner: _Owner, templates: Templates) -> Templates:
    frames = templates.frames if templates.frames.size else np.zeros(1)  # C has no empty arrays
    owner.array("templates", frames, np.int8)
    owner.array("template_lengths", templates.lengths, np.uint8)
    return templates  # such an export takes no updates


def _audio(owner: _Owner, audio: Audio) -> Audio:
    def rescaling(side: str, numbers: Rescaling) -> Rescaling:
        return Rescaling(
            owner.array(f"{side}_offsets", numbers.offsets, np.int32),
            owner.array(f"{side}_gains", numbers.gains, np.int16),
            owner.array(f"{side}_shifts", numbers.shifts, np.uint8),
        )

    features, synthesis = audio.features, audio.synthesis
    if features.bands and not features.has_logs:
        features = replace(features, sum_shift=owner.whole("sum_shift", features.sum_shift, SUMS))
    if synthesis:
        shift = owner.whole("frame_shift", synthesis.shift, FRAMES)
        synthesis = replace(
            synthesis, decoding=rescaling("output", synthesis.decoding), shift=shift
        )
    return Audio(features, rescaling("input", audio.encoding), synthesis)


# The fields that an update may change: an array's type, or the limits of one number.
_LOGITS = {"logit_gain": UINT16, "logit_shift": UNSIGNED_SHIFT}
_BACK_END_FIELDS: dict[type, dict[str, Any]] = {
    Spotter: {"feature_offset": np.int16, "feature_gain": np.uint16, **_LOGITS},
    Windows: _LOGITS,
    Alarm: {
        "level_gains": np.uint16,
        "size_gains": np.uint16,
        "usual_sizes": np.int16,
        "shift": UNSIGNED_SHIFT,
        "wanders": np.uint16,
        "lows": np.int16,
        "highs": np.int16,
        "frozen_rows": np.uint16,
        "rests": np.int16,
        "row_offsets": np.float32,
        "row_halves_per_unit": np.float32,
    },
}


def _back_end(owner: _Owner, back_end: BackEnd) -> BackEnd:
    changes: dict[str, Any] = {}
    for field, kind in (_BACK_END_FIELDS[type(back_end)] | {"thresholds": np.uint16}).items():
        offer: Callable[..., Any] = owner.whole if isinstance(kind, tuple) else owner.array
        if (value := getattr(back_end, field)) is not None:
            changes[field] = offer(field, value, kind)
    return replace(back_end, **changes)
