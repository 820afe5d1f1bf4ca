"""An ONNX file does not say which axis is time. Its runtime would only repeat a wrong guess."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from edgernn import InputError
from edgernn.importers.refusals import Unsupported
from tests.importers import checks, torch_zoo

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
SIDE = 4  # both the steps and the features
X = np.random.default_rng(0).normal(size=(3, SIDE, SIDE)).astype(np.float32)
AXES = {"fixed": None, "open": {"x": {1: "steps"}}, "open batch": {"x": {0: "batch", 1: "steps"}}}


def saved(function, folder, axes=None, width=SIDE):
    """`function` gets the input and a GRU."""
    torch.manual_seed(0)
    cell, path = nn.GRU(width, 3, batch_first=True), folder / "m.onnx"
    net = torch_zoo.Net(lambda x, gru: function(x, lambda y: gru(y)[0]), None, [cell]).eval()
    example = (torch.tensor(X[:1]),)
    torch.onnx.export(net, example, path, dynamo=False, input_names=["x"], dynamic_axes=axes)
    return path, net(torch.tensor(X)).detach().numpy()


def assigned(x, gru):
    y = torch.zeros_like(x)
    y[:, 1:] = x[:, :-1]
    return gru(y)


def centred(x, gru):
    h = gru(x)[:, 2:]
    return h - h.mean(1, keepdim=True)


MODELS = {
    "assigned": assigned,
    "zeros in front": lambda x, gru: gru(torch.cat([torch.zeros_like(x[:, :2]), x[:, :-2]], 1)),
    "ones in front": lambda x, gru: gru(torch.cat([torch.ones_like(x[:, :2]), x], 1)),
    "padded and cropped": lambda x, gru: gru(x - F.pad(x, (0, 0, 1, -1))),
    "one step left": lambda x, gru: gru(x.flip(1)[:, 1::3]).amax(1),
    "many moves": lambda x, gru: gru(torch.cat([x, x.flip(1)], 1)[:, -1:].repeat(1, 2, 1)).mean(1),
    "centred": centred,
    "no cell": lambda x, gru: x.flip(1)[:, :2].mean(1),
}


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("name", MODELS)
def test_time_is_not_swapped_with_as_many_features(name, axes, tmp_path):
    path, expected = saved(MODELS[name], tmp_path, AXES[axes])
    checks.assert_equal_to_framework(checks.imported_outputs(path, X), [expected])


def test_frames_that_are_interleaved_in_pairs_are_not_turned(tmp_path):
    path, expected = saved(lambda x, gru: gru(x.unfold(1, 2, 2).flatten(2)), tmp_path, width=8)
    checks.assert_equal_to_framework(checks.imported_outputs(path, X), [expected])


def test_time_is_last_where_the_cell_runs_along_that_axis(tmp_path):
    path, expected = saved(lambda x, gru: gru(x.transpose(1, 2)), tmp_path)
    checks.assert_equal_to_framework(checks.imported_outputs(path, X.swapaxes(1, 2)), [expected])


def test_a_layer_that_is_refused_along_time_does_not_pass_along_the_features(tmp_path, monkeypatch):
    def refuse(x):
        raise Unsupported("runs backwards")

    monkeypatch.setattr("edgernn.importers.ops.frames.reversed_in_time", refuse)
    path, _ = saved(lambda x, gru: gru(x.flip(1)), tmp_path)
    with pytest.raises(InputError, match="runs backwards"):
        checks.imported_outputs(path, X)
