"""Tell what a file is by its contents, and for one that edgernn cannot export, what to do."""

import zipfile
from pathlib import Path
from typing import Literal

import h5py

from edgernn.errors import InputError

_SAVE_AS_KERAS = 'Load it in Keras, and save it with model.save("model.keras").'
_SAVED_MODEL = f"a TensorFlow SavedModel. {_SAVE_AS_KERAS} Or convert it with tf2onnx."
_PYTORCH = "a PyTorch checkpoint or a pickle, not a Keras model. Export the model as ONNX."
_WEIGHTS = "holds weights but no model. Load them into the model, and save that as .keras or ONNX."
_ARRAYS = "a file of numpy arrays, not a model. Calibration data goes after --calibration."
# By how a file starts.
_SIGNATURES = {
    b"{": "JSON, which holds no weights. Build the model with keras.models.model_from_json, load "
    'its weights, and save it with model.save("model.keras").',
    b"\x80": _PYTORCH,
    b"\x93NUMPY": _ARRAYS,
    b"\x1f\x8b": "compressed with gzip. Unpack it first.",
    b"version https://git-lfs": "a Git LFS pointer, not the model itself. Run `git lfs pull`.",
    b"<": "a web page, not the model itself. Download the raw file.",
}
# By a name in a folder or a zip file.
_MEMBERS = {
    "model.weights.h5": "an unzipped .keras file. Zip the three files in it, not the folder "
    f"itself, as model.keras. Or: {_SAVE_AS_KERAS}",
    "saved_model.pb": _SAVED_MODEL,
    "data.pkl": _PYTORCH,
    "model.json": "a TensorFlow.js model. Give the Keras file that it was converted from.",
    "edgernn.json": "an export already. Give the model file that it was made from.",
}


def model_format(path: Path) -> Literal["hdf5", "archive", "onnx", "tflite"]:
    if path.is_dir():
        raise InputError(f"{path} is {_by_members([p.name for p in path.iterdir()], 'a folder')}")
    if h5py.is_hdf5(path):
        return "hdf5"
    with path.open("rb") as file:
        start = file.read(64)
    if start[4:8] == b"TFL3":
        return "tflite"
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if "config.json" in names:
            return "archive"
        kind = _by_members([Path(name).name for name in names], "a zip file")
        raise InputError(f"{path} is {_ARRAYS if path.suffix == '.npz' else kind}")
    if path.suffix.lower() == ".pb":
        raise InputError(f"{path} is a frozen graph or part of {_SAVED_MODEL}")
    if path.suffix.lower() in (".safetensors", ".ckpt", ".index") or ".data-0" in path.name:
        raise InputError(f"{path} {_WEIGHTS}")
    for signature, kind in _SIGNATURES.items():
        if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(signature):
            raise InputError(f"{path} is {kind}")
    if path.suffix.lower() == ".onnx" or start.startswith(b"\x08"):  # the tag of its IR version
        return "onnx"
    if path.suffix.lower() in (".keras", ".h5", ".hdf5", ".tflite"):
        kind = "TFLite" if path.suffix.lower() == ".tflite" else "Keras"
        raise InputError(
            f"{path} is damaged: it is not a whole {kind} file. Save or copy it again."
        )
    raise InputError(f"{path} is not a Keras (.keras, .h5), ONNX or TFLite model.")


def _by_members(names: list[str], container: str) -> str:
    kinds = [kind for name, kind in _MEMBERS.items() if name in names]
    return (
        kinds[0]
        if kinds
        else f"{container}, not a Keras model. Give a .keras, .h5, .onnx or .tflite file."
    )
