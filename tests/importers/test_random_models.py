"""Each random model computes what its framework does, or is refused. Nothing else passes.

The importers are tried alone, without the comparison that `export` makes with a runtime.
"""

import os
from functools import partial

import keras
import numpy as np
import pytest
import tf_keras
import torch

from edgernn import InputError
from edgernn.data.arrays import input_buffers
from edgernn.engines.streams import as_streams, in_given_order
from edgernn.importers.models import float_graph, open_model, shapes_in
from edgernn.importers.tracing.program import Wiring
from edgernn.quantizer.distance import float_outputs
from tests.importers.random_keras import RandomModel
from tests.importers.random_torch import RandomNet

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
ROUNDS, MODELS = int(os.environ.get("EDGERNN_TEST_SEEDS", 1)), 25
LEAST_ACCEPTED = 0.7  # of the models; about one in eight is made to be refused
KNOWN_LIMITS = (
    "follows a softmax",
    "keeps its state between calls, but",
    "were cast to integers",
    "changes the axis of sequences",
    "works along axis [1]",
    "which is not time",
    "do not tell the weights of layer",
    "gets a mask",
    "does not depend on the input",
    "ceil_mode=1",
)


def is_accepted(path, x, expected, what):
    """Asserts that an accepted model is right, and that a refused one meets a known limit."""
    try:
        source = open_model(path)(Wiring(partial(shapes_in, x)))
        (name,) = source.input_shapes
        graph = float_graph(source, {name: x.shape[1:]})
    except InputError as error:
        assert any(limit in str(error) for limit in KNOWN_LIMITS), f"{what}: {error}"
        return False
    buffers = input_buffers(graph, {name: x.astype(np.float32)})
    if graph.stateful:
        streams = as_streams(graph, buffers, source.batch_size)
        actual = in_given_order(next(iter(float_outputs(graph, streams).values())))
    else:
        actual = next(iter(float_outputs(graph, buffers).values()))
    assert actual.size == expected.size, what
    defined = np.isfinite(expected).ravel()  # Keras's mean of no unmasked frames is NaN
    np.testing.assert_allclose(
        actual.ravel()[defined], expected.ravel()[defined], 2e-3, 5e-4, err_msg=what
    )
    return True


@pytest.mark.parametrize("first", range(0, ROUNDS * MODELS, MODELS))
@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_keras(package, first, tmp_path):
    accepted = 0
    for seed in range(first, first + MODELS):
        made = RandomModel(package, seed)
        x, path = made.inputs(8), tmp_path / made.pick("m.keras", "m.h5")
        try:
            expected = made.outputs(x)
            made.model.save(path)
        except Exception:  # Keras builds some models that it cannot run or save
            continue
        accepted += is_accepted(path, x, expected, f"seed {seed}")
    assert accepted >= LEAST_ACCEPTED * MODELS


@pytest.mark.parametrize("first", range(0, ROUNDS * MODELS, MODELS))
def test_pytorch(first, tmp_path):
    accepted = 0
    for seed in range(first, first + MODELS):
        net = RandomNet(seed)
        x, path = torch.randn(6, net.steps, 3), tmp_path / "m.onnx"
        example = (x[:1], net.first_state) if net.stateful else (x[: net.pick(1, 2)],)
        torch.onnx.export(net, example, path, dynamo=False, opset_version=net.pick(11, 13, 17, 17))
        accepted += is_accepted(path, x.numpy(), net.outputs(x), f"seed {seed}")
    assert accepted >= LEAST_ACCEPTED * MODELS
