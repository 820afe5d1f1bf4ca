"""Read the layers and weights of a .keras archive or an HDF5 file, as data alone."""

import io
import json
import re
import zipfile
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

from edgernn.errors import InputError
from edgernn.importers.keras_config import Layer, Version, parse_layer
from edgernn.importers.keras_support import check_supported
from edgernn.importers.source import LARGEST_FILE, check_weight_count, checked_weights

Datasets = dict[str, h5py.Dataset]  # by path
Stored = list[tuple[Layer, list[h5py.Dataset]]]

# Where in a layer's group an archive keeps its weights, in Keras's order.
HOLDERS = ("", "cell/", "layer/", "forward_layer/cell/", "backward_layer/cell/")
OLD_LAYERS = "_layer_checkpoint_dependencies"  # Keras 2.13's group, where the counts go in twos


def read_archive(path: Path) -> Layer:
    with zipfile.ZipFile(path) as archive:
        if "config.json" not in archive.namelist():
            raise InputError(
                f"{path} is a zip file, but not a Keras model. Export a PyTorch model as ONNX."
            )
        if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
            raise InputError(f"{path} unpacks to more than {LARGEST_FILE >> 20} MB, the limit.")
        version = json.loads(archive.read("metadata.json"))["keras_version"]
        model = parse_layer(json.loads(archive.read("config.json")), _version(version))
        check_supported(model)
        with h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as file:
            _load(_find_by_class(model, "", _datasets(file)))
    # A layer that nested models share is stored only with the first of them.
    loaded = {layer.name: layer for layer in model.leaves() if layer.weights}
    for layer in model.leaves():
        if not layer.weights and layer.name in loaded and layer.kind == loaded[layer.name].kind:
            layer.weights = loaded[layer.name].weights
    return model


def read_hdf5(path: Path) -> Layer:
    with h5py.File(path, locking=False) as file:
        if "model_config" not in file.attrs:
            raise InputError(
                f"{path} holds weights but no model. Build the model in Keras, load the weights, "
                "and save it with model.save()."
            )
        version = _version(_text(file.attrs.get("keras_version", "2.0")))
        model = parse_layer(json.loads(_text(file.attrs["model_config"])), version)
        check_supported(model)
        datasets, stored = _datasets(file), []
        for layer in model.layers:
            folder = f"model_weights/{layer.name}"
            if any(name.startswith(f"{folder}/") for name in datasets):
                names = map(_text, file[folder].attrs["weight_names"])
                stored += _find_by_name(layer, {n: datasets[f"{folder}/{n}"] for n in names})
        _load(stored)
    return model


def _datasets(file: h5py.File) -> Datasets:
    """The arrays that are really in this file: links to other files are not followed."""
    found = {}

    def note(path: str, member: object) -> None:
        if isinstance(member, h5py.Dataset):
            found[path.replace("\\", "/")] = member  # Keras 2 on Windows wrote backslashes

    file.visititems(note)
    return found


def _find_by_class(model: Layer, folder: str, datasets: Datasets) -> Stored:
    """An archive files each layer under its class name and a count, not under its own name."""
    stored: Stored = []
    seen: Counter[str] = Counter()
    for layer in model.layers:
        key = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", layer.kind).lower()
        own = f"{folder}layers/{key}_{seen[key]}/" if seen[key] else f"{folder}layers/{key}/"
        if not any(path.startswith(own) for path in datasets):
            own = f"{folder}{OLD_LAYERS}/{key}{f'_{2 * seen[key]}' if seen[key] else ''}/"
        seen[key] += 1
        paths = [f"{own}{holder}vars/{index}" for holder in HOLDERS for index in range(8)]
        stored.append((layer, [datasets[path] for path in paths if path in datasets]))
        stored += _find_by_class(layer, own, datasets)
    return stored


def _find_by_name(layer: Layer, datasets: Datasets) -> Stored:
    """A nested model's weights lie together, and only their paths tell whose they are."""
    if not layer.layers:
        return [(layer, list(datasets.values()))]
    leaves = layer.leaves()
    names = {leaf.name for leaf in leaves}

    def owner(path: str) -> str | None:
        scopes = path.split("/")[:-1]
        # TensorFlow 1 numbered a scope whose name was taken, as after loading a model twice.
        scopes += [re.sub(r"_\d+$", "", scope) for scope in scopes]
        return next((scope for scope in scopes if scope in names), None)

    return [
        (leaf, [dataset for path, dataset in datasets.items() if owner(path) == leaf.name])
        for leaf in leaves
    ]


def _load(stored: Stored) -> None:
    check_weight_count(sum(dataset.size for _, datasets in stored for dataset in datasets))
    for layer, datasets in stored:
        layer.weights = [_array(dataset, layer) for dataset in datasets]


def _array(dataset: h5py.Dataset, layer: Layer) -> np.ndarray:
    is_count = dataset.ndim == 0  # Normalization keeps one
    if dataset.external or dataset.is_virtual or (dataset.dtype.kind != "f" and not is_count):
        raise InputError(f"Layer {layer.name!r} does not hold float weights. Save it in float32.")
    return checked_weights(np.asarray(dataset[()]), layer.name)


def _version(text: str) -> Version:
    version = tuple(map(int, text.split(".")[:2]))
    if version < (2, 0):
        raise InputError(f"The model is from Keras {text}. Load and save it with Keras 2.")
    return version


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
