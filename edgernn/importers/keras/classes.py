"""Each class of Keras layer: its settings, its weights, and the functions that give its meaning."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edgernn.importers.keras import direct_layers as direct
from edgernn.importers.keras import traced_layers as traced
from edgernn.importers.keras.config import Call, Layer
from edgernn.importers.keras.recurrent import CELL_KINDS, bidirectional, recurrent
from edgernn.importers.keras.terms import MERGES
from edgernn.importers.lowering import windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor
from edgernn.importers.lowering.ids import Operand
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import Tape


@dataclass(frozen=True)
class LayerClass:
    trace: Callable[[Tape, Layer, list[Operand]], list[Operand]]
    # Only a layer that has to follow masks needs this second form.
    lower: Callable[[GraphBuilder, Layer, Call, list[Tensor]], list[Tensor]] | None = None
    settings: str = ""  # those that are read, or that make no difference outside training
    # In the order that Keras makes them. One written as name?setting goes with that setting.
    weights: str = ""
    is_by_frame: bool = False  # so TimeDistributed may wrap its `lower`


Trace = Callable[[Tape, Layer, Operand], Operand]
Lower = Callable[[GraphBuilder, Layer, Tensor], Tensor]

ONLY_IN_TRAINING = (
    *("Dropout", "SpatialDropout1D", "SpatialDropout2D", "AlphaDropout", "GaussianDropout"),
    *("GaussianNoise", "ActivityRegularization", "Identity"),
)
END_MASKS = (
    *("Conv1D", "DepthwiseConv1D", "SeparableConv1D", "AveragePooling1D", "MaxPooling1D"),
    *("Dot", "Flatten", "GlobalMaxPooling1D", "Permute", "Reshape", "UpSampling1D"),
)


def _single(trace: Trace, lower: Lower | None, settings: str, weights: str = "") -> LayerClass:
    """A layer of one input and one output."""
    return LayerClass(
        lambda tape, layer, inputs: [trace(tape, layer, inputs[0])],
        (lambda build, layer, _, inputs: [lower(build, layer, inputs[0])]) if lower else None,
        settings,
        weights,
    )


def _by_frame(trace: Trace, lower: Lower, settings: str, weights: str = "") -> LayerClass:
    return replace(_single(trace, lower, settings, weights), is_by_frame=True)


def _trace_each_step(tape: Tape, layer: Layer, x: Operand) -> Operand:
    leading, y = ops.shape_of(x)[:2], ops.moved(x, lambda own: own.reshape(-1, *own.shape[2:]))
    for inner in layer.wrapped:
        y = LAYERS[inner.kind].trace(tape, inner, [y])[0]
    return ops.moved(y, lambda own: own.reshape(*leading, *own.shape[1:]))


def _lower_each_step(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    windows.need_sequence(x)
    inner = layer.wrapped[0]
    if np.ravel(inner.config.get("axis", [])).tolist() == [1]:  # it counts axes without time
        inner = replace(inner, config=inner.config | {"axis": -1})
    lower = LAYERS[inner.kind].lower
    assert lower
    return replace(lower(build, inner, Call([], {}), [x.unmasked()])[0], mask=x.mask)


def _in_1d_and_2d(name: str, own: LayerClass) -> dict[str, LayerClass]:
    own = replace(own, settings=f"{own.settings} data_format")
    return {f"{name}1D": own, f"{name}2D": replace(own, lower=None)}


_RNN = "return_sequences return_state go_backwards stateful zero_output_for_mask unroll use_cudnn"
_CELL = (
    "units activation recurrent_activation use_bias dropout recurrent_dropout implementation "
    "enable_caching_device input_dim"
)
_OWN = {"gru": "reset_after", "lstm": "unit_forget_bias"}
_LORA = "lora_rank lora_alpha"  # an archive holds the weights with LoRA's part added
_CONVOLUTION = f"filters kernel_size strides padding dilation_rate activation use_bias {_LORA}"
_DEPTHWISE = f"{_CONVOLUTION} depth_multiplier"
_KERNEL, _GAMMA = "kernel bias?use_bias", "gamma?scale beta?center"
_POOLING = _single(traced.pooling, direct.pooling, "pool_size strides padding")
_GLOBAL_POOLING = _single(traced.global_pooling, direct.global_pooling, "keepdims")
_BATCH_NORMALIZATION = _by_frame(
    traced.scaling,
    direct.scaling,
    "axis epsilon center scale momentum synchronized fused renorm renorm_clipping renorm_momentum "
    "virtual_batch_size",
    f"{_GAMMA} moving_mean moving_variance",
)

LAYERS: dict[str, LayerClass] = {
    **dict.fromkeys(
        ONLY_IN_TRAINING,
        _by_frame(
            lambda *given: given[2], lambda *given: given[2], "rate noise_shape stddev l1 l2"
        ),
    ),
    **{
        name: LayerClass(
            traced.recurrent,
            recurrent,
            f"{_RNN} {_CELL} {_OWN.get(kind, '')}",
            "kernel recurrent_kernel bias?use_bias",
        )
        for name, kind in CELL_KINDS.items()
    },
    **dict.fromkeys([*MERGES, "Average"], LayerClass(traced.merge, direct.merge)),
    **dict.fromkeys(
        ["AdditiveAttention", "Attention"],
        LayerClass(traced.attention, None, "use_scale dropout", "scale?use_scale"),
    ),
    **_in_1d_and_2d("AveragePooling", _POOLING),
    **_in_1d_and_2d(
        "Conv", _single(traced.convolution, direct.convolution, f"{_CONVOLUTION} groups", _KERNEL)
    ),
    **_in_1d_and_2d("Cropping", _single(traced.padding, direct.cropping, "cropping")),
    **_in_1d_and_2d("DepthwiseConv", _single(traced.convolution, None, _DEPTHWISE, _KERNEL)),
    **_in_1d_and_2d("GlobalAveragePooling", _GLOBAL_POOLING),
    **_in_1d_and_2d("GlobalMaxPooling", _GLOBAL_POOLING),
    **_in_1d_and_2d("MaxPooling", _POOLING),
    **_in_1d_and_2d(
        "SeparableConv",
        _single(traced.convolution, None, _DEPTHWISE, "kernel pointwise_kernel bias?use_bias"),
    ),
    **_in_1d_and_2d("ZeroPadding", _single(traced.padding, direct.zero_padding, "padding")),
    "Activation": _by_frame(traced.activation, direct.activation, "activation"),
    "BatchNormalization": _BATCH_NORMALIZATION,
    "BatchNormalizationV1": _BATCH_NORMALIZATION,  # as TensorFlow 1.13 named it
    "Bidirectional": LayerClass(
        traced.bidirectional, bidirectional, "layer backward_layer merge_mode"
    ),
    "Concatenate": LayerClass(traced.merge, direct.merge, "axis"),
    "Dense": _by_frame(traced.dense, direct.dense, f"units activation use_bias {_LORA}", _KERNEL),
    "Dot": LayerClass(traced.dot, None, "axes"),
    "ELU": _by_frame(traced.activation, direct.activation, "alpha"),
    "Embedding": _single(
        traced.embedding, direct.embedding, f"input_dim output_dim mask_zero {_LORA}", "embeddings"
    ),
    "Flatten": _single(traced.reshape, direct.reshape, "data_format"),
    "LayerNormalization": _by_frame(
        traced.layer_normalization, direct.layer_normalization, "axis epsilon center scale", _GAMMA
    ),
    "LeakyReLU": _by_frame(traced.activation, direct.activation, "alpha negative_slope"),
    "Masking": _single(traced.masking, direct.masking, "mask_value"),
    "Normalization": _by_frame(
        traced.scaling, direct.scaling, "axis mean variance invert", "mean variance"
    ),
    "Permute": _single(traced.permute, None, "dims"),
    "PReLU": _by_frame(traced.activation, direct.activation, "shared_axes", "alpha"),
    "ReLU": _by_frame(traced.activation, direct.activation, "negative_slope max_value"),
    "RepeatVector": _single(traced.repeat, direct.repeat, "n"),
    "Rescaling": _by_frame(traced.scaling, direct.scaling, "scale offset"),
    "Reshape": _single(traced.reshape, direct.reshape, "target_shape"),
    "RNN": LayerClass(traced.recurrent, recurrent, f"{_RNN} cell"),
    "Softmax": _by_frame(traced.softmax, direct.softmax, "axis"),
    "TimeDistributed": _single(_trace_each_step, _lower_each_step, "layer"),
    "UpSampling1D": _single(traced.repeat, None, "size"),
}
CELLS = {
    f"{name}Cell": replace(LAYERS[name], trace=traced.cell_step, lower=None) for name in CELL_KINDS
}
LAYERS |= CELLS
STACK = "StackedRNNCells"


def class_of(layer: Layer) -> LayerClass:
    return replace(LAYERS["RNN"], settings="cells") if layer.kind == STACK else LAYERS[layer.kind]
