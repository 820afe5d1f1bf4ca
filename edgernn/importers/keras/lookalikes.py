"""Signs that a class in an HDF5 file is the user's own, under the name of one of Keras's.

Such a file gives a class's name, and not its module. A subclass that changes only `call` leaves no
sign, and only expected outputs can show it.
"""

from edgernn.importers.keras.config import Layer
from edgernn.importers.keras.terms import MERGES

# Settings that every Keras saves for these classes.
_ALWAYS_SAVED = {
    "Activation": "activation",
    "AdditiveAttention Attention": "use_scale",
    "AveragePooling1D AveragePooling2D MaxPooling1D MaxPooling2D": "pool_size strides padding",
    "BatchNormalization LayerNormalization": "axis epsilon center scale gamma_initializer",
    "Bidirectional": "layer merge_mode",
    "Concatenate Normalization Softmax": "axis",
    "Conv1D Conv2D": "filters kernel_size strides padding activation kernel_initializer",
    "Cropping1D Cropping2D": "cropping",
    "Dense": "units activation use_bias kernel_initializer",
    "DepthwiseConv1D DepthwiseConv2D SeparableConv1D SeparableConv2D": "strides padding",
    "Dot": "axes normalize",
    "Dropout GaussianDropout SpatialDropout1D SpatialDropout2D": "rate",
    "Embedding": "input_dim output_dim mask_zero embeddings_initializer",
    "GaussianNoise": "stddev",
    "GRU LSTM SimpleRNN": "units activation return_sequences recurrent_initializer",
    "GRUCell LSTMCell SimpleRNNCell": "units activation recurrent_initializer",
    "Masking": "mask_value",
    "Permute": "dims",
    "PReLU": "shared_axes",
    "ReLU": "max_value",
    "RepeatVector": "n",
    "Rescaling": "scale offset",
    "Reshape": "target_shape",
    "RNN": "cell return_sequences",
    "TimeDistributed": "layer",
    "UpSampling1D": "size",
    "ZeroPadding1D ZeroPadding2D": "padding",
}
_SETTINGS = {kind: text.split() for kinds, text in _ALWAYS_SAVED.items() for kind in kinds.split()}


def lookalike_sign(layer: Layer) -> str | None:
    """To follow "it"."""
    if layer.saver.hdf5_backend is None or "module" in layer.entry:
        return None
    missing = [setting for setting in _settings_of(layer) if setting not in layer.config]
    if missing:
        return f"lacks the setting {missing[0]!r}"
    if layer.kind in (*MERGES, "Average") and not _gets_several_inputs(layer):
        return "is called on one tensor"
    return None


def _settings_of(layer: Layer) -> list[str]:
    if layer.kind == "LeakyReLU":
        return ["alpha" if layer.version < (3, 0) else "negative_slope"]
    if layer.kind == "ELU" and layer.version < (3, 0):
        return ["alpha"]
    if layer.kind.startswith(("Flatten", "Global")) and layer.version >= (2, 2, 4):
        return ["data_format"]
    return _SETTINGS.get(layer.kind, [])


def _gets_several_inputs(layer: Layer) -> bool:
    """Or, in Keras 3, a list of one. A layer of a Sequential has no calls."""
    if layer.version >= (3, 0):
        return any(isinstance(given, list) for call in layer.calls for given in call.arguments)
    return any(len(call.tensors) > 1 for call in layer.calls)
