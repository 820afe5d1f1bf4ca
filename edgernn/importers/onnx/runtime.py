"""Run an ONNX model on onnxruntime. ONNX's own evaluator lacks most options of the cells."""

import re
from typing import Any

import numpy as np
import onnx

from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.elements import OTHER_SEQUENCE
from edgernn.importers.onnx.files import attributes_of
from edgernn.importers.onnx.walk import Walk, laid_out
from edgernn.importers.source import CannotRun, Rejected

# Later versions add only number types that edgernn refuses, but onnxruntime lags in accepting them.
IR_VERSION = 10
# How it says that the lack is its own, as for float64 cells or the newest operator set.
OWN_LIMITS = "not.implemented|not.support|unsupported|under development"
HALF_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)


class OnnxRuntime:
    """It gives the outputs of the walk's latest lowering, in the order of that graph's elements."""

    name = "onnxruntime"

    def __init__(self, walk: Walk) -> None:
        self._walk, graph = walk, walk.model.proto.graph
        types = [tensor.data_type for tensor in graph.initializer]
        types += [node.attribute[-1].i for node in graph.node if node.op_type == "Cast"]
        self.is_half_precision = any(kind in HALF_TYPES for kind in types)

    def layers(self) -> list[str]:
        outermost = {node.name for node in self._walk.model.proto.graph.node}
        return [layer for layer in self._walk.layers if layer in outermost]

    def outputs(self, inputs: Arrays, layer: str | None = None) -> list[np.ndarray]:
        walk = self._walk
        names = list(dict.fromkeys([*walk.model.outputs, *walk.places]))
        streams, calls = next(iter(inputs.values())).shape[:2]
        session, results = self._session(names), []
        for stream in range(streams):
            states = walk.initial_states()
            for call in range(calls):
                given = {name: self._tensor(name, x[stream, call]) for name, x in inputs.items()}
                try:
                    made = dict(zip(names, session.run(names, given | states), strict=True))
                except Exception as error:  # onnxruntime's errors have no base of their own
                    raise _failure(error) from error
                for pair in walk.pairs:
                    taken = [made[output].flat[place] for output, place in pair.sources]
                    states[pair.state_input].flat[pair.places] = taken
                results.append([made[name].ravel()[at] for name, at in walk.places.items()])
        return [np.reshape(output, (streams, calls, -1)) for output in zip(*results, strict=True)]

    def _tensor(self, name: str, frames: np.ndarray) -> np.ndarray:
        given = self._walk.model.inputs[name]
        places = np.arange(frames.size).reshape(-1, frames.shape[-1])
        ids = laid_out(places, self._walk.layouts[name], given).ids
        return np.where(ids == OTHER_SEQUENCE, 0, frames.ravel()[ids]).astype(given.dtype)

    def _session(self, outputs: list[str]) -> Any:
        try:
            import onnxruntime
        except ImportError as error:
            raise CannotRun("it is not installed: pip install onnxruntime") from error
        model = onnx.ModelProto()
        model.CopyFrom(self._walk.model.proto)
        model.ir_version = min(model.ir_version, IR_VERSION)
        for node in model.graph.node:
            _spell_out_padding(node)
        inner = outputs[len(self._walk.model.outputs) :]
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, inner))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        try:
            return onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise _failure(error) from error


def _failure(error: Exception) -> CannotRun:
    text = str(error).strip().splitlines()[0]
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
