"""Signs that a class in an HDF5 file is the user's, under the name of one of Keras's.

Such a file gives a class's name, and not its module. A subclass that changes only `call` leaves no
sign, and only expected outputs can show it.
"""

from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.merging import BY_ELEMENT


def lookalike_sign(layer: SavedLayer) -> str | None:
    """To follow "it"."""
    if layer.saver.hdf5_backend is None or "module" in layer.entry:
        return None
    missing = [setting for setting in _saved_settings(layer) if setting not in layer.config]
    if missing:
        return f"lacks the setting {missing[0]!r}"
    if layer.kind in BY_ELEMENT and not _gets_several_inputs(layer):
        return "is called on one tensor"
    return None


def _saved_settings(layer: SavedLayer) -> list[str]:
    """Those that Keras's class has in every file of this version."""
    if layer.kind == "LeakyReLU":
        return ["alpha" if layer.saver.is_keras_2 else "negative_slope"]
    if layer.kind == "ELU" and layer.saver.is_keras_2:
        return ["alpha"]
    if layer.kind.startswith(("Flatten", "Global")) and layer.version >= (2, 2, 4):
        return ["data_format"]
    return LAYERS[layer.kind].always_saved.split()


def _gets_several_inputs(layer: SavedLayer) -> bool:
    """Or, in Keras 3, a list of one. A layer of a Sequential has no calls."""
    if layer.saver.is_keras_2:
        return any(len(call.tensors) > 1 for call in layer.calls)
    return any(isinstance(given, list) for call in layer.calls for given in call.arguments)
