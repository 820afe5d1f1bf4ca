"""Slices, joins, repeats and regroupings along time give the framework's values and shapes.

Each model is calibrated on 20 steps. Where its length is open, it is also run on fewer and more.
"""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tf_keras
import torch
from torch import nn

import edgernn
from edgernn import InputError
from tests.importers import checks
from tests.importers.judged import from_keras, from_pytorch, from_tflite, noise

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
in_both_keras = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
# Even, so that frames can be paired. With no other lengths, the model declares its length.
fixed_and_open = pytest.mark.parametrize("lengths", [(), (10, 80)], ids=["fixed", "open"])

# Each gets the input, a layer that remembers earlier steps, and the mean over time.
SLICES = {
    "first_50": lambda x, layer, mean: layer(x[:, :50]),
    "first_15": lambda x, layer, mean: layer(x)[:, :15],
    "end_of_first_50": lambda x, layer, mean: layer(x[:, :50])[:, -1],
    "mean_of_first_50": lambda x, layer, mean: mean(layer(x)[:, :50]),
    "last_50": lambda x, layer, mean: layer(x)[:, -50:],
    "last_5": lambda x, layer, mean: layer(x[:, -5:]),
    "mean_of_last_50": lambda x, layer, mean: mean(layer(x)[:, -50:]),
    "without_the_ends": lambda x, layer, mean: layer(x[:, 3:-2]),
    "from_5_to_30": lambda x, layer, mean: layer(x[:, 5:30]),
    "last_30_but_2": lambda x, layer, mean: layer(x[:, -30:-2]),
    "step_5": lambda x, layer, mean: layer(x)[:, 5],
    "step_19_or_the_last": lambda x, layer, mean: layer(x)[:, :20][:, -1],
    "third_last_step": lambda x, layer, mean: layer(x)[:, -3],
    "odd_steps": lambda x, layer, mean: layer(x[:, 1::2]),
    "every_third_of_first_50": lambda x, layer, mean: layer(x[:, :50][:, 2::3])[:, 1:],
    "first_12_odd_steps": lambda x, layer, mean: layer(x[:, 1::2])[:, :12],
    "first_25_of_last_30": lambda x, layer, mean: layer(x[:, -30:])[:, :25],
    "last_15_of_first_50": lambda x, layer, mean: layer(x[:, :50])[:, -15:],
}
EXPORTED_SLICES = ["first_50", "mean_of_last_50"]


def gru():
    return [nn.GRU(3, 4, batch_first=True)]


def pytorch_slice(name, folder):
    def function(x, cell):
        return SLICES[name](x, lambda y: cell(y)[0], lambda y: y.mean(1))

    return from_pytorch(function, gru, folder)


def convolution(L):
    """Keras runs and converts this far more quickly than a cell."""
    return L.Conv1D(4, 3, padding="causal", activation="tanh")


def keras_slice(name, make_layer=convolution):
    return lambda x, L: SLICES[name](x, make_layer(L), L.GlobalAveragePooling1D())


@pytest.mark.parametrize("name", SLICES)
def test_onnx_slice(name, tmp_path):
    if name == "step_19_or_the_last":  # a tracer would also write 20 for the input's length
        pytorch_slice(name, tmp_path).assert_read_for_one_length()
    else:
        pytorch_slice(name, tmp_path).assert_read_exactly()


@pytest.mark.parametrize("name", SLICES)
@in_both_keras
def test_keras_slice(package, name):
    from_keras(keras_slice(name), package).assert_read_exactly()


@pytest.mark.parametrize(
    "name",
    [*EXPORTED_SLICES, "without_the_ends", "step_5", "odd_steps", "every_third_of_first_50"],
)
def test_tflite_slice(name, tmp_path):
    from_tflite(keras_slice(name), tf_keras, tmp_path).assert_read_exactly()


@pytest.mark.parametrize("name", [*EXPORTED_SLICES, "last_15_of_first_50", "step_5"])
def test_exported_onnx_slice(name, tmp_path):
    pytorch_slice(name, tmp_path).assert_exported_closely(tmp_path / "export")


@pytest.mark.parametrize("name", EXPORTED_SLICES)
def test_exported_keras_slice(name, tmp_path):
    function = keras_slice(name, lambda L: L.SimpleRNN(4, return_sequences=True))
    from_keras(function, keras, other_lengths=(10, 80)).assert_exported_closely(tmp_path)


# Each gets two sequences of four features.
PYTORCH_JOINS = {
    "joined": lambda h, g: torch.cat([h, g], 1),
    "joined_then_tanh": lambda h, g: torch.cat([h, g], 1).tanh(),
    "joined_then_pooled": lambda h, g: torch.cat([h, g], 1).amax(1),
    "joined_with_its_reverse": lambda h, g: torch.cat([h, h.flip(1)], 1),
    "one_step_in_front": lambda h, g: torch.cat([g[:, -1:], h], 1),
    "unequal_parts": lambda h, g: torch.cat([h[:, 2:], g[:, :3], h[:, ::2]], 1),
    "zeros_in_front": lambda h, g: torch.cat([torch.zeros_like(g[:, :15]), h], 1),
    "zeros_behind": lambda h, g: torch.cat([h, torch.zeros_like(g)], 1),
    "tiled": lambda h, g: h.repeat(1, 2, 1),
    "each_step_twice": lambda h, g: h.repeat_interleave(2, 1),
    "interleaved": lambda h, g: torch.stack([h, g], 2).flatten(1, 2),
    "frames_halved": lambda h, g: h.reshape(h.shape[0], -1, 2),
    "frames_paired": lambda h, g: h.reshape(h.shape[0], -1, 8),
}


def pytorch_join(name, folder, lengths):
    def function(x, cell):
        return PYTORCH_JOINS[name](cell(x)[0], cell(-x)[0])

    return from_pytorch(function, gru, folder, lengths)


@fixed_and_open
@pytest.mark.parametrize("name", PYTORCH_JOINS)
def test_onnx_join(name, lengths, tmp_path):
    pytorch_join(name, tmp_path, lengths).assert_read_exactly()


@fixed_and_open
def test_onnx_cell_over_joined_sequences(lengths, tmp_path):
    def function(x, cell):
        return cell(torch.cat([x, -x], 1))[0]

    from_pytorch(function, gru, tmp_path, lengths).assert_read_exactly()


def test_onnx_flattened_sequence_keeps_its_steps(tmp_path):
    flat = from_pytorch(lambda x, cell: cell(x)[0].flatten(1), gru, tmp_path, ())
    replace(flat, framework=lambda x: flat.framework(x).reshape(-1, 20, 4)).assert_read_exactly()


def test_a_cell_over_paired_frames_streams(tmp_path):
    def function(x, cell):
        return cell(x.reshape(x.shape[0], -1, 6))[0]

    judged = from_pytorch(function, lambda: [nn.GRU(6, 4, batch_first=True)], tmp_path, (10, 80))
    judged.assert_exported_closely(tmp_path / "export")
    assert "net_step" in (tmp_path / "export/src/net.h").read_text()


@pytest.mark.parametrize("name", ["joined", "frames_halved"])
def test_exported_onnx_join(name, tmp_path):
    pytorch_join(name, tmp_path, (10, 80)).assert_exported_closely(tmp_path / "export")


KERAS_JOINS = {
    "joined": lambda x, L: L.Concatenate(axis=1)([convolution(L)(x), convolution(L)(x)]),
    "convolution_over_joined": lambda x, L: convolution(L)(L.Concatenate(axis=1)([x, x[:, 3:]])),
    "each_step_thrice": lambda x, L: L.UpSampling1D(3)(convolution(L)(x)),
    "frames_halved": lambda x, L: L.Reshape((-1, 2))(convolution(L)(x)),
    "frames_paired": lambda x, L: L.Reshape((-1, 8))(convolution(L)(x)),
}


@fixed_and_open
@pytest.mark.parametrize("name", KERAS_JOINS)
@in_both_keras
def test_keras_join(package, name, lengths):
    from_keras(KERAS_JOINS[name], package, lengths).assert_read_exactly()


@pytest.mark.parametrize("name", ["joined", "each_step_thrice", "frames_halved"])
def test_tflite_join(name, tmp_path):
    from_tflite(KERAS_JOINS[name], tf_keras, tmp_path, (10, 80)).assert_read_exactly()


@in_both_keras
def test_a_call_of_open_length_is_as_long_as_the_calibrations(package, tmp_path):
    """Read as calls of one frame this model would stream, but would not run backwards."""
    cell = package.layers.SimpleRNN(4, stateful=True, go_backwards=True, return_sequences=True)
    model, x = from_keras(lambda x, L: cell(x), package, batch_size=1).model, noise(3, 4)
    try:
        edgernn.export(model, calibration=x, out=tmp_path)
    except InputError as error:
        assert "runs backwards" in str(error)
        return
    expected = np.concatenate([model(call[None]) for call in x])
    checks.assert_equal_to_framework(checks.outputs_of(tmp_path, x, engine="float"), [expected])
