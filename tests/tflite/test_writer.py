"""What is in the .tflite, for rules that a desktop runtime does not enforce."""

import pytest
from ai_edge_litert import schema_py_generated as schema

from edgernn.tflite.writer import build_tflite
from tests.engines.random_models import case

Type, Operator = schema.TensorType, schema.BuiltinOperator


@pytest.mark.parametrize("kind", ["every_node", "usual_cells", "int8_io"])
def test_it_is_one_integer_step_that_cmsis_nn_can_run(kind):
    model = case(kind, 0)[0]
    file = schema.ModelT.InitFromPackedBuf(build_tflite(model, model.graph.stages[0]).to_bytes())
    (graph,) = file.subgraphs  # a WHILE would need more
    tensors = graph.tensors
    assert {t.type for t in tensors} <= {Type.INT8, Type.INT16, Type.INT32, Type.INT64, Type.BOOL}

    products = [
        operator
        for operator in graph.operators
        if file.operatorCodes[operator.opcodeIndex].builtinCode == Operator.FULLY_CONNECTED
    ]
    assert products
    for product in products:
        x, weights, bias = (tensors[index] for index in product.inputs)
        assert (x.type, weights.type, bias.type) == (Type.INT16, Type.INT8, Type.INT64)
        assert len(weights.quantization.scale) == 1

    for old, new in zip(graph.inputs[1:], graph.outputs[1:], strict=True):
        assert tensors[old].quantization.scale == tensors[new].quantization.scale
