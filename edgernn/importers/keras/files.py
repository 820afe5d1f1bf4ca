"""Read the layers and weights of a .keras archive or an HDF5 file, as data alone."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from edgernn.errors import InputError
from edgernn.importers.keras import weights
from edgernn.importers.keras.config import SavedLayer, parse_layer
from edgernn.importers.keras.saver import Saver
from edgernn.importers.keras.support import check_supported
from edgernn.importers.limits import LARGEST_FILE
from edgernn.importers.refusals import MISTAKES


def read_archive(path: Path) -> SavedLayer:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
            raise InputError(f"{path} unpacks to more than {LARGEST_FILE >> 20} MB, the limit.")
        metadata, config, stored = map(
            archive.read, ("metadata.json", "config.json", "model.weights.h5")
        )
    model = _parsed(path, config, Saver.named(json.loads(metadata)["keras_version"]))
    with h5py.File(io.BytesIO(stored)) as file:
        datasets = weights.datasets_in(file)
        with _unforeseen(path):
            found = weights.find_in_archive(model, datasets)
        weights.load_weights(model, found)
    return model


def read_hdf5(path: Path) -> SavedLayer:
    with h5py.File(path, locking=False) as file:
        if "model_config" not in file.attrs:
            if "layer_names" not in file.attrs and not {"layers", "vars"} & set(file):
                raise InputError(
                    f"{path} is an HDF5 file, but not one of Keras's. For calibration data, save "
                    "its arrays with numpy.save, and give that file after --calibration."
                )
            raise InputError(
                f"{path} holds weights but no model. Build the model in Keras, load the weights, "
                "and save it with model.save()."
            )
        version = _text(file.attrs.get("keras_version", "2.0"))
        saver = Saver.named(version, _text(file.attrs.get("backend", "tensorflow")))
        model = _parsed(path, file.attrs["model_config"], saver)
        if saver.hdf5_backend == "theano" and any("Conv" in layer.kind for layer in model.leaves()):
            raise InputError(
                f"{path} was saved on Theano, which runs a convolution's taps in reverse. Load and "
                "save it with Keras 2.2 on TensorFlow."
            )
        datasets, found = weights.datasets_in(file), weights.Found()
        for layer in model.layers:
            folder = f"model_weights/{layer.name}"
            if any(name.startswith(f"{folder}/") for name in datasets):
                names = map(_text, file[folder].attrs["weight_names"])
                stored = {name: datasets[f"{folder}/{name}"] for name in names}
                with _unforeseen(path):
                    found |= weights.find_in_hdf5(layer, stored)
        weights.load_weights(model, found)
    return model


def _parsed(path: Path, config: str | bytes, saver: Saver) -> SavedLayer:
    tree = json.loads(config)
    if saver.version < (2, 0):
        raise InputError(f"{path} is from Keras {saver}. Load and save it with Keras 2.")
    with _unforeseen(path):
        model = parse_layer(tree, saver)
        check_supported(model)
    return model


@contextmanager
def _unforeseen(path: Path) -> Iterator[None]:
    """The file's bytes have been read by now, so a failure is no sign of damage."""
    try:
        yield
    except MISTAKES as error:
        raise InputError(
            f"edgernn cannot follow the config in {path} ({type(error).__name__}: {error}). If "
            "Keras loads the file, the fault is edgernn's: please report it."
        ) from error


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
