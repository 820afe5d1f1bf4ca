"""The fixed-point operations as TFLite operators on which every runtime agrees.

A runtime works out each shift from the scales of an operator's tensors, and some operators are
silently wrong unless those are equal. So `relabel` changes a scale and leaves the integers alone.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edgernn.graph.integer import (
    GATE_BITS,
    HARD_SIGMOID_SLOPE_BITS,
    OPERAND_LIMIT,
    SIGMOID_INPUT_BITS,
    TANH_BITS,
    Activation,
    Depthwise,
    Linear,
)
from edgernn.tflite.flatbuffer import Flatbuffer, FlatTensor
from edgernn.tflite.schema import NO_PADDING

MOST_JOINED = 8  # TFLite Micro takes few inputs in a CONCATENATION


class Operations:
    def __init__(self) -> None:
        self.file = Flatbuffer()
        self._positive: set[int] = set()  # the constants with no negative element
        self._shapes: dict[tuple[int, ...], int] = {}

    def variable(self, size: int, bits: int, dtype: str = "int16", rows: int = 1) -> FlatTensor:
        return FlatTensor(self.file.tensor((rows, size), dtype, 2.0**-bits), size, bits, rows)

    def _integers(self, *numbers: int) -> int:
        """A shape or a place, which many operators share."""
        if numbers not in self._shapes:
            self._shapes[numbers] = self.file.tensor(
                (len(numbers),), "int32", None, np.array(numbers)
            )
        return self._shapes[numbers]

    def literal(self, elements: np.ndarray | int, size: int, bits: int) -> FlatTensor:
        data = np.broadcast_to(elements, size)
        index = self.file.tensor((1, size), "int16", 2.0**-bits, data)
        if data.min() >= 0:
            self._positive.add(index)
        return FlatTensor(index, size, bits)

    def apply(
        self, name: str, inputs: list[FlatTensor], bits: int, dtype: str = "int16"
    ) -> FlatTensor:
        output = self.variable(inputs[0].size, bits, dtype, max(x.rows for x in inputs))
        # Without this flag LiteRT takes a shortcut for power-of-two scales that others lack.
        options = {"pot_scale_int16": np.False_} if name in ("ADD", "SUB") else {}
        self.file.operator(name, [tensor.index for tensor in inputs], output.index, **options)
        return output

    def copy(self, x: FlatTensor, bits: int) -> FlatTensor:
        return self._multiply(x, self.literal(1, x.size, bits - x.bits), 0)

    def relabel(self, x: FlatTensor, bits: int) -> FlatTensor:
        return x if x.bits == bits else self.copy(x, bits)

    def add(self, a: FlatTensor, b: FlatTensor | int) -> FlatTensor:
        return self._combine("ADD", a, b)

    def subtract(self, a: FlatTensor, b: FlatTensor | int) -> FlatTensor:
        return self._combine("SUB", a, b)

    def maximum(self, a: FlatTensor, b: FlatTensor | int) -> FlatTensor:
        return self._combine("MAXIMUM", a, b)

    def minimum(self, a: FlatTensor, b: FlatTensor | int) -> FlatTensor:
        return self._combine("MINIMUM", a, b)

    def _combine(self, operator: str, a: FlatTensor, b: FlatTensor | int) -> FlatTensor:
        b = self.literal(b, a.size, a.bits) if isinstance(b, int) else self.relabel(b, a.bits)
        return self.apply(operator, [a, b], a.bits)

    def clamp(self, x: FlatTensor, low: int, high: int) -> FlatTensor:
        return self.maximum(self.minimum(x, high), low)

    def multiply(self, a: FlatTensor, b: FlatTensor, shift: int) -> FlatTensor:
        if shift == 0 and b.index not in self._positive:
            # MUL doubles the product in int32, which -32768 squared overflows. Where b is
            # negative, a = -32767 saturates to the same result.
            lowest = self.literal(-32768, b.size, b.bits)
            a = self.maximum(a, self.subtract(lowest, self.clamp(b, -1, 0)))
        return self._multiply(a, b, shift)

    def scale(self, x: FlatTensor, factors: np.ndarray, shift: int) -> FlatTensor:
        return self.multiply(x, self.literal(factors, x.size, shift), shift)

    def _multiply(self, a: FlatTensor, b: FlatTensor, shift: int) -> FlatTensor:
        return self.apply("MUL", [a, b], a.bits + b.bits - shift)

    def rescale(self, x: FlatTensor, shift: int) -> FlatTensor:
        return self.apply("QUANTIZE", [x], x.bits - shift) if shift else x

    def slice(self, x: FlatTensor, start: int, size: int) -> FlatTensor:
        if size == x.size:
            return x
        bounds = self._integers(0, start), self._integers(x.rows, size)
        output = self.variable(size, x.bits, rows=x.rows)
        self.file.operator("SLICE", [x.index, *bounds], output.index)
        return output

    def pieces(self, x: FlatTensor, count: int) -> list[FlatTensor]:
        size = x.size // count
        return [self.slice(x, start, size) for start in range(0, x.size, size)]

    def concatenate(self, parts: list[FlatTensor]) -> FlatTensor:
        if len(parts) == 1:
            return parts[0]
        if len(parts) > MOST_JOINED:
            firsts = range(0, len(parts), MOST_JOINED)
            return self.concatenate([self.concatenate(parts[n : n + MOST_JOINED]) for n in firsts])
        bits, rows = parts[-1].bits, parts[-1].rows
        indices = [self.relabel(part, bits).index for part in parts]
        output = self.variable(sum(part.size for part in parts), bits, rows=rows)
        self.file.operator("CONCATENATION", indices, output.index, axis=np.int32(1))
        return output

    def in_bands(self, x: FlatTensor, bands: int) -> FlatTensor:
        return x if bands == 1 else self._as_rows(x.index, bands, x.size // bands, x.bits)

    def whole_again(self, x: FlatTensor, bands: int) -> FlatTensor:
        return x if bands == 1 else self._as_rows(x.index, 1, x.size * bands, x.bits)

    def _as_rows(
        self, index: int, rows: int, size: int, bits: int, dtype: str = "int16"
    ) -> FlatTensor:
        return FlatTensor(self._reshape(index, (rows, size), bits, dtype), size, bits, rows)

    def _reshape(self, index: int, shape: tuple[int, ...], bits: int, dtype: str = "int16") -> int:
        output = self.file.tensor(shape, dtype, 2.0**-bits)
        self.file.operator("RESHAPE", [index, self._integers(*shape)], output)
        return output

    def select(self, flag: FlatTensor, chosen: FlatTensor, other: FlatTensor) -> FlatTensor:
        is_set = self.relabel(self.clamp(flag, 0, 1), 0)
        is_clear = self.subtract(self.literal(1, 1, 0), is_set)
        return self.add(self._multiply(chosen, is_set, 0), self._multiply(other, is_clear, 0))

    def operand(self, *parts: FlatTensor) -> FlatTensor:
        """Doubled, which with an odd bias makes every sum odd. The doubling clamps from below."""
        return self.rescale(self.minimum(self.concatenate(list(parts)), OPERAND_LIMIT), -1)

    def sums(
        self,
        linear: Linear,
        operand: FlatTensor,
        bound_for: Sequence[Activation],
        first_gate: int = 0,
    ) -> Iterator[FlatTensor]:
        """Each is made only when it is asked for, which keeps TFLite Micro's arena small."""
        for gate, activation in enumerate(bound_for, first_gate):
            doubling = 1 if activation.function == "tanh" else 0  # it is sigmoid(2x)
            yield self._product(linear, gate, operand, activation.input_bits - doubling)

    def _product(self, linear: Linear, gate: int, operand: FlatTensor, bits: int) -> FlatTensor:
        weights = linear.weights[gate]
        sum_scale = float(linear.mantissa[gate]) * 2.0 ** -int(linear.shift[gate] + bits)
        inputs = [
            operand.index,
            self.file.tensor(weights.shape, "int8", sum_scale * 2.0**operand.bits, weights),
            # CMSIS-NN reads any bias for int16 as int64, whatever its type.
            self.file.tensor((len(weights),), "int64", sum_scale, linear.bias[gate]),
        ]
        output = self.variable(len(weights), bits, rows=operand.rows)
        self.file.operator("FULLY_CONNECTED", inputs, output.index)
        if linear.residual:
            output = self.add(output, self._product(linear.residual, gate, operand, bits))
        if linear.gain is None:
            return output
        return self.scale(output, linear.gain[gate], linear.gain_shift)

    def filter_channels(self, node: Depthwise, taps: FlatTensor) -> FlatTensor:
        """The taps, which lie end to end, become the lines of an image that is filtered down."""
        count, bands, bits = len(node.inputs), node.size // node.channels, taps.bits
        multipliers = np.ldexp(node.mantissa.astype(float), -node.shift)
        inputs = [
            self._reshape(taps.index, (1, count, bands, node.channels), bits),
            self.file.tensor((1, count, 1, node.channels), "int8", multipliers, node.weights),
            self.file.tensor((node.channels,), "int64", multipliers * 2.0**-bits, node.bias),
        ]
        filtered = self.file.tensor((1, 1, bands, node.channels), "int16", 2.0**-bits)
        options = dict.fromkeys(("stride_w", "stride_h", "depth_multiplier"), np.int32(1))
        self.file.operator(
            "DEPTHWISE_CONV_2D", inputs, filtered, padding=np.int8(NO_PADDING), **options
        )
        output = self._as_rows(filtered, 1, node.size, bits)
        return self.maximum(output, 0) if node.has_relu else output

    def activate(self, activation: Activation, x: FlatTensor) -> FlatTensor:
        x = self.rescale(x, activation.input_shift)
        if activation.function in ("sigmoid", "tanh"):
            x = self.apply("LOGISTIC", [self.relabel(x, SIGMOID_INPUT_BITS)], GATE_BITS)
        if activation.function == "tanh":  # 2 sigmoid(2x) - 1, where relabelling does the doubling
            x = self.relabel(self.subtract(x, 1 << TANH_BITS), TANH_BITS)
        if activation.function == "hard_sigmoid":
            slope = self.literal(activation.slope, x.size, HARD_SIGMOID_SLOPE_BITS)
            x = self.multiply(x, slope, activation.slope_shift)
            x = self.add(x, 1 << (GATE_BITS - 1))
        if activation.function in ("relu", "hard_sigmoid"):
            x = self.maximum(x, 0)
        return self.rescale(x, activation.output_shift)

    def lookup(self, table: np.ndarray, index: FlatTensor, bits: int) -> FlatTensor:
        """GATHER is exact only for int8, so an int16 table is a high and a low byte."""
        index = self.clamp(index, 0, len(table) - 1)
        rows = self.file.tensor((1, index.size), "int32", None)
        self.file.operator("CAST", [index.index], rows)

        def plane(entries: np.ndarray, plane_bits: int) -> FlatTensor:
            source = self.file.tensor(entries.shape, "int8", 2.0**-plane_bits, entries)
            return self._gather(source, rows, (1, index.size, table.shape[1]), plane_bits)

        if table.dtype == np.int8:
            return plane(table, bits)
        return self._from_bytes(plane(table >> 8, bits - 8), plane((table & 255) - 128, bits))

    def take(self, x: FlatTensor, places: np.ndarray) -> FlatTensor:
        """x[places], by its bytes too. A CAST to int8 keeps the low byte, with a sign."""
        signed = self.apply("CAST", [self.apply("CAST", [x], x.bits, "int8")], x.bits)
        low = self.subtract(signed, self.rescale(self.clamp(signed, -1, 0), -8))  # 0..255
        high = self.rescale(self.subtract(x, low), 8)
        index = self.file.tensor(places.shape, "int32", None, places)

        def plane(byte: FlatTensor) -> FlatTensor:
            narrow = self.apply("CAST", [byte], byte.bits, "int8")
            return self._gather(narrow.index, index, (1, len(places)), byte.bits, axis=1)

        return self._from_bytes(plane(high), plane(self.subtract(low, 128)))

    def _gather(
        self, source: int, index: int, shape: tuple[int, ...], bits: int, axis: int = 0
    ) -> FlatTensor:
        """From int8 to one row of int16. `shape` is that of what GATHER gives."""
        found = self.file.tensor(shape, "int8", 2.0**-bits)
        self.file.operator("GATHER", [source, index], found, axis=np.int32(axis))
        return self.apply("CAST", [self._as_rows(found, 1, math.prod(shape), bits, "int8")], bits)

    def _from_bytes(self, high: FlatTensor, low_less_128: FlatTensor) -> FlatTensor:
        return self.add(self.rescale(high, -8), self.add(low_less_128, 128))
