"""Find each weight of each layer in a Keras file, by name, and read it."""

import re
from collections import Counter

import h5py
import numpy as np

from edgernn.errors import InputError
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.cells import CELL_KINDS, STACK
from edgernn.importers.limits import check_weight_count, checked_weights

Datasets = dict[str, h5py.Dataset]  # by path in a file, or by the name of a weight
Found = dict[SavedLayer, Datasets]

OLD_LAYERS = "_layer_checkpoint_dependencies"  # Keras 2.13's group, where the counts go in twos
ONLY_FOR_TRAINING = ("count", "moving_stddev", "renorm_", "seed_generator_state")


def weight_names(layer: SavedLayer) -> list[str]:
    """What a layer with this config must have, in the order that Keras makes them."""
    states_statistics = layer.kind == "Normalization" and layer.config.get("mean") is not None
    if layer.origin == "operation" or layer.kind not in LAYERS or states_statistics:
        return []
    entries = (entry.partition("?") for entry in LAYERS[layer.kind].weights.split())
    return [name for name, _, setting in entries if layer.config.get(setting, True)]


def datasets_in(file: h5py.File) -> Datasets:
    """The arrays that are really in this file: links to other files are not followed."""
    found = {}

    def note(path: str, member: object) -> None:
        if isinstance(member, h5py.Dataset):
            found[path.replace("\\", "/")] = member  # Keras 2 on Windows wrote backslashes

    file.visititems(note)
    return found


def is_inside(dataset: h5py.Dataset) -> bool:
    """Reading any other would open the files that it names."""
    return not (dataset.external or dataset.is_virtual)


def find_in_archive(model: SavedLayer, datasets: Datasets) -> Found:
    """An archive files a layer under its class and a count, and numbers the layer's weights."""
    found = _numbered_in_model(model, "", datasets)
    stored = [core for core, arrays in found.items() if arrays]
    for core in found.keys() - stored:  # a layer that is shared is stored where it is first met
        twins = [other for other in stored if (other.name, other.kind) == (core.name, core.kind)]
        found[core] = found[twins[0]] if len(twins) == 1 else {}
    return found


def _numbered_in_model(model: SavedLayer, folder: str, datasets: Datasets) -> Found:
    found: Found = {}
    layers = [layer for layer in model.layers if layer.origin != "operation"]
    for layer, place in zip(layers, _folders(layers, folder, "layers", datasets), strict=True):
        found |= _numbered(layer, place, datasets) | _numbered_in_model(layer, place, datasets)
    return found


def _folders(layers: list[SavedLayer], folder: str, group: str, datasets: Datasets) -> list[str]:
    folders, seen = [], Counter[str]()
    for layer in layers:
        key = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", layer.kind).lower()
        count = seen[key]
        place = f"{folder}{group}/{key}{f'_{count}' if count else ''}/"
        if not any(path.startswith(place) for path in datasets):
            place = f"{folder}{OLD_LAYERS}/{key}{f'_{2 * count}' if count else ''}/"
        seen[key] += 1
        folders.append(place)
    return folders


def _numbered(layer: SavedLayer, folder: str, datasets: Datasets) -> Found:
    attributes = {"Bidirectional": ["forward_layer", "backward_layer"], "RNN": ["cell"]}
    found: Found = {}
    folders = [f"{folder}{name}/" for name in attributes.get(layer.kind, ["layer"])]
    if layer.kind == STACK:
        folders = _folders(layer.wrapped, folder, "cells", datasets)
    elif layer.wraps_model:
        folders = _folders(layer.wrapped, folders[0], "layers", datasets)
    for inner, place in zip(layer.wrapped, folders, strict=False):
        found |= _numbered(inner, place, datasets)
    if layer.wrapped:
        return found
    folder += "cell/vars/" if layer.kind in CELL_KINDS else "vars/"
    names = weight_names(layer)
    has_statistics = layer.kind == "Normalization" or layer.config.get("renorm")
    if names and not has_statistics:  # finding one too many shows a class of the user's
        names.append(f"weight {len(names) + 1}")
    paths = {name: f"{folder}{index}" for index, name in enumerate(names)}
    return {layer: {name: datasets[path] for name, path in paths.items() if path in datasets}}


def find_in_hdf5(layer: SavedLayer, datasets: Datasets) -> Found:
    """A layer's weights lie together, trainable ones first, so only their paths tell them apart."""
    leaves = layer.leaves()
    names = {leaf.name for leaf in leaves}

    def owner(path: str) -> str | None:
        scopes = path.split("/")[:-1]
        # TensorFlow 1 numbered a scope whose name was taken, as after loading a model twice.
        scopes += [re.sub(r"_\d+$", "", scope) for scope in scopes]
        # Keras 2 gives the weights of a Normalization no scope.
        unscoped = [leaf.name for leaf in leaves if _name_in(path) in weight_names(leaf)]
        guesses = unscoped if layer.layers else [layer.name]
        fallback = guesses[0] if len(guesses) == 1 else None
        return next((scope for scope in scopes if scope in names), fallback)

    found: Found = {}
    for leaf in leaves:
        of_leaf = [path for path in datasets if owner(path) == leaf.name]
        for core, paths in zip(leaf.cores(), _by_core(leaf, of_leaf), strict=True):
            found[core] = {_name_in(path): datasets[path] for path in paths}
            if len(found[core]) < len(paths):
                raise InputError(
                    f"The names in the file do not tell the weights of layer {leaf.name!r} apart. "
                    "Give each layer a different name, or save the model as .keras."
                )
    return found


def _by_core(layer: SavedLayer, paths: list[str]) -> list[list[str]]:
    """The paths of each of the layer's cores."""
    if layer.kind == "Bidirectional":
        shares = _directions(layer, paths)
    elif layer.kind == "TimeDistributed" and len(layer.wrapped) == 1:
        shares = [paths]
    elif layer.kind == "TimeDistributed":
        shares = [[p for p in paths if part.name in p.split("/")[:-1]] for part in layer.wrapped]
    else:
        return _stacked(layer, paths)
    parts = zip(layer.wrapped, shares, strict=True)
    return [group for part, share in parts for group in _by_core(part, share)]


def _stacked(layer: SavedLayer, paths: list[str]) -> list[list[str]]:
    """The paths of each of the cells that a layer stacks."""
    cells = layer.cores()
    if len(cells) == 1:
        return [paths]
    named = [[path for path in paths if cell.name in path.split("/")[-2:-1]] for cell in cells]
    if any(named) or layer.kind != "RNN":
        return named
    # TensorFlow 1 gave cells no scope, and numbered their weights: kernel, kernel_1, kernel_2.
    groups: list[list[str]] = [[] for _ in cells]
    for name in dict.fromkeys(map(_name_in, paths)):
        alike = sorted((path for path in paths if _name_in(path) == name), key=_numbers_in)
        owners = [place for place, cell in enumerate(cells) if name in weight_names(cell)]
        for count, path in enumerate(alike):  # the last cell gets any that are left over
            groups[owners[count] if count < len(owners) else -1].append(path)
    return groups


def _numbers_in(path: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"_(\d+)", path)]


def _name_in(path: str) -> str:
    return re.sub(r"^depthwise_|(_\d+)?(:\d+)?$", "", path.rpartition("/")[2])


def _directions(layer: SavedLayer, paths: list[str]) -> list[list[str]]:
    """The forward layer's paths, and the backward layer's, which may have any name."""
    scopes = [path.split("/")[:-1] for path in paths]
    shared = set.intersection(*map(set, scopes)) if scopes else set()
    forward = [
        path
        for path, its_scopes in zip(paths, scopes, strict=True)
        if any(scope.startswith("forward_") for scope in set(its_scopes) - shared)
    ]
    # Keras 2.0 named neither side. It could not freeze just one, so the forward one comes first.
    forward = forward or paths[: len(weight_names(layer.cores()[0]))]
    return [forward, [path for path in paths if path not in forward]]


def load_weights(model: SavedLayer, found: Found) -> None:
    check_weight_count(sum(array.size for arrays in found.values() for array in arrays.values()))
    for leaf in model.leaves():
        for core in leaf.cores():
            arrays, wanted = found.get(core, {}), weight_names(core)
            stored = [name for name in arrays if not name.startswith(ONLY_FOR_TRAINING)]
            if any(name.startswith("lora_") for name in stored):
                raise InputError(
                    f"Layer {leaf.name!r} has LoRA weights, which an HDF5 file keeps apart from "
                    "the layer's weights. Save the model as .keras, which adds them together."
                )
            if set(stored) != set(wanted):
                raise InputError(
                    f"Layer {leaf.name!r} has the weights {stored}, but Keras's {core.kind} has "
                    f"{wanted}. If it is a custom class, replace it; if not, save it again."
                )
            core.weights = {name: _array(arrays[name], leaf) for name in wanted}
            _check_size(core, leaf)


def _check_size(core: SavedLayer, leaf: SavedLayer) -> None:
    if "recurrent_kernel" in core.weights:
        stated, found = core.config["units"], len(core.weights["recurrent_kernel"])
    elif core.kind in ("Dense", "Conv1D", "Conv2D"):
        stated = core.config.get("units") or core.config["filters"]
        found = core.weights["kernel"].shape[-1]
    else:
        return
    if found != stated:
        raise InputError(
            f"Layer {leaf.name!r} has weights for {found} units, where Keras's {core.kind} would "
            f"have {stated}. If it is a custom class, replace it; if not, save it again."
        )


def _array(dataset: h5py.Dataset, layer: SavedLayer) -> np.ndarray:
    if not is_inside(dataset) or dataset.dtype.kind != "f":
        raise InputError(f"Layer {layer.name!r} does not hold float weights. Save it in float32.")
    return checked_weights(np.asarray(dataset[()]), layer.name)
