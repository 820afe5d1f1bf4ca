"""A model of whole numbers takes them as they are, wherever they lie in int16."""

import numpy as np
import pytest

from edgernn.engines.encoding import encode_inputs
from edgernn.graph import floating
from edgernn.quantizer import counts
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.saturation import Watch
from edgernn.quantizer.search import quantize
from tests.quantizer.graphs import Sketch, assert_engines_agree, both_outputs

# Each feature's mean and deviation. Values are clipped to int16, as a sensor's are.
SENSORS = {
    "12 bits": [(0, 500), (1024, 300), (2048, 700)],
    "16 bits": [(0, 15000), (16384, 20000), (-25000, 25000)],
    "a large offset": [(30000, 8), (-32000, 100), (32760, 3)],
    "mixed": [(0, 20000), (0.5, 0.4), (30000, 8), (-9000, 9000)],
}


def sensor_and_graph(kind):
    rng, (means, deviations) = np.random.default_rng(0), np.array(SENSORS[kind]).T
    x = np.rint(rng.normal(means, deviations, (16, 50, len(means)))).clip(-32768, 32767)
    weights, sketch = rng.normal(size=(8, len(means))) / deviations, Sketch(len(means))
    y = sketch.add(floating.Dense, "y", 8, [sketch.x], weights, -weights @ means)
    return x.astype(np.float32), sketch.graph(y)


def data_of(x):
    return CalibrationData({"x": x}, {"x": x}, {"x": x})


@pytest.mark.parametrize("kind", SENSORS)
def test_counts_go_in_as_they_are_and_lose_no_accuracy(kind):
    x, graph = sensor_and_graph(kind)
    model = quantize(graph, data_of(x[:8]), input_grid=counts.COUNTS).model
    np.testing.assert_equal(encode_inputs(model, {"x": x}), ({"x": x}, 0))
    actual, expected = both_outputs(graph, model, x[8:])
    assert np.std(actual - expected) < 0.008 * expected.std()
    assert np.abs(actual - expected).max() < 0.05 * expected.std()


def test_every_engine_agrees_at_both_ends_of_int16(tmp_path):
    x, graph = sensor_and_graph("mixed")
    model = quantize(graph, data_of(x), input_grid=counts.COUNTS).model
    x[0, :2] = np.array([[-32768], [32767]])
    assert_engines_agree(model, x[:1], tmp_path)


def test_stand_ins_are_made_counts():
    made = counts.as_counts(data_of(np.array([[[0.4, 0.6, 32768.0]]])))
    assert made.sequences["x"].tolist() == made.runs["x"].tolist() == [[[0, 1, 32767]]]


def test_counts_far_beyond_calibration_are_noticed():
    x, graph = sensor_and_graph("a large offset")
    model = quantize(graph, data_of(x), input_grid=counts.COUNTS).model
    for rows, saturated in ((x, []), (0 * x, ["x"])):
        watch = Watch(graph, model)
        watch.engines[0].run(rows)
        assert watch.saturated_layers[:1] == saturated


@pytest.mark.parametrize(
    ("kind", "added", "was_trained_so", "expected"),
    [
        ("12 bits", 0, False, True),
        ("mixed", 0, False, False),  # its flag may be a fraction in use
        ("mixed", 0, True, True),
        ("12 bits", 0.5, True, False),
        ("16 bits", 1, True, False),  # beyond int16
    ],
)
def test_calibration_data_decides(kind, added, was_trained_so, expected):
    x, graph = sensor_and_graph(kind)
    assert counts.calibrates_counts(graph, data_of(x + added), was_trained_so) == expected
