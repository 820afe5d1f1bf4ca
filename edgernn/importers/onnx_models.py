"""Walk an ONNX graph: compute its constants, follow its rearranging, and lower the rest."""

from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edgernn.arrays import Shape
from edgernn.errors import InputError
from edgernn.importers.builder import GraphBuilder, Tensor, Unsupported, build_graph
from edgernn.importers.onnx_elements import Elements, Traced, in_batch
from edgernn.importers.onnx_files import (
    MEASURING,
    REARRANGING,
    Input,
    OnnxModel,
    attributes_of,
    read_onnx,
)
from edgernn.importers.onnx_operators import LOWERINGS, Call, Value
from edgernn.importers.onnx_recurrent import CELLS, recurrent
from edgernn.importers.source import MOST_WEIGHTS, Source
from edgernn.messages import note

# What an input's axes may be, by their number and whether it holds integers: Batch, Time, Features.
# Token ids count as features until an embedding reads them.
LAYOUTS = {
    (3, False): ("BTF", "TBF", "BFT"),
    (2, False): ("BF", "BT", "TF"),
    (2, True): ("BF", "FB"),
    (1, True): ("F",),
}
MOST_TRIALS = 81
TRIAL_SIZE = 240  # of an axis that the file leaves open


def onnx_source(path: Path) -> Source:
    model = read_onnx(path)
    layouts = _find_layouts(model)
    for name in model.state_inputs:
        note(f"The input {name!r} is recurrent state. The export keeps it, and it is 0 at a reset.")
    return Source(_shapes(model, layouts), _Walk(model, layouts).lower)


def _find_layouts(model: OnnxModel) -> dict[str, str]:
    """ONNX does not say which axis is which. The reading that takes fewest stages is the one."""
    choices = {}
    for name, given in model.inputs.items():
        if name not in model.state_inputs:
            choices[name] = LAYOUTS.get((len(given.shape), given.is_integer), ())
            if not choices[name]:
                raise InputError(
                    f"The input {name!r} has the shape {given.shape}, but edgernn runs only "
                    "sequences of features, token ids and vectors."
                )
    readings, failures = [], []
    for choice in islice(product(*choices.values()), MOST_TRIALS):
        layouts = dict(zip(choices, choice, strict=True))
        walk = _Walk(model, layouts)
        try:
            stages = len(build_graph(partial(_trial, walk, _shapes(model, layouts))).stages)
        except (InputError, ValueError, IndexError) as error:
            failures.append((walk.nodes_done, error))
            continue
        if stages == 1:
            return layouts
        readings.append((stages, layouts))
    if not readings:
        raise max(failures, key=lambda failure: failure[0])[1]
    return min(readings, key=lambda reading: reading[0])[1]


def _trial(
    walk: "_Walk", shapes: dict[str, Shape | None], build: GraphBuilder
) -> dict[str, Tensor]:
    sized = {name: tuple(n or TRIAL_SIZE for n in shape or ()) for name, shape in shapes.items()}
    return walk.lower(build, [build.input(name, shape, False) for name, shape in sized.items()])


def _shapes(model: OnnxModel, layouts: dict[str, str]) -> dict[str, Shape | None]:
    shapes: dict[str, Shape | None] = {}
    for name, layout in layouts.items():
        sizes = dict(zip(layout, model.inputs[name].shape, strict=True))
        shapes[name] = (sizes["T"], sizes.get("F", 1)) if "T" in sizes else (sizes["F"],)
    return shapes


class _Walk:
    def __init__(self, model: OnnxModel, layouts: dict[str, str]) -> None:
        self._model, self._layouts = model, layouts
        self.nodes_done = 0

    def lower(self, build: GraphBuilder, inputs: list[Tensor]) -> dict[str, Tensor]:
        model, elements = self._model, Elements(build)
        values: dict[str, Value] = {"": None, **model.constants}
        for name in model.state_inputs:
            values[name] = np.zeros([size or 1 for size in model.inputs[name].shape], np.float32)
        for (name, layout), x in zip(self._layouts.items(), inputs, strict=True):
            values[name] = _laid_out(elements.ids_of(x), layout, model.inputs[name])
        for index, node in enumerate(model.nodes):
            self.nodes_done, build.layer = index, node.name
            given = [values[name] for name in node.input]
            made = self._results(node, Call(node.op_type, given, attributes_of(node), elements))
            values |= {name: value for name, value in zip(node.output, made, strict=False) if name}
        self.nodes_done = len(model.nodes)
        outputs = {}
        for name in model.outputs:
            build.layer = name
            outputs[name] = self._output(elements, values[name])
        return outputs

    def _results(self, node: onnx.NodeProto, call: Call) -> list[np.ndarray] | list[Traced]:
        is_traced = [isinstance(value, Traced) for value in call.inputs]
        if not any(is_traced) or call.kind in MEASURING:
            return self._evaluated(node, call.inputs)
        moves_data_alone = all(is_traced) if call.kind == "Concat" else not any(is_traced[1:])
        if call.kind in REARRANGING and moves_data_alone:
            return list(map(Traced, self._evaluated(node, call.inputs)))
        if call.kind in CELLS:
            return recurrent(call)
        if call.kind not in LOWERINGS:
            raise Unsupported(f"({call.kind}) mixes the model's data with constants or shapes")
        return [LOWERINGS[call.kind](call)]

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
        evaluator = ReferenceEvaluator(graph, opsets={"": self._model.operator_set})
        return [np.asarray(result) for result in evaluator.run(None, named)]

    def _output(self, elements: Elements, value: Value) -> Tensor:
        if not isinstance(value, Traced):
            raise Unsupported("is an output that does not depend on the input")
        rows = value.ids.ravel()[elements.frame_places(value.ids)]
        is_batched = all("B" in layout for layout in self._layouts.values())
        is_vector = len(rows) == 1 and value.ids.ndim <= 1 + is_batched
        return elements.tensor(rows, False if is_vector else None, is_output=True)


def _laid_out(ids: np.ndarray, layout: str, given: Input) -> Traced:
    """From (frames, width) to the axes that the file's input has."""
    own_axes = layout.replace("B", "")
    ids = {"TF": ids, "FT": ids.T}.get(own_axes, ids.ravel())
    if "B" not in layout:
        return Traced(ids)
    return in_batch(ids, layout.index("B"), given.shape[layout.index("B")] or 1)
