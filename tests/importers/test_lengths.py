"""A model of open length is right at every length that its export takes, or it is refused."""

import keras
import numpy as np
import pytest
import torch
from torch import nn

import edgernn
from edgernn import InputError
from edgernn.importers.wiring.runtime import ProgramRuntime
from tests.importers import checks, torch_zoo

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
X = np.random.default_rng(0).normal(size=(8, 20, 3)).astype(np.float32)
LONG = np.random.default_rng(1).normal(size=(2, 600, 3)).astype(np.float32)


def onnx_file(function, folder):
    """`function` gets the input and a GRU."""
    torch.manual_seed(0)
    parts, path = [nn.GRU(3, 4, batch_first=True)], folder / "m.onnx"
    net = torch_zoo.Net(lambda x, gru: function(x, lambda y: gru(y)[0]), None, parts).eval()
    names = {"input_names": ["x"], "dynamic_axes": {"x": {1: "t"}}}
    torch.onnx.export(net, (torch.tensor(X[:1]),), path, dynamo=False, **names)
    return net, path


def steps_of(x):
    return torch._shape_as_tensor(x)[1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, gru: gru(x[:, :43]),  # the very length of the export's longer check
        lambda x, gru: gru(x[:, :500])[:, -1],
        lambda x, gru: gru(x[:, :5_000_000]),
        lambda x, gru: gru(x)[:, -500:].mean(1),
        lambda x, gru: gru(x)[:, :100].amax(1),
        lambda x, gru: gru(x[:, ::4])[:, :50],
        lambda x, gru: gru(x[:, : steps_of(x).clamp(max=200)]),
    ],
)
def test_an_onnx_slice_that_the_calibration_does_not_reach(function, tmp_path):
    net, path = onnx_file(function, tmp_path)
    edgernn.export(path, calibration=X, out=tmp_path / "export")
    actual = checks.outputs_of(tmp_path / "export", LONG, engine="float")
    checks.assert_equal_to_framework(actual, [net(torch.tensor(LONG)).detach().numpy()])


def test_slices_of_features_and_to_the_end_hold_at_any_length(tmp_path):
    net, path = onnx_file(lambda x, gru: gru(x[:, 0:, :9000])[..., :3], tmp_path)
    edgernn.export(path, calibration=X, out=tmp_path / "export")
    longer = X.reshape(2, 80, 3)
    checks.assert_close(tmp_path / "export", longer, [net(torch.tensor(longer)).detach().numpy()])


def test_a_model_that_treats_short_sequences_apart_takes_only_its_own_length(tmp_path):
    _, path = onnx_file(lambda x, gru: gru(x) / steps_of(x).clamp(max=10), tmp_path)
    edgernn.export(path, calibration=X, out=tmp_path / "export")
    with pytest.raises(InputError, match="needs 20 steps"):
        edgernn.run(tmp_path / "export", X[:, :5])


def test_the_framework_itself_judges_a_longer_sequence(tmp_path, monkeypatch):
    outputs = ProgramRuntime.outputs

    def otherwise_when_long(self, inputs):
        (x,) = inputs.values()
        return [y * (2 if x.shape[2] > 30 else 1) for y in outputs(self, inputs)]

    monkeypatch.setattr(ProgramRuntime, "outputs", otherwise_when_long)
    model = keras.Sequential([keras.Input((None, 3), 1), keras.layers.Dense(2)])
    with pytest.raises(InputError, match="agrees with keras on 20 steps, but not on"):
        edgernn.export(model, calibration=X, out=tmp_path / "export")
    assert not (tmp_path / "export").exists()
