"""A model beside its own framework, and two ways to hold edgernn to it at several lengths."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import edgernn
from edgernn import InputError
from edgernn.data.arrays import load_inputs
from edgernn.engines.encoding import with_indices
from edgernn.importers.models import float_graph, open_model
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.quantizer.distance import float_outputs
from tests.importers import checks, torch_zoo
from tests.importers.conversion import converted

STEPS, FEATURES = 20, 3  # of the calibration data
OTHER_LENGTHS = (10, 51, 80)


def noise(count, steps):
    return np.float32(np.random.default_rng(steps).normal(size=(count, steps, FEATURES)))


@dataclass
class JudgedModel:
    model: object  # a file, or a live Keras model
    framework: Callable  # from a batch of inputs to the model's one output
    other_lengths: tuple[int, ...]  # that it takes beside STEPS
    inputs: Callable = noise

    def trials(self):
        for steps in (STEPS, *self.other_lengths):
            x = self.inputs(2, steps)
            yield x, np.array(self.framework(x))

    def assert_read_exactly(self):
        """The float graph is made once, for STEPS, and is then run at every length."""
        calibration = self.inputs(2, STEPS)
        source = open_model(self.model)(Wiring(GivenData(calibration)))
        graph = float_graph(source, dict.fromkeys(source.input_shapes, calibration.shape[1:]))
        for x, expected in self.trials():
            actual = with_indices(graph, float_outputs(graph, load_inputs(graph, x)))
            checks.assert_equal_to_framework(list(actual.values()), [expected])

    def assert_read_for_one_length(self):
        """Though the model takes others."""
        replace(self, other_lengths=()).assert_read_exactly()
        with pytest.raises(InputError, match=f"needs {STEPS} steps"):
            self.assert_read_exactly()

    def assert_exported_closely(self, folder):
        edgernn.export(self.model, calibration=self.inputs(64, STEPS), out=folder)
        for x, expected in self.trials():
            exact = checks.outputs_of(folder, x, engine="float")
            checks.assert_equal_to_framework(exact, [expected])
            checks.assert_close(folder, x, [expected], limit=0.05)
        assert edgernn.verify(folder, device="host")["passed"]


def from_pytorch(function, make_layers, folder, other_lengths=OTHER_LENGTHS):
    """`function` gets the input and each layer. With other lengths, the file's length is open."""
    torch.manual_seed(0)
    net, path = torch_zoo.Net(function, None, make_layers()).eval(), folder / "model.onnx"
    for weights in net.parameters():  # so that no 0 or 1 hides a mistake
        weights.requires_grad_(False).add_(torch.rand(weights.shape) / 2 - 0.25)
    open_axes = {"x": {1: "steps"}} if other_lengths else None
    sample = (torch.tensor(noise(1, STEPS)),)
    torch.onnx.export(net, sample, path, dynamo=False, input_names=["x"], dynamic_axes=open_axes)
    return JudgedModel(path, lambda x: net(torch.tensor(x)).numpy(), other_lengths)


def from_keras(function, package, other_lengths=OTHER_LENGTHS, batch_size=None):
    """`function` gets the input and the package's layers."""
    package.utils.set_random_seed(0)
    given = package.Input((None if other_lengths else STEPS, FEATURES), batch_size)
    model, rng = package.Model(given, function(given, package.layers)), np.random.default_rng(0)
    for weights in model.weights:
        weights.assign(weights.numpy() + np.float32(rng.uniform(-0.25, 0.25, weights.shape)))
    return JudgedModel(model, model, other_lengths)


def from_tflite(function, package, folder, other_lengths=OTHER_LENGTHS):
    """A converted Keras model, which Keras is still the judge of."""
    model = from_keras(function, package, other_lengths, batch_size=1).model

    def one_by_one(x):
        return np.concatenate([model(sequence[None]) for sequence in x])

    return JudgedModel(converted(model, folder / "model.tflite"), one_by_one, other_lengths)
