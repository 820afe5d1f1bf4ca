"""Each random model computes what its framework does, or is refused. Nothing else passes.

The importers are tried alone, without the comparison that `export` makes with a runtime. For the
first seeds of each framework, the tables say exactly which models are refused and which stream.
EDGERNN_TEST_SEEDS adds further seeds, which may be refused for any of the same reasons.
"""

import os
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import pytest
import tf_keras

from edgernn import InputError
from edgernn.data.arrays import input_buffers
from edgernn.engines.streams import call_by_call
from edgernn.importers.models import float_graph, open_model
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.quantizer.distance import float_outputs
from tests.importers.random_keras import RandomModel
from tests.importers.random_torch import RandomNet

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
ROUNDS = int(os.environ.get("EDGERNN_TEST_SEEDS", 1))

# Each reason for a refusal, as words of its message.
STATEFUL_WITHOUT_STREAM = "keeps its state between calls, but"
CAST_TO_INTEGERS = "were cast to integers"
MIXES_SEQUENCES = "mixes the sequences of a batch"
REASONS = (
    STATEFUL_WITHOUT_STREAM,
    CAST_TO_INTEGERS,
    MIXES_SEQUENCES,
    "do not tell the weights of layer",
    "gets a mask",
    "does not depend on the input",
)


@dataclass(frozen=True)
class Outcomes:
    """What becomes of the seeds below `count`. A seed that is in none of the tables streams."""

    count: int
    refused: dict[int, str]
    whole_sequence: set[int]  # accepted, but cannot stream
    one_length: set[int]  # the model leaves its length open, but the graph takes only one
    regrouped: set[int]  # the output has the framework's values, in frames of another width

    def seeds(self):
        return range(ROUNDS * self.count)


KERAS_3 = Outcomes(
    count=32,
    refused={
        7: STATEFUL_WITHOUT_STREAM,
        14: STATEFUL_WITHOUT_STREAM,
        30: MIXES_SEQUENCES,
        31: STATEFUL_WITHOUT_STREAM,
    },
    whole_sequence={5, 10, 11, 12, 16, 19, 20, 22, 24, 25, 26},
    one_length={11},
    regrouped=set(),
)
KERAS_2 = Outcomes(
    count=32,
    refused={
        7: STATEFUL_WITHOUT_STREAM,
        14: STATEFUL_WITHOUT_STREAM,
        21: STATEFUL_WITHOUT_STREAM,
        28: STATEFUL_WITHOUT_STREAM,
        31: STATEFUL_WITHOUT_STREAM,
    },
    whole_sequence={5, 11, 12, 19, 20, 22, 24, 25, 26, 30},
    one_length={11},
    regrouped=set(),
)
PYTORCH = Outcomes(
    count=80,
    refused={
        1: CAST_TO_INTEGERS,
        8: STATEFUL_WITHOUT_STREAM,
        16: STATEFUL_WITHOUT_STREAM,
        17: CAST_TO_INTEGERS,
        18: STATEFUL_WITHOUT_STREAM,
        21: CAST_TO_INTEGERS,
        49: CAST_TO_INTEGERS,
        54: CAST_TO_INTEGERS,
        57: STATEFUL_WITHOUT_STREAM,
        64: CAST_TO_INTEGERS,
        67: STATEFUL_WITHOUT_STREAM,
        76: STATEFUL_WITHOUT_STREAM,
    },
    whole_sequence={
        0, 6, 9, 10, 15, 19, 20, 22, 23, 24, 26, 27, 30, 33,
        34, 40, 42, 44, 50, 52, 53, 63, 65, 69, 70, 74, 75, 77, 78,
    },
    one_length={9, 23, 53, 63},
    regrouped={2, 15, 25, 27, 31, 35, 47, 50, 56, 70, 79},
)  # fmt: skip


def check(made, path, seed, outcomes):
    """`made` is the random model, which has been saved at `path`."""
    x, is_listed = made.inputs(8), seed < outcomes.count
    try:
        source = open_model(path)(Wiring(GivenData(x)))
        (name,) = source.input_shapes
        graph = float_graph(source, {name: x.shape[1:]})
    except InputError as error:
        if is_listed:
            assert seed in outcomes.refused, error
            assert outcomes.refused[seed] in str(error)
        else:
            assert any(reason in str(error) for reason in REASONS), error
        return

    assert graph.stateful == made.stateful
    if is_listed:
        assert seed not in outcomes.refused
        assert graph.streams == (seed not in outcomes.whole_sequence), graph.whole_sequence_reason
        assert (made.is_open and graph.fixed_length) == (seed in outcomes.one_length)
    may_be_regrouped = seed in outcomes.regrouped or not is_listed
    for steps in lengths_to_try(made, graph):
        x = made.inputs(8, steps)
        actual, expected = first_output(graph, x, source.batch_size), made.outputs(x)
        if may_be_regrouped:
            actual = actual.reshape(expected.shape)
        assert actual.shape == expected.shape, f"{steps} steps"
        defined = np.isfinite(expected)  # Keras's mean of no unmasked frames is NaN
        np.testing.assert_allclose(
            actual[defined], expected[defined], 2e-3, 5e-4, err_msg=f"{steps} steps"
        )


def lengths_to_try(made, graph):
    """The calibration's. For an open length, also a shorter one and two longer, odd and even."""
    if not made.is_open or graph.fixed_length or graph.stateful:
        return [made.steps]
    shorter = max(made.steps // 2, graph.shortest_length)
    return [made.steps, shorter, made.steps + 1, made.steps + 8]


def first_output(graph, x, batch_size):
    buffers = input_buffers(graph, {graph.inputs[0].name: x.astype(np.float32)})
    if graph.stateful:
        outputs = call_by_call(graph, partial(float_outputs, graph), buffers, batch_size)
    else:
        outputs = float_outputs(graph, buffers)
    return outputs[graph.outputs[0].name]


def check_keras(package, seed, outcomes, folder):
    made = RandomModel(package, seed)
    path = folder / made.pick("m.keras", "m.h5")
    try:
        made.outputs(made.inputs(8))
        made.model.save(path)
    except Exception:
        if seed < outcomes.count:
            raise
        pytest.skip("Keras builds some models that it cannot run or save")
    check(made, path, seed, outcomes)


@pytest.mark.parametrize("seed", KERAS_3.seeds())
def test_keras_3(seed, tmp_path):
    check_keras(keras, seed, KERAS_3, tmp_path)


@pytest.mark.parametrize("seed", KERAS_2.seeds())
def test_keras_2(seed, tmp_path):
    check_keras(tf_keras, seed, KERAS_2, tmp_path)


@pytest.mark.parametrize("seed", PYTORCH.seeds())
def test_pytorch(seed, tmp_path):
    net = RandomNet(seed)
    net.save(tmp_path / "m.onnx")
    check(net, tmp_path / "m.onnx", seed, PYTORCH)
