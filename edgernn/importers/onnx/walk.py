"""Walk an ONNX graph: compute its constants, follow its rearranging, and lower the rest."""

from dataclasses import replace

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.elements import OTHER_SEQUENCE, Elements, Traced, in_batch
from edgernn.importers.lowering.states import NOT_STATE, Pair, StateTracker, is_bundle
from edgernn.importers.onnx.files import (
    MEASURING,
    REARRANGING,
    Input,
    OnnxModel,
    attributes_of,
    constants_of,
)
from edgernn.importers.onnx.operators import LOWERINGS, TRUNCATED, Call, Value
from edgernn.importers.onnx.recurrent import CELLS, INITIAL_H, recurrent
from edgernn.importers.source import MOST_WEIGHTS


class Walk:
    """`layouts` has the axes of each input that is not state, such as "BTF"."""

    def __init__(self, model: OnnxModel, layouts: dict[str, str]) -> None:
        self.model, self.layouts = model, layouts
        # What the latest lowering found.
        self.nodes_done = 0
        self.pairs: list[Pair] = []
        self.layers: dict[str, str] = {}  # the first tensor of each node that computes
        # For each output: where in the flattened tensor each frame's elements lie.
        self.places: dict[str, np.ndarray] = {}

    def lower(
        self, build: GraphBuilder, inputs: list[Tensor], layer: str | None = None
    ) -> dict[str, Tensor]:
        model, self._elements, self.nodes_done = self.model, Elements(build), 0
        self._values: dict[str, Value] = {"": None, **self.initial_states()}
        self._states = StateTracker({n: x.shape for n, x in self.initial_states().items()})
        for (name, layout), x in zip(self.layouts.items(), inputs, strict=True):
            self._values[name] = laid_out(self._elements.ids_of(x), layout, model.inputs[name])
        self._walk(model.proto.graph)

        outputs = {name: self._traced(name) for name in model.outputs}
        self.pairs = self._states.pairs(self._elements, outputs)
        if build.stateful:
            build.carried.update(*(pair.values for pair in self.pairs))
        fed_back = {output for pair in self.pairs for output in pair.outputs}
        bundles = [name for name in fed_back if is_bundle(self._elements, outputs[name])]
        wanted = [name for name in outputs if name not in bundles] or list(outputs)
        self.places = {}
        return {name: self._output(name) for name in ([self.layers[layer]] if layer else wanted)}

    def initial_states(self) -> dict[str, np.ndarray]:
        states = {name: self.model.inputs[name] for name in self.model.state_inputs}
        return {n: np.zeros([size or 1 for size in s.shape], s.dtype) for n, s in states.items()}

    def _walk(self, graph: onnx.GraphProto) -> None:
        values, numbers = self._values, self._states.numbers
        values |= constants_of(graph)
        for node in graph.node:
            self._elements.build.layer = node.name
            given, attributes = [values[name] for name in node.input], attributes_of(node)
            if node.op_type == "If":  # on shapes and constants alone, so one branch always runs
                branch = attributes["then_branch" if np.all(np.array(given[0])) else "else_branch"]
                self._walk(branch)
                for inner, outer in zip(branch.output, node.output, strict=True):
                    values[outer] = values[inner.name]
                    numbers |= {outer: numbers[inner.name]} if inner.name in numbers else {}
                continue
            call = Call(node.op_type, given, attributes, self._elements, self.model.operator_set)
            made = self._results(node, call)
            values |= {name: value for name, value in zip(node.output, made, strict=False) if name}
            if node.op_type in REARRANGING and not numbers.keys().isdisjoint(node.input):
                self._follow_state(node)
            elif node.op_type == "Cast" and node.input[0] in numbers:
                numbers[node.output[0]] = numbers[node.input[0]]
            self.nodes_done += 1

    def _follow_state(self, node: onnx.NodeProto) -> None:
        numbers, given = self._states.numbers, list[Value]()
        for place, name in enumerate(node.input):
            value = self._values[name]
            if isinstance(value, Traced):
                raise Unsupported("joins a state input with the model's data")
            is_moved = place == 0 or node.op_type == "Concat"
            given.append(
                numbers.get(name, np.full(np.array(value).shape, NOT_STATE)) if is_moved else value
            )
        numbers |= dict(zip(node.output, self._evaluated(node, given), strict=True))

    def _results(self, node: onnx.NodeProto, call: Call) -> list[np.ndarray] | list[Traced]:
        traced = [value for value in call.inputs if isinstance(value, Traced)]
        if not traced or call.kind in MEASURING:
            return self._evaluated(node, call.inputs)
        kinds = {value.numbers for value in traced}
        moved = call.inputs if call.kind == "Concat" else call.inputs[:1]
        moves_data_alone = len(moved) == len(traced) and isinstance(moved[0], Traced)
        if call.kind in REARRANGING and moves_data_alone and len(kinds) == 1:
            return [replace(traced[0], ids=ids) for ids in self._evaluated(node, call.inputs)]
        if "truncated" in kinds and call.kind not in ("Gather", "Cast", "CastLike"):
            raise Unsupported(TRUNCATED)
        if call.kind not in (*CELLS, *LOWERINGS):
            raise Unsupported(f"({call.kind}) mixes the model's data with constants or shapes")
        self.layers[node.name] = next(filter(None, node.output))
        if call.kind in LOWERINGS:
            return [LOWERINGS[call.kind](call)]
        results = recurrent(call)
        self._states.note_cell(self._elements, node.input[INITIAL_H:], results[1:])
        return results

    def _evaluated(self, node: onnx.NodeProto, inputs: list[Value]) -> list[np.ndarray]:
        """By ONNX's own numpy implementation."""
        arrays = [value.ids if isinstance(value, Traced) else value for value in inputs]
        grows = node.op_type in ("ConstantOfShape", "Expand", "Tile")
        if grows and np.prod(np.asarray(arrays[-1], float)) > 8 * MOST_WEIGHTS:
            raise Unsupported(f"makes more than {8 * MOST_WEIGHTS:,} values, the limit")
        named = {name: array for name, array in zip(node.input, arrays, strict=True) if name}
        ends = [
            [onnx.helper.make_empty_tensor_value_info(name) for name in names]
            for names in (named, node.output)
        ]
        graph = onnx.helper.make_graph([node], "node", ends[0], ends[1])
        evaluator = ReferenceEvaluator(graph, opsets={"": self.model.operator_set})
        return [np.asarray(result) for result in evaluator.run(None, named)]

    def _traced(self, name: str) -> Traced:
        self._elements.build.layer, value = name, self._values[name]
        if not isinstance(value, Traced):
            raise Unsupported("is an output that does not depend on the input")
        if value.numbers == "truncated":
            raise Unsupported(TRUNCATED)
        return value

    def _output(self, name: str) -> Tensor:
        ids = self._traced(name).ids
        places = self._elements.frame_places(ids)
        axes = sum(np.ptp(place) > 0 for place in np.nonzero(ids != OTHER_SEQUENCE))
        if axes == 1 and (np.diff(places.ravel()) < 0).any():  # flattened channel by channel
            places = np.sort(places, axis=None)[None]
        self.places[name] = places
        is_batched = all("B" in layout for layout in self.layouts.values())
        is_vector = len(places) == 1 and ids.ndim <= 1 + is_batched
        rows = ids.ravel()[places]
        return self._elements.tensor(rows, False if is_vector else None, is_output=True)


def laid_out(ids: np.ndarray, layout: str, given: Input) -> Traced:
    """From (frames, width) to the axes that the file's input has."""
    ids = {"TF": ids, "FT": ids.T}.get(layout.replace("B", ""), ids.ravel())
    if "B" in layout:
        ids = in_batch(ids, layout.index("B"), given.shape[layout.index("B")] or 1).ids
    return Traced(ids, "whole" if given.is_integer else "real")
