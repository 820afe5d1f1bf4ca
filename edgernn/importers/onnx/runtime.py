"""Run an ONNX model on onnxruntime. ONNX's own evaluator lacks most options of the cells."""

import io
import re
from contextlib import redirect_stderr
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx

from edgernn.graph.buffers import Arrays
from edgernn.importers.onnx.files import attributes_of
from edgernn.importers.source import Broken, CannotRun, Rejected
from edgernn.importers.tracing.program import INSPECTED

# Later versions add only number types that edgernn refuses, but onnxruntime lags in accepting them.
IR_VERSION = 10
# How it says that the lack is its own, as for float64 cells or the newest operator set.
OWN_LIMITS = "not.implemented|not.support|unsupported|under development"


class OnnxSession:
    def __init__(self, given: onnx.ModelProto, layer: str | None) -> None:
        onnxruntime = _imported()
        model = onnx.ModelProto()
        model.CopyFrom(given)
        model.ir_version = min(model.ir_version, IR_VERSION)
        self._tensors = {output.name: output.name for output in model.graph.output}
        for node in model.graph.node:
            _spell_out_padding(node)
            if node.name == layer:
                name = self._tensors[INSPECTED] = next(filter(None, node.output))
                inner = [] if name in self._tensors else [name]
                model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, inner))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors have no base of their own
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
    return CannotRun(text) if re.search(OWN_LIMITS, text, re.IGNORECASE) else Rejected(text)


def _spell_out_padding(node: onnx.NodeProto) -> None:
    """onnxruntime lacks a dilated SAME_UPPER convolution, which PyTorch's padding="same" writes."""
    options = attributes_of(node)
    is_dilated = max(options.get("dilations", [1])) > 1 == max(options.get("strides", [1]))
    if is_dilated and options.get("auto_pad") == b"SAME_UPPER" and "kernel_shape" in options:
        reach = (np.array(options["kernel_shape"]) - 1) * options["dilations"]
        options |= {"auto_pad": "NOTSET", "pads": [*(reach // 2), *(reach - reach // 2)]}
        del node.attribute[:]
        node.attribute.extend(onnx.helper.make_attribute(*option) for option in options.items())
