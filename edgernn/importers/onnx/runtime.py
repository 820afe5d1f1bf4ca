"""Run an ONNX model on onnxruntime. ONNX's evaluator lacks most options of the cells."""

import io
import re
from contextlib import redirect_stderr
from importlib.util import find_spec
from typing import Any

import onnx

from edgernn.graph.buffers import Arrays
from edgernn.importers.onnx.for_runtime import respell
from edgernn.importers.source import Broken, CannotRun, Rejected
from edgernn.importers.wiring.program import INSPECTED

# Later versions add only number types that edgernn refuses, but onnxruntime lags in accepting them.
IR_VERSION = 10
# How it says that it lacks something itself, as for float64 cells or the newest operator set.
RUNTIME_LIMITS = "not.implemented|not.support|unsupported|under development"
INTEGER_PRODUCTS = "Integer|QLinear(Conv|MatMul)|QGemm|DynamicQuantize(LSTM|MatMul)"


class OnnxSession:
    def __init__(self, given: onnx.ModelProto, layer: str | None) -> None:
        onnxruntime = _imported()
        model = onnx.ModelProto()
        model.CopyFrom(given)
        model.ir_version = min(model.ir_version, IR_VERSION)
        self._tensors = {output.name: output.name for output in model.graph.output}
        if layer is not None:
            (node,) = (node for node in model.graph.node if node.name == layer)
            name = next(filter(None, node.output))
            if name not in self._tensors:
                model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
            self._tensors[INSPECTED] = name
        respell(model.graph)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if any(re.search(INTEGER_PRODUCTS, node.op_type) for node in model.graph.node):
            # Where an x86 has no VNNI, its int8 products saturate. This rewrite avoids them.
            options.add_session_config_entry("session.x64quantprecision", "1")
            options.graph_optimization_level = (
                onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            )
        options.log_severity_level = 4  # its errors are raised, so they need not be printed too
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors have no common base
            raise _failure(error) from error

    def reset(self) -> None:
        """ONNX keeps no state."""

    def run(self, inputs: Arrays) -> Arrays:
        try:
            made = self._session.run(list(self._tensors.values()), inputs)
        except Exception as error:
            raise _failure(error) from error
        return dict(zip(self._tensors, made, strict=True))


def _imported() -> Any:
    if not find_spec("onnxruntime"):
        raise CannotRun("it is not installed: pip install onnxruntime")
    try:
        with redirect_stderr(io.StringIO()):  # one that was built for numpy 1 prints a traceback
            import onnxruntime
    except Exception as error:  # a binary that does not fit raises errors of many kinds
        reason = f"{type(error).__name__} {error}".strip().partition("\n")[0]
        raise Broken(f"{reason}. Run `pip install --upgrade onnxruntime`") from error
    return onnxruntime


def _failure(error: Exception) -> CannotRun:
    text = str(error).strip().partition("\n")[0]
    return CannotRun(text) if re.search(RUNTIME_LIMITS, text, re.IGNORECASE) else Rejected(text)
