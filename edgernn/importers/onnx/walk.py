"""Walk an ONNX graph: compute its constants, unroll its loops, and put the rest on a tape."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Traced, ids_of
from edgernn.importers.onnx.calls import Call, Value
from edgernn.importers.onnx.files import attributes_of, constants_of
from edgernn.importers.onnx.moves import MEASURING, MOVING, ON_LISTS
from edgernn.importers.onnx.operators import CHOICES, LOWERINGS
from edgernn.importers.onnx.recurrent import CELLS, recurrent
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import Tape, check_size

Scope = MutableMapping[str, Value]
# Those by which a model may compare the length of a sequence with a number.
COUNTING = ("Add", "Sub", "Div", "Mod", "Min", "Max", "Clip", "Equal", *CHOICES)


class Walk:
    def __init__(self, tape: Tape, operator_set: int) -> None:
        self._tape, self._operator_set = tape, operator_set
        self._evaluators: dict[str, ReferenceEvaluator] = {}  # by node
        self._constants: dict[int, tuple[onnx.GraphProto, dict[str, Any]]] = {}  # by graph

    def graph(self, graph: onnx.GraphProto, outer: Scope) -> list[Value]:
        if id(graph) not in self._constants:
            self._constants[id(graph)] = graph, constants_of(graph)
        values: Scope = ChainMap({"": None}, self._constants[id(graph)][1], outer)
        for node in graph.node:
            self._tape.enter(node.name)
            given = [values[name] for name in node.input]
            call = Call(node.op_type, given, attributes_of(node), self._tape, self._operator_set)
            made: Sequence[Value]
            if call.kind == "If":
                branch = "then_branch" if _known(given[0]) else "else_branch"
                made = self.graph(call.attributes[branch], values)
            elif call.kind in ("Loop", "Scan"):
                made = (self._loop if call.kind == "Loop" else self._scan)(call, values)
            else:
                made = self._results(node, call)
            values.update((name, y) for name, y in zip(node.output, made, strict=False) if name)
        return [values[output.name] for output in graph.output]

    def _body(self, call: Call, inputs: list[Value], outer: Scope) -> list[Value]:
        body = call.attributes["body"]
        own = {given.name: value for given, value in zip(body.input, inputs, strict=True)}
        self._tape.enter(self._tape.layer)
        return self.graph(body, ChainMap(own, outer))

    def _loop(self, call: Call, values: Scope) -> list[Value]:
        most, goes_on, *carried = call.inputs
        turns: list[list[Any]] = []
        is_counted, goes_on = goes_on is None, np.array(True) if goes_on is None else goes_on
        while (most is None or len(turns) < _known(most)) and (is_counted or _known(goes_on)):
            goes_on, *made = self._body(call, [np.array(len(turns)), goes_on, *carried], values)
            carried = made[: len(carried)]
            turns.append(made[len(carried) :])
        return [*carried, *(ops.joined(same, np.stack) for same in zip(*turns, strict=True))]

    def _scan(self, call: Call, values: Scope) -> list[Value]:
        options, count = call.attributes, len(call.inputs) - call.attributes["num_scan_inputs"]

        def way(side: str, place: int) -> tuple[int, int]:
            axis, is_reversed = (
                dict(enumerate(options.get(f"scan_{side}_{key}", []))).get(place, 0)
                for key in ("axes", "directions")
            )
            return axis, -1 if is_reversed else 1

        carried, scanned, turns = call.inputs[:count], [], list[list[Any]]()
        for place in range(len(call.inputs) - count):
            axis, turn = way("input", place)
            scanned.append(ops.unstacked(call.operand(count + place), axis)[::turn])
        for frames in zip(*scanned, strict=True):
            made = self._body(call, [*carried, *frames], values)
            carried = made[:count]
            turns.append(made[count:])
        for place, same in enumerate(zip(*turns, strict=True)):
            axis, turn = way("output", place)
            carried.append(ops.joined(same[::turn], partial(np.stack, axis=axis)))
        return carried

    def _results(self, node: onnx.NodeProto, call: Call) -> Sequence[Value]:
        if call.kind in ON_LISTS:
            return [ON_LISTS[call.kind](call)]
        if call.kind == "Identity":
            return call.inputs
        traced = {place for place, value in enumerate(call.inputs) if isinstance(value, Traced)}
        _note_counts(call, is_constant=not traced)
        if not traced or call.kind in MEASURING:
            return self._evaluated(
                node, [x.ids if isinstance(x, Traced) else x for x in call.inputs]
            )
        moved = range(len(call.inputs))[MOVING.get(call.kind, slice(0))]
        if traced.issubset(moved):
            return self._moved(node, call, moved)
        if call.kind not in (*CELLS, *LOWERINGS):
            raise Unsupported(f"({call.kind}) cannot be used on the model's data in this way")
        results = recurrent(call) if call.kind in CELLS else [LOWERINGS[call.kind](call)]
        first = next(y for name, y in zip(node.output, results, strict=False) if name)
        self._tape.layers[node.name] = ids_of(first)
        return results

    def _moved(self, node: onnx.NodeProto, call: Call, places: range) -> list[Value]:
        parts: list[Any] = [call.inputs[place] for place in places]
        arrays = dict(enumerate(call.inputs)) | dict(
            zip(places, ops.common_ids(parts), strict=True)
        )
        return [
            [ops.like(parts, ids) for ids in y] if isinstance(y, list) else ops.like(parts, y)
            for y in self._evaluated(node, list(arrays.values()))
        ]

    def _evaluated(self, node: onnx.NodeProto, arrays: list[Any]) -> list[Any]:
        """By ONNX's own numpy implementation."""
        if node.op_type in ("ConstantOfShape", "Expand", "Tile"):
            check_size([*arrays[-1], arrays[0].size if node.op_type == "Tile" else 1])
        elif node.op_type == "Range":
            check_size([(arrays[1] - arrays[0]) / arrays[2]])
        reals = [x.dtype for x in arrays if x is not None and x.dtype.kind == "f"]
        if (
            reals and node.op_type != "CastLike"
        ):  # constants that come from a tape have other widths
            arrays = [
                x.astype(reals[0]) if x is not None and x.dtype in reals else x for x in arrays
            ]
        named = {name: array for name, array in zip(node.input, arrays, strict=True) if name}
        if node.name not in self._evaluators:
            ends = [
                list(map(onnx.helper.make_empty_tensor_value_info, names))
                for names in (named, node.output)
            ]
            graph = onnx.helper.make_graph([node], "node", ends[0], ends[1])
            self._evaluators[node.name] = ReferenceEvaluator(graph, opsets={"": self._operator_set})
        made = self._evaluators[node.name].run(None, named)
        return [y if isinstance(y, list) else np.asarray(y) for y in made]


def _note_counts(call: Call, is_constant: bool) -> None:
    tape = call.tape
    if call.kind in COUNTING and is_constant:
        tape.note_counts(*call.inputs, call.attributes.get("min"), call.attributes.get("max"))
    elif call.kind == "Slice":
        shape, starts = ops.shape_of(call.inputs[0]), call.option("starts", 1)  # type: ignore[arg-type]
        axes, steps = (
            call.option("axes", 3, range(len(starts))),
            call.option("steps", 4, [1] * len(starts)),
        )
        for axis, *bounds in zip(axes, starts, call.option("ends", 2), steps, strict=True):
            tape.note_counts(shape[axis], *bounds, axis=axis)
    elif call.kind == "SplitToSequence":
        shape = ops.shape_of(call.inputs[0])  # type: ignore[arg-type]
        tape.note_counts(shape[call.attributes.get("axis", 0)], call.option("split", 1))


def _known(value: Value) -> Any:
    if isinstance(value, Traced):
        raise Unsupported(ops.CHOOSES)
    return np.asarray(value).item()
