"""Open a model of any supported kind, and make its float graph."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from edgernn.data.arrays import Shape
from edgernn.errors import InputError, ToolError
from edgernn.formats.files import checksum_of
from edgernn.formats.notes import read_notes, read_outputs
from edgernn.graph.model import FloatGraph
from edgernn.importers.file_kinds import model_format
from edgernn.importers.keras import files as keras_files
from edgernn.importers.keras.config import OPERATION_WRAPPERS, SavedLayer
from edgernn.importers.keras.installed import LoadedFile
from edgernn.importers.keras.live import LiveModel
from edgernn.importers.keras.models import keras_source
from edgernn.importers.limits import LARGEST_FILE
from edgernn.importers.refusals import MISTAKES
from edgernn.importers.schedule.scheduler import schedule
from edgernn.importers.source import DataShapes, Source
from edgernn.importers.wiring.program import Wiring

# What the libraries raise for bytes that are not as their format says.
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, *MISTAKES)

Content = TypeVar("Content")


def open_model(model: Path | Any) -> Callable[[Wiring], Source]:
    """`model` is a file, known by its contents rather than its name, or a live Keras model.

    It is read at once. Which of its inputs are state is settled once the data is known.
    """
    if not isinstance(model, Path):
        return partial(keras_source, _saved(model), LiveModel(model))
    if not model.exists():
        raise InputError(f"There is no model file at {model}. Give one, or run `edgernn train`.")
    if model.stat().st_size > LARGEST_FILE:
        raise InputError(f"{model} is larger than {LARGEST_FILE >> 20} MB, the limit.")
    match _read(model_format, model):
        case "hdf5":
            saved = _read(keras_files.read_hdf5, model)
            return partial(keras_source, saved, LoadedFile(model, saved, is_archive=False))
        case "archive":
            saved = _read(keras_files.read_archive, model)
            if _carries_check(model):
                return partial(keras_source, saved, None)
            return partial(keras_source, saved, LoadedFile(model, saved, is_archive=True))
        case "onnx":
            if not find_spec("onnx"):
                raise ToolError("Reading an ONNX model needs onnx: pip install onnx onnxruntime")
            from edgernn.importers.onnx.files import read_onnx
            from edgernn.importers.onnx.models import onnx_source

            return partial(onnx_source, _read(read_onnx, model))
        case "tflite":
            if not find_spec("ai_edge_litert"):
                raise ToolError("Reading a .tflite model needs LiteRT: pip install ai-edge-litert")
            from edgernn.importers.tflite.files import read_tflite
            from edgernn.importers.tflite.models import tflite_source

            return partial(tflite_source, _read(read_tflite, model))


def model_checksum(path: Path) -> str:
    """Of a model that has been opened: its file's SHA-256, chained with any file of weights."""
    checksum = checksum_of(path)
    if model_format(path) == "onnx":
        from edgernn.importers.onnx.files import weight_files

        for file in weight_files(path):
            checksum = hashlib.sha256(checksum + checksum_of(file)).digest()
    return checksum.hex()


def _carries_check(path: Path) -> bool:
    """Whether training saved some inputs, and what Keras gave for them."""
    _, inputs = read_notes(path)
    return inputs is not None and read_outputs(path) is not None


def _read(reader: Callable[[Path], Content], path: Path) -> Content:
    try:
        return reader(path)
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except DAMAGE as error:
        raise InputError(
            f"{path} is damaged or incomplete ({type(error).__name__}: {error}). "
            "Save or copy it again."
        ) from error


def _saved(model: Any) -> SavedLayer:
    if not getattr(model, "built", False):
        raise InputError("The model must be a path, or a Keras model that has been built.")
    # Keras 2 cannot put every call of a TensorFlow function in an archive.
    has_calls = any(
        type(layer).__name__ in OPERATION_WRAPPERS for layer in getattr(model, "layers", [])
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.h5" if has_calls else "model.keras")
        try:
            model.save(path, **{"include_optimizer": False} if has_calls else {})
        except MISTAKES as error:
            raise InputError(f"Keras cannot save the model: {error}") from error
        return (keras_files.read_hdf5 if has_calls else keras_files.read_archive)(path)


def data_inputs(source: Source, feedback: str | None) -> dict[str, Shape | None]:
    """The shapes of the inputs that the user has to supply."""
    shapes = dict(source.input_shapes)
    if feedback is None:
        return shapes
    if feedback not in shapes or len(shapes) == 1:
        raise InputError(
            f"--feedback must name a decoder's input beside the encoder's, not {feedback!r}. "
            f"The model's inputs are {list(shapes)}."
        )
    shape = shapes.pop(feedback) or ()
    if len(shape) != 2 or None in shape:
        raise InputError(
            f"The input {feedback!r} must have a fixed shape (steps, features) to be fed back, "
            f"not {shape}. For token ids, leave out --feedback and pick each in your firmware."
        )
    return shapes


def settled_shapes(source: Source, data: DataShapes, feedback: str | None = None) -> DataShapes:
    """The data's shapes, without the axis of sequences, fill in what the model leaves open."""
    shapes = {}
    for name, declared in source.input_shapes.items():
        given = declared if name == feedback else data[name]
        sizes = zip(declared or given or (), given or (), strict=True)
        shapes[name] = tuple(stated or size or 1 for stated, size in sizes)
    return shapes


def float_graph(source: Source, data: DataShapes, feedback: str | None = None) -> FloatGraph:
    """The input named `feedback` becomes the model's output of one step before."""
    graph = source.graph_for(settled_shapes(source, data, feedback))
    return schedule(graph, feedback, source.clips_cells)
