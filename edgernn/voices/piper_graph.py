"""Opens a Piper network so that its caller sets the noise and each phoneme's length.

As published it draws its own noise, which no seed repeats. It also garbles a word that stands
alone, having learnt from sentences. With lengths as an input it can read a whole sentence, and
give no time to any of it but the phrase.
"""

from pathlib import Path
from typing import Any

from edgernn.errors import InputError, ToolError

NOISE, STRETCH, LONGEST = "noise", "stretch", "longest"


def open_network(path: Path) -> Any:
    """An onnxruntime session with three more inputs.

    NOISE is a long vector of normal noise. Each id's length is limited to LONGEST frames, and then
    multiplied by its own element of STRETCH.
    """
    try:
        import onnx
        import onnxruntime
        from google.protobuf.message import DecodeError
    except ImportError as error:
        raise ToolError(
            'Piper needs onnx and onnxruntime. In edgernn\'s folder: pip install ".[voices]"'
        ) from error
    not_a_voice = InputError(f"{path} is not a Piper voice, or is damaged. Get it again.")
    try:
        model = onnx.load(path, load_external_data=False)
    except DecodeError as error:
        raise not_a_voice from error
    if [node.op_type for node in model.graph.node].count("Ceil") != 1:
        raise not_a_voice

    make, nodes = onnx.helper.make_node, []
    for node in model.graph.node:
        if node.op_type == "Ceil":  # rounds the lengths up to whole frames
            given, result = node.input[0], node.output[0]
            nodes += [
                make("Min", [given, LONGEST], [f"{result}/bounded"]),
                make("Mul", [f"{result}/bounded", STRETCH], [f"{result}/stretched"]),
                make("Ceil", [f"{result}/stretched"], [result]),
            ]
        elif node.op_type == "RandomNormalLike":
            given, result = node.input[0], node.output[0]
            nodes += [
                make("Shape", [given], [f"{result}/shape"]),
                make("ReduceProd", [f"{result}/shape"], [f"{result}/size"]),
                make("Constant", [], [f"{result}/start"], value_ints=[0]),
                make("Slice", [NOISE, f"{result}/start", f"{result}/size"], [f"{result}/flat"]),
                make("Reshape", [f"{result}/flat", f"{result}/shape"], [result]),
            ]
        else:
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    for name in (NOISE, STRETCH, LONGEST):
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None])
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # clips are made side by side instead
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    except Exception as error:  # onnxruntime's errors have no other base
        raise not_a_voice from error
