"""Tell what a file is by its contents, and for one that edgernn cannot export, what to do."""

import json
import zipfile
from pathlib import Path
from typing import Literal

import h5py

from edgernn.errors import InputError

_SAVE = 'model.save("model.keras")'
_TO_ONNX = 'torch.onnx.export(model.eval(), (example_input,), "model.onnx", dynamo=False)'
_SOURCE = "Give the Keras, ONNX or .tflite model that it was converted from."

_KERAS_SAVED_MODEL = (
    "a SavedModel of Keras 2, which Keras 3 does not load. After pip install tf-keras, "
    'tf_keras.models.load_model(FOLDER, compile=False).save("model.h5") makes a file to export.'
)
_SAVED_MODEL = (
    "a TensorFlow SavedModel. After pip install tf2onnx, convert it: python -m tf2onnx.convert "
    "--saved-model FOLDER --output model.onnx"
)
_FROZEN_GRAPH = (
    "a frozen TensorFlow graph. After pip install tf2onnx, convert it: python -m tf2onnx.convert "
    "--graphdef FILE --inputs INPUT:0 --outputs OUTPUT:0 --output model.onnx"
)
_CHECKPOINT = (
    f"a PyTorch checkpoint, not a Keras model. Load it into its model, and run {_TO_ONNX}."
)
_TORCHSCRIPT = f"a TorchScript model. Run model = torch.jit.load(FILE), and then {_TO_ONNX}."
_EXPORTED_PROGRAM = (
    "a program of torch.export. After pip install onnxscript, convert it with "
    'torch.onnx.export(torch.export.load(FILE), f="model.onnx").'
)
_PICKLE = (
    "a pickle, which edgernn does not open, because that would run its code. Load it yourself. "
    f"For a Keras model, run {_SAVE}, and for PyTorch, {_TO_ONNX}."
)
_WEIGHTS = (
    f"a file of weights but no model. Load them into the model. Then, in Keras, run {_SAVE}, or in "
    f"PyTorch, {_TO_ONNX}."
)
_ARRAYS = "a file of numpy arrays, not a model. Calibration data goes after --calibration."
_TENSORFLOW_JS = f"a TensorFlow.js model. {_SOURCE}"
_CORE_ML = f"a Core ML model. {_SOURCE}"
_EXPORT = "an export already. Give the model file that it was made from."
_C_ARRAY = (
    "C source. If it is a model as an array of bytes, give the .tflite that it was made from."
)

# By all of the keys that a JSON object has at its top, among others.
_JSON_KEYS = {
    "architecture weights": "a Neural Amp Modeler profile. After pip install neural-amp-modeler, "
    f"run model = nam.models.init_from_nam(json.load(open(FILE))), and then {_TO_ONNX}, with an "
    "input of (1, samples). Calibration data is (sequences, samples, 1).",
    "model_data state_dict": "a guitar amplifier's PyTorch weights as JSON, as GuitarML's tools "
    'write them. "Other files" in docs/models.md has the lines that make ONNX of it.',
    "in_shape layers": "an RTNeural or AIDA-X model, which lists the weights of Keras layers. "
    f"Build those layers in Keras, give each its list with set_weights, and run {_SAVE}.",
    "modelTopology": _TENSORFLOW_JS,
    "class_name config": "a Keras model's JSON, which holds no weights. Build the model with "
    "keras.models.model_from_json (for Keras 2, tf_keras.models.model_from_json), call its "
    'load_weights, and run model.save("model.h5").',
    "weight_map": _WEIGHTS,
}
# By how a file starts.
_SIGNATURES = {
    b"\x80": _PICKLE,
    b"\x93NUMPY": _ARRAYS,
    b"\x1f\x8b": "compressed with gzip. Unpack it first.",
    b"version https://git-lfs": "a Git LFS pointer, not the model itself. Run `git lfs pull`.",
    b"<?xml": f"XML, as OpenVINO writes. {_SOURCE}",
    b"<": "a web page, not the model itself. Download the raw file.",
}
# By the four bytes that name the schema of a FlatBuffer.
_SCHEMAS = {
    b"ORTM": "in onnxruntime's ORT format. Give the .onnx file that it was converted from.",
    b"ET12": f"an ExecuTorch program. Take its PyTorch model, and run {_TO_ONNX}.",
}
_SUFFIXES = {
    **dict.fromkeys([".safetensors", ".index"], _WEIGHTS),
    **dict.fromkeys([".c", ".cc", ".cpp", ".h"], _C_ARRAY),
    ".mlmodel": _CORE_ML,
}
# By a name in a folder or a zip file. The first that is there counts.
_MEMBERS = {
    "edgernn.json": _EXPORT,
    "model.weights.h5": "an unzipped .keras file. Zip the three files in it, not the folder "
    "itself, as model.keras.",
    "keras_metadata.pb": _KERAS_SAVED_MODEL,
    "saved_model.pb": _SAVED_MODEL,
    "archive_format": _EXPORTED_PROGRAM,
    "serialized_exported_program.json": _EXPORTED_PROGRAM,
    "constants.pkl": _TORCHSCRIPT,
    "data.pkl": _CHECKPOINT,
    "model.json": _TENSORFLOW_JS,
    "Manifest.json": _CORE_ML,
    **dict.fromkeys(["checkpoint", "model.safetensors", "pytorch_model.bin"], _WEIGHTS),
}


def model_format(path: Path) -> Literal["hdf5", "archive", "onnx", "tflite"]:
    if path.is_dir():
        raise InputError(f"{path} is {_by_members([p.name for p in path.iterdir()], 'a folder')}")
    with path.open("rb") as file:
        start = file.read(64)
    suffix = path.suffix.lower()
    if start[4:8] == b"TFL3":
        return "tflite"
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if "config.json" in names and "metadata.json" in names:
            return "archive"
        kind = _by_members([Path(name).name for name in names], "a zip file")
        raise InputError(f"{path} is {_ARRAYS if suffix == '.npz' else kind}")
    if h5py.is_hdf5(path):  # which also says yes to an archive whose weights lie at certain places
        return "hdf5"
    if other := _other_kind(path, start):
        raise InputError(f"{path} is {other}")
    if suffix == ".onnx" or start.startswith(b"\x08"):  # the tag of its IR version
        return "onnx"
    if suffix in (".keras", ".h5", ".hdf5", ".tflite"):
        kind = "TFLite" if suffix == ".tflite" else "Keras"
        raise InputError(
            f"{path} is damaged: it is not a whole {kind} file. Save or copy it again."
        )
    raise InputError(f"{path} is not a Keras (.keras, .h5), ONNX or TFLite model.")


def _other_kind(path: Path, start: bytes) -> str | None:
    suffix, text = path.suffix.lower(), start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if path.name in ("saved_model.pb", "keras_metadata.pb", "fingerprint.pb"):
        is_keras = path.with_name("keras_metadata.pb").exists()
        return f"part of {_KERAS_SAVED_MODEL if is_keras else _SAVED_MODEL}"
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if ".data-0" in path.name:  # of a TensorFlow checkpoint
        return _WEIGHTS
    if text.startswith(b"{"):
        return _by_keys(path)
    for signature, kind in _SIGNATURES.items():
        if text.startswith(signature):
            return kind
    return _FROZEN_GRAPH if suffix == ".pb" and start[:1] != b"\x08" else _SCHEMAS.get(start[4:8])


def _by_keys(path: Path) -> str:
    if path.name == "edgernn.json":
        return f"part of {_EXPORT}"
    content = json.loads(path.read_bytes())
    for keys, kind in _JSON_KEYS.items():
        if all(key in content for key in keys.split()):
            return kind
    return "JSON of no kind that edgernn knows. Give a .keras, .h5, .onnx or .tflite file."


def _by_members(names: list[str], container: str) -> str:
    for name, kind in _MEMBERS.items():
        if name in names:
            return kind
    return f"{container}, not a Keras model. Give a .keras, .h5, .onnx or .tflite file."
