"""Import an ONNX model."""

import onnx

from edgernn.importers.onnx.program import OnnxProgram
from edgernn.importers.onnx.quantized.models import quantized_source
from edgernn.importers.onnx.quantized.twin import is_quantized
from edgernn.importers.source import Source
from edgernn.importers.wiring.choice import source_for
from edgernn.importers.wiring.program import Wiring


def onnx_source(model: onnx.ModelProto, wiring: Wiring) -> Source:
    if is_quantized(model):
        return quantized_source(model, wiring)
    return source_for(OnnxProgram(model, wiring.fixed), wiring)
