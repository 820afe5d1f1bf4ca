"""Compute a node of any standard kind on constants, with ONNX's numpy implementation."""

from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from edgernn.importers.onnx.sizes import as_numbers
from edgernn.importers.refusals import MISTAKES, Unsupported


class NodeEvaluator:
    def __init__(self, operator_set: int) -> None:
        self._operator_set = operator_set
        self._evaluators: dict[str, ReferenceEvaluator] = {}  # by the node's name

    def results(self, node: onnx.NodeProto, inputs: list[Any]) -> list[Any]:
        """A Size among the inputs becomes its number."""
        arrays = _in_one_width([as_numbers(x) for x in inputs])
        named = {name: x for name, x in zip(node.input, arrays, strict=True) if name}
        try:
            if node.name not in self._evaluators:
                self._evaluators[node.name] = self._evaluator(node, list(named))
            made = self._evaluators[node.name].run(None, named)
        except MISTAKES as error:  # the evaluator's errors have no common base
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise Unsupported(f"({node.op_type}) does not fit its inputs: {reason}") from error
        return [y if isinstance(y, list) else np.asarray(y) for y in made]

    def _evaluator(self, node: onnx.NodeProto, input_names: list[str]) -> ReferenceEvaluator:
        inputs = list(map(onnx.helper.make_empty_tensor_value_info, input_names))
        outputs = list(map(onnx.helper.make_empty_tensor_value_info, node.output))
        graph = onnx.helper.make_graph([node], "node", inputs, outputs)
        return ReferenceEvaluator(graph, opsets={"": self._operator_set})


def _in_one_width(inputs: list[Any]) -> list[Any]:
    """The evaluator wants equal types, and what edgernn has computed may be wider than the file's.

    Floats take the type of the first. Signed integers of 32 bits become 64 if any are that.
    """
    types = [x.dtype for x in inputs if isinstance(x, np.ndarray)]
    floats = [dtype for dtype in types if dtype.kind == "f"]
    targets = dict.fromkeys(floats, floats[0]) if floats else {}
    if np.dtype(np.int64) in types:
        targets[np.dtype(np.int32)] = np.dtype(np.int64)
    return [
        x.astype(targets[x.dtype]) if isinstance(x, np.ndarray) and x.dtype in targets else x
        for x in inputs
    ]
