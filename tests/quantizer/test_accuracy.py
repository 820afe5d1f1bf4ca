"""Models that simple quantizers get wrong, held to what Keras computes."""

import keras
import numpy as np
import pytest
from keras import layers

import edgernn
from edgernn.formats.export_folder import open_export
from tests.firmware_export.program import Order, Program
from tests.importers import checks


@pytest.fixture(autouse=True)
def seeded():
    """A layer draws its initializers' seeds when it is made, which is before its model is."""
    keras.utils.set_random_seed(0)


def model_of(*stack, shape=(None, 4), batch=None):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input(shape, batch), *stack])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: layers.GRU(16), (10, 64)),
        (lambda: layers.GRU(8, stateful=True), (5, 3)),
        (lambda: layers.LSTM(8), (5, 3)),
    ],
)
def test_models_that_the_stock_converter_fails_on(make, shape, tmp_path):
    model, x = model_of(make(), shape=shape, batch=4), noise(4, *shape, seed=1)
    edgernn.export(model, calibration=noise(50, *shape), out=tmp_path)
    checks.assert_close(tmp_path, [x], [np.array(model(x))])
    checks.assert_engines_agree(tmp_path, [x])


def test_declared_length_and_unrolling_change_nothing(tmp_path):
    results = []
    for steps, unroll in ((10, False), (10, True), (100, False)):
        model = model_of(layers.GRU(8, unroll=unroll), layers.Dense(2), shape=(steps, 4))
        report = edgernn.export(model, calibration=noise(20, 10, 4), out=tmp_path)
        outputs = edgernn.run(tmp_path, noise(3, 40, 4), raw=True)["outputs"].tolist()
        results.append((report["flash_bytes"], (tmp_path / "net.tflite").stat().st_size, outputs))
    assert results[0] == results[1] == results[2]


def test_a_cell_state_outgrows_calibration_and_then_saturates_without_wrapping(tmp_path):
    """Open gates make c count the steps, and a linear output shows it."""
    model = model_of(layers.LSTM(1, activation="linear", return_sequences=True), shape=(None, 1))
    model.set_weights([np.float32([[0, 0, 1, 0]]), np.zeros((1, 4)), np.float32([9, 9, 0, 9])])
    edgernn.export(model, calibration=1 + noise(8, 24, 1) / 20, out=tmp_path)
    x = np.ones((1, 3000, 1), np.float32)
    counted = edgernn.run(tmp_path, x)["outputs"].ravel()
    np.testing.assert_allclose(counted[:70], np.ravel(model(x[:, :70])), rtol=0.02)
    assert (np.diff(counted) >= 0).all() and counted[-1] == counted[-1000] > 90
    checks.assert_engines_agree(tmp_path, [x])


def test_one_huge_weight_does_not_make_a_gru_decay(tmp_path):
    model = model_of(layers.GRU(16, return_sequences=True))
    kernel, recurrent, bias = model.get_weights()
    recurrent[3, 20] = 50 * recurrent.std()
    model.set_weights([kernel, recurrent, bias])
    edgernn.export(model, calibration=noise(30, 50, 4), out=tmp_path)
    x = noise(1, 10_000, 4, seed=1)
    actual, expected = edgernn.run(tmp_path, x)["outputs"], model.predict_on_batch(x)
    assert checks.distance(actual[:, -1000:], expected[:, -1000:]) < 0.03


def test_features_a_million_times_apart_each_keep_their_precision(tmp_path):
    spread, level = np.float32([1e-3, 1, 1e3, 0]), np.float32([0.5, -20, 101_000, 7])
    scaling = layers.Normalization(mean=level, variance=np.where(spread, spread, 1) ** 2)
    model = model_of(scaling, layers.LSTM(8), layers.Dense(3))
    edgernn.export(model, calibration=level + spread * noise(50, 10, 4), out=tmp_path)
    for alone in np.eye(4, dtype=np.float32)[:3]:
        x = level + alone * spread * noise(30, 10, 4, seed=1)
        checks.assert_close(tmp_path, [x], [np.array(model(x))], limit=0.02)

    x = level + spread * noise(50, 10, 4, seed=2)
    edgernn.export(model, calibration=level + spread * noise(200, 10, 4), io="int8", out=tmp_path)
    checks.assert_close(tmp_path, [x], [np.array(model(x))])


def test_a_second_int8_holds_weights_whose_large_parts_cancel(tmp_path):
    """Two features that nearly agree, and whose small difference is all that counts."""
    model = model_of(layers.Dense(8, name="difference"), layers.GRU(8))
    kernel, *rest = model.get_weights()
    model.set_weights([kernel + 30 * np.outer([1, -1, 0, 0], 1 + noise(8) / 4), *rest])

    def inputs(seed):
        x = noise(100, 10, 4, seed=seed)
        x[..., 1] = x[..., 0] + x[..., 1] / 100
        return x

    report = edgernn.export(model, calibration=inputs(0), out=tmp_path)
    assert "difference" in report["refined_layers"]
    checks.assert_close(tmp_path, [inputs(1)], [np.array(model(inputs(1)))], limit=0.01)
    checks.assert_engines_agree(tmp_path, [inputs(1)])


def test_padding_is_not_counted_as_clipping(tmp_path):
    model = model_of(layers.Masking(), layers.Rescaling(1.0, -1000), layers.GRU(4))
    x = 1000 + noise(20, 10, 4)
    x[:, 7:] = 0
    edgernn.export(model, calibration=x, out=tmp_path)
    assert edgernn.run(tmp_path, x)["clipped"] == 0
    program = Program(open_export(tmp_path).model, tmp_path / "c")
    rows = [(Order.QUANTIZE, 0, np.full(4, value, np.float32)) for value in (0, 1)]
    assert [clipped[0] for clipped, _ in program.call(rows)] == [0, 4]


def counting_lstm(units=8):
    """The cell state of its first unit counts the steps."""
    lstm = layers.LSTM(units, return_sequences=True, name="memory")
    model = model_of(lstm, layers.Dense(2, name="head"))
    kernel, recurrent, bias, *head = model.get_weights()
    kernel[:, ::units] = recurrent[:, ::units] = 0
    bias[::units] = 12
    model.set_weights([kernel, recurrent, bias, *head])
    return model


@pytest.mark.parametrize("steps", [100, 500])
def test_a_unit_that_counts_costs_the_others_no_bits(steps, tmp_path):
    model, x = counting_lstm(), noise(1, 3 * steps, 4, seed=1)
    edgernn.export(model, calibration=noise(4, steps, 4), out=tmp_path)
    checks.assert_close(tmp_path, [x], [model.predict_on_batch(x)], limit=0.01)


def test_an_error_that_builds_up_along_a_stream_is_reported(tmp_path, capsys):
    model = model_of(layers.SimpleRNN(4, "linear", return_sequences=True, name="sum"))
    model.set_weights([np.eye(4), 0.999 * np.eye(4), np.zeros(4)])
    report = edgernn.export(model, calibration=noise(100, 10, 4) + 0.2, out=tmp_path)
    x = noise(1, 1000, 4, seed=1) + 0.2
    felt = checks.distance(edgernn.run(tmp_path, x)["outputs"], model.predict_on_batch(x))
    assert report["distance_from_float"] < 0.03 < felt
    assert 0.5 < report["distance_on_stream"] / felt < 2
    assert "With no reset, the error builds up" in capsys.readouterr().err


def test_a_detector_that_never_fires_is_not_called_far_off(tmp_path, capsys):
    head = layers.Dense(1, "sigmoid", bias_initializer=keras.initializers.Constant(-13))
    model = model_of(layers.GRU(8, return_sequences=True), head)
    report = edgernn.export(model, calibration=noise(50, 20, 4), out=tmp_path)
    assert report["distance_from_float"] < 0.01 and report["largest_error"] < 1e-4
    assert "Add inputs that make it fire" in capsys.readouterr().err


def test_a_head_is_not_blamed_for_the_error_that_it_magnifies(tmp_path):
    """It gives the small difference of two units, so it is far further from float than they are."""
    model = model_of(layers.LSTM(8, name="memory"), layers.Dense(1, name="head"))
    kernel, recurrent, bias, _, offset = model.get_weights()
    for weights in (kernel, recurrent):
        weights[:, 1::8] = weights[:, ::8] + noise(len(weights), 4) / 3000
    model.set_weights([kernel, recurrent, bias, np.c_[[1, -1, 0, 0, 0, 0, 0, 0]], offset])
    report = edgernn.export(model, calibration=noise(32, 187, 4), out=tmp_path, tolerance=1000)
    assert report["distance_from_float"] > 0.03 and report["worst_layer"] == "memory"
