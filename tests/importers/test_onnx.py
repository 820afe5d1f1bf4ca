"""Real exports from PyTorch and tf2onnx, held to what the framework itself computes."""

import numpy as np
import pytest
import torch
from torch import nn

import edgernn
from edgernn import InputError
from tests.importers import checks, onnx_graphs, torch_zoo

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters' own


def exported(name, path, batch=1, **options):
    """Writes the file, and returns inputs and outputs as (sequences, steps, features)."""
    net, x = torch_zoo.build(name), torch_zoo.inputs_for(name, 16, seed=1)
    torch.onnx.export(net, (x[:batch].permute(net.axes),), path, verbose=False, **options)
    with torch.no_grad():
        outputs = net(x.permute(net.axes))
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    return [x.numpy()], [
        (y.permute(net.axes) if y.ndim == x.ndim == 3 else y).numpy() for y in outputs
    ]


@pytest.mark.parametrize("name", torch_zoo.MODELS)
def test_pytorch_model_is_read_exactly_and_quantized_closely(name, tmp_path):
    path, folder = tmp_path / "model.onnx", tmp_path / "export"
    inputs, expected = exported(name, path, dynamo=False)
    edgernn.export(path, calibration=torch_zoo.inputs_for(name, 100, seed=2).numpy(), out=folder)
    checks.assert_equal_to_framework(checks.outputs_of(folder, inputs, engine="float"), expected)
    checks.assert_close(folder, inputs, expected)
    checks.assert_engines_agree(folder, inputs)


@pytest.mark.parametrize("name", ["stacked_gru", "time_major_lstm", "flattened"])
def test_the_dynamo_exporter_with_a_batch_of_three(name, tmp_path):
    inputs, expected = exported(name, tmp_path / "model.onnx", batch=3, dynamo=True)
    actual = checks.imported_outputs(tmp_path / "model.onnx", inputs)
    checks.assert_equal_to_framework(actual, expected)


@pytest.mark.parametrize("name", ["stacked_gru", "time_major_lstm", "both_ways"])
@pytest.mark.parametrize("opset", [10, 12, 17])
def test_open_sizes_and_older_operator_sets(name, opset, tmp_path):
    open_sizes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "first", 1: "second"}}}
    path = tmp_path / "model.onnx"
    inputs, expected = exported(name, path, dynamo=False, opset_version=opset, **open_sizes)
    checks.assert_equal_to_framework(checks.imported_outputs(path, inputs), expected)


def assert_holds_at_other_lengths(path, net, folder):
    """The model's input has the channels of onnx_graphs."""
    report = edgernn.export(path, calibration=onnx_graphs.sequences(12, 50), out=folder)
    assert report["checked_against"] == ["onnxruntime"]
    for x in map(onnx_graphs.sequences, (7, 12, 31)):
        expected = np.concatenate([net(sequence[None]) for sequence in x])
        actual = checks.outputs_of(folder, x, engine="float")
        checks.assert_equal_to_framework(actual, [expected])


def resampling(x, convolution, norm, pool, up, transposed):
    y = pool(norm(convolution(x.transpose(1, 2)))[:, :, None])[:, :, 0]
    return transposed(up(y)).cumsum(2).transpose(1, 2)[:, :40] / 8


@pytest.mark.parametrize(("dynamo", "mode"), [(False, "linear"), (True, "nearest")])
def test_layers_that_change_the_length_leave_it_open(dynamo, mode, tmp_path):
    torch.manual_seed(0)
    layers = [
        nn.Conv1d(4, 6, 3, padding=1),
        nn.GroupNorm(2, 6),
        nn.MaxPool2d((1, 2), ceil_mode=True),  # dynamo fixes the length at a MaxPool1d
        nn.Upsample(scale_factor=2, mode=mode),
        nn.ConvTranspose1d(6, 3, 4, 2, 1),
    ]
    net, path = torch_zoo.Net(resampling, None, layers).eval(), tmp_path / "m.onnx"
    if dynamo:
        options = {"dynamic_shapes": ({1: torch.export.Dim.DYNAMIC},), "verbose": False}
    else:
        options = {"input_names": ["x"], "dynamic_axes": {"x": {1: "steps"}}}
    torch.onnx.export(net, (torch.zeros(1, 12, 4),), path, dynamo=dynamo, **options)
    assert_holds_at_other_lengths(
        path, lambda x: net(torch.tensor(x)).detach().numpy(), tmp_path / "export"
    )


def overwritten(x):
    y = x.tanh()
    y[:, :, 1:3] = x[:, :, 2:]
    y[..., 0] = 0.5
    return y


def test_an_assignment_to_some_features_leaves_the_length_open(tmp_path):
    net, path = torch_zoo.Net(overwritten, None, []), tmp_path / "m.onnx"
    options = {"input_names": ["x"], "dynamic_axes": {"x": {1: "steps"}}}
    torch.onnx.export(net, (torch.zeros(1, 12, 4),), path, dynamo=False, **options)
    assert_holds_at_other_lengths(path, lambda x: net(torch.tensor(x)).numpy(), tmp_path / "e")


def test_a_last_argmax_gives_pytorchs_classes(tmp_path):
    torch.manual_seed(0)
    layers, x = [nn.GRU(3, 5, batch_first=True)], torch.randn(100, 6, 3)
    net = torch_zoo.Net(lambda x, gru: gru(x)[0].argmax(-1), None, layers).eval()
    torch.onnx.export(net, (x[:1],), tmp_path / "m.onnx", dynamo=False)
    edgernn.export(tmp_path / "m.onnx", calibration=x.numpy(), out=tmp_path / "export")
    (classes,) = checks.outputs_of(tmp_path / "export", x.numpy())
    assert np.mean(classes.reshape(100, 6) == net(x).numpy()) > 0.97


class Packing(nn.Module):
    def __init__(self, is_sorted):
        super().__init__()
        self.is_sorted, self.lstm = is_sorted, nn.LSTM(3, 4, batch_first=True, bidirectional=True)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, self.is_sorted)
        return nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]


@pytest.mark.parametrize("is_sorted", [False, True])
def test_an_input_of_lengths_is_named_with_the_option_that_works(is_sorted, tmp_path):
    torch.manual_seed(0)
    net, path, folder = Packing(is_sorted).eval(), tmp_path / "m.onnx", tmp_path / "export"
    x, lengths = torch.randn(20, 6, 3), torch.full((20,), 6)
    names = {"input_names": ["x", "n"], "dynamic_axes": {"x": [0, 1], "n": [0]}}
    torch.onnx.export(net, (x[:2], lengths[:2]), path, dynamo=False, **names)
    with pytest.raises(InputError, match="--set n=STEPS"):
        edgernn.export(path, calibration=x.numpy(), out=folder)
    report = edgernn.export(path, calibration=x.numpy(), out=folder, set={"n": "6"})
    assert report["checked_against"] == ["onnxruntime"]
    checks.assert_close(folder, x.numpy(), [net(x, lengths).detach().numpy()])


def test_a_step_with_its_state_as_an_input_streams_on_the_emulated_m4(tmp_path):
    torch.manual_seed(0)
    gru, x = nn.GRU(3, 8, num_layers=2, batch_first=True).eval(), torch.randn(20, 30, 3)
    torch.onnx.export(gru, (x[:1, :1], torch.zeros(2, 1, 8)), tmp_path / "m.onnx", dynamo=False)
    report = edgernn.export(tmp_path / "m.onnx", calibration=x.numpy(), out=tmp_path / "export")
    y, h = (output.detach().numpy() for output in gru(x))
    expected = [y, h.swapaxes(0, 1).reshape(20, 16)]
    checks.assert_close(tmp_path / "export", [x.numpy()], expected)
    assert report["streams"] and edgernn.verify(tmp_path / "export")["passed"]


def test_tf2onnx_model_is_read_exactly(tmp_path):
    import tensorflow as tf
    import tf2onnx
    import tf_keras
    from tf_keras import layers

    tf_keras.utils.set_random_seed(0)
    model = tf_keras.Sequential(
        [
            tf_keras.Input((8, 3)),
            layers.Conv1D(4, 3, padding="causal", activation="relu", bias_initializer="normal"),
            layers.MaxPooling1D(2),
            layers.LayerNormalization(),
            layers.ELU(0.5),
            layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
            layers.Dense(5, bias_initializer="normal"),
            layers.GRU(5, bias_initializer="normal"),
            layers.Dense(2, activation="softmax"),
        ]
    )
    path, x = tmp_path / "model.onnx", np.random.default_rng(0).normal(size=(5, 8, 3))
    signature = [tf.TensorSpec((None, 8, 3), name="x")]
    tf2onnx.convert.from_function(tf.function(model.call), signature, output_path=str(path))
    checks.assert_equal_to_framework(checks.imported_outputs(path, [x]), [model(x).numpy()])


def test_tf2onnx_leaves_a_length_open_through_its_loops_and_reversals(tmp_path):
    import tensorflow as tf
    import tf2onnx
    import tf_keras
    from tf_keras import layers

    tf_keras.utils.set_random_seed(0)
    backwards = layers.SimpleRNN(3, return_sequences=True, go_backwards=True)
    model = tf_keras.Sequential([tf_keras.Input((None, 4)), backwards, layers.Dense(2)])
    path, signature = tmp_path / "model.onnx", [tf.TensorSpec((None, None, 4), name="x")]
    tf2onnx.convert.from_function(tf.function(model.call), signature, output_path=str(path))
    assert_holds_at_other_lengths(path, lambda x: model(x).numpy(), tmp_path / "export")


def refusal(function, layers, tmp_path, **options):
    net, x = torch_zoo.Net(function, None, layers).eval(), torch.randn(2, 6, 3)
    torch.onnx.export(net, (x,), tmp_path / "m.onnx", verbose=False, **options)
    with pytest.raises(InputError) as raised:
        edgernn.export(tmp_path / "m.onnx", calibration=x.numpy(), out=tmp_path / "export")
    assert not (tmp_path / "export").exists()
    return str(raised.value)


def test_every_unknown_operator_is_named_at_once(tmp_path):
    layers = [nn.GRU(3, 4, batch_first=True)]
    message = refusal(lambda x, gru: gru(x.sin())[0].cos(), layers, tmp_path, dynamo=False)
    assert "(Sin)" in message and "(Cos)" in message


class Wave(nn.Module):
    def forward(self, x):
        return x.sin()


def test_a_refusal_names_the_module_that_the_dynamo_exporter_recorded(tmp_path):
    layers = [nn.Linear(3, 3), Wave()]
    message = refusal(lambda x, first, wave: wave(first(x)), layers, tmp_path, dynamo=True)
    assert "layer 'layers.1/" in message and "(Sin)" in message


def test_steps_may_be_read_in_any_order(tmp_path):
    net = torch_zoo.Net(
        lambda x, gru: gru(x[:, [0, 3, 1]])[0], None, [nn.GRU(3, 4, batch_first=True)]
    )
    x = torch.randn(2, 6, 3)
    torch.onnx.export(net, (x,), tmp_path / "m.onnx", dynamo=False)
    actual = checks.imported_outputs(tmp_path / "m.onnx", [x.numpy()])
    checks.assert_equal_to_framework(actual, [net(x).detach().numpy()])


def test_a_truncated_file_or_missing_weights_file_is_refused(tmp_path):
    path, x = tmp_path / "model.onnx", np.zeros((1, 12, 3))
    exported("stacked_gru", path, dynamo=True, external_data=True)
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(InputError, match=r"model\.onnx\.data"):
        edgernn.export(path, calibration=x, out=tmp_path / "export")
    exported("stacked_gru", path, dynamo=False)
    whole = path.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="damaged"):
            edgernn.export(path, calibration=x, out=tmp_path / "export")
