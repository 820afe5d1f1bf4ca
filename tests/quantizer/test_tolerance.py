"""An export is close to float on data that it has not seen, or it fails and names the cause."""

import json

import keras
import numpy as np
import pytest
from keras import layers, ops

import edgernn
from edgernn import CheckError
from edgernn.quantizer import calibration_data
from edgernn.quantizer.distance import output_distance
from tests.commands.test_export import contents
from tests.hardware.models import export_model, random_inputs
from tests.importers import checks
from tests.quantizer.graphs import Sketch
from tests.quantizer.test_accuracy import model_of, noise, seeded  # noqa: F401


def felt(folder, model, x):
    return checks.distance(edgernn.run(folder, x).outputs, model.predict_on_batch(x))


def test_the_command_exits_1_and_leaves_the_earlier_export(tmp_path, cli):
    folder, x = export_model(tmp_path / "net"), random_inputs(64)
    x[20, 3, 2] = -9999
    np.save(tmp_path / "x.npy", x)
    command = ("export", tmp_path / "net.keras", "--calibration", tmp_path / "x.npy", "--out")
    before = contents(folder)
    said = cli(*command, folder, status=1).stderr
    assert "input 'input', feature 2 holds -9999" in said and "--tolerance" in said
    assert contents(folder) == before

    done = cli(*command, tmp_path / "rough", "--tolerance", "100", "--json")
    assert json.loads(done.stdout)["worst_layer"] == "input" and "-9999" in done.stderr


def test_a_tight_tolerance_buys_precision_before_it_fails(tmp_path):
    model = export_model(tmp_path / "net").with_suffix(".keras")
    plain = edgernn.export(model, out=tmp_path / "net")
    percent = 100 * plain.distance_from_float
    careful = edgernn.export(model, out=tmp_path / "careful", tolerance=0.7 * percent)
    assert careful.refined_layers and not plain.refined_layers
    with pytest.raises(CheckError):
        edgernn.export(model, out=tmp_path / "tight", tolerance=percent / 100)
    assert not (tmp_path / "tight").exists()


def test_a_stray_value_is_named_even_where_it_swells_the_outputs(tmp_path):
    """Against the spread of all outputs, the error in the ordinary ones would look tiny."""
    model, x = model_of(layers.Dense(8, "relu"), layers.Dense(2)), noise(100, 20, 4)
    x[37, 5, 1] = -9999
    with pytest.raises(CheckError, match="feature 1 holds -9999"):
        edgernn.export(model, calibration=x, out=tmp_path)


@pytest.mark.parametrize("share", [0.01, 0.12])
def test_a_common_marker_for_a_missing_value_is_named(share, tmp_path):
    model, x = model_of(layers.LSTM(8, "relu"), layers.Dense(2)), noise(100, 20, 4)
    model.set_weights([weights / 2 for weights in model.get_weights()])
    x[np.random.default_rng(1).random(x.shape[:2]) < share, 1] = -9999
    with pytest.raises(CheckError, match="feature 1 holds -9999"):
        edgernn.export(model, calibration=x, out=tmp_path)


def test_a_large_value_of_an_output_does_not_hide_a_ruined_one(tmp_path):
    given = keras.Input((10, 4))
    h = layers.GRU(8)(given)
    speed = layers.Rescaling(100, 3000)(layers.Dense(1)(h))
    model = keras.Model(given, layers.Concatenate(name="y")([speed, layers.Dense(1, "sigmoid")(h)]))
    with pytest.raises(CheckError, match=r"Value 1 of the output 'y'.*an output each"):
        edgernn.export(model, calibration=noise(100, 10, 4), out=tmp_path)


def test_one_answer_to_one_sequence_can_still_be_judged(tmp_path):
    model = model_of(layers.LSTM(8), layers.Dense(1), shape=(200, 4))
    report = edgernn.export(model, calibration=noise(1, 200, 4), out=tmp_path)
    assert report.distance_from_float < 0.03
    assert felt(tmp_path, model, noise(20, 200, 4, seed=1)) < 0.03


def test_a_few_huge_outputs_do_not_hide_the_error_in_the_others():
    sketch, expected = Sketch(20), noise(100, 1, 20)
    expected[:3] *= 1e5
    actual = expected + noise(100, 1, 20, seed=1) / 2
    gap = output_distance(sketch.graph(sketch.x), {"y": actual}, {"y": expected})
    assert gap == pytest.approx(0.5, rel=0.1)


def test_the_logarithm_of_a_spectrum_is_named_and_not_the_cell(tmp_path):
    given = keras.Input((20, 16), name="power")
    model = keras.Model(given, layers.GRU(8, name="memory")(ops.log(given) / 8))
    with pytest.raises(CheckError, match=r"input 'power'.*takes the logarithm") as raised:
        edgernn.export(model, calibration=np.exp(4 * noise(50, 20, 16)), out=tmp_path)
    assert "memory" not in str(raised.value)


@pytest.mark.parametrize("steps", [16, 200])
def test_a_state_that_runs_away_is_named(steps, tmp_path):
    cell = layers.LSTM(4, "relu", return_sequences=True, name="memory")
    model = model_of(cell, layers.Dense(2, "tanh"))
    kernel, recurrent, bias, *head = model.get_weights()
    kernel[0] = [20] * 8 + [1] * 4 + [20] * 4  # the first feature opens every gate
    recurrent[:, 8:12], bias[4:8] = 0.8 * np.eye(4), -1
    recurrent[:, :8] = recurrent[:, 12:] = 0
    model.set_weights([kernel, recurrent, bias, *head])
    x = noise(40, steps, 4)
    x[..., 0] = np.arange(40)[:, None] % 10 == 0
    with pytest.raises(CheckError, match=r"'memory' (runs away|grows without bound).*tanh"):
        edgernn.export(model, calibration=x, out=tmp_path)


def test_eight_bit_inputs_are_named_where_they_are_too_coarse(tmp_path):
    model, x = model_of(layers.Dense(1)), noise(50, 10, 4)
    model.set_weights([np.c_[[30, -30, 0, 0]], np.zeros(1)])
    x[..., 1] = x[..., 0] + x[..., 1] / 30
    with pytest.raises(CheckError, match="Use --io int16"):
        edgernn.export(model, calibration=x, io="int8", out=tmp_path)


def test_the_stated_distance_is_that_of_unseen_data(tmp_path):
    """So few frames do not show each feature's range, and eight bits have none to spare."""
    model, x = model_of(layers.Dense(16), shape=(2, 64)), noise(200, 2, 64)
    report = edgernn.export(model, calibration=x[:12], io="int8", out=tmp_path, tolerance=100)
    assert report.distance_from_float > 5 * felt(tmp_path, model, x[:12])
    assert 0.5 < report.distance_from_float / felt(tmp_path, model, x[12:]) < 2


@pytest.mark.parametrize("shape", [(1, 40, 4), (2, 3, 4), (1, 1, 4)])
def test_very_little_calibration_data_is_still_measured(shape, tmp_path):
    model = model_of(layers.GRU(8), layers.Dense(4), shape=shape[1:])
    report = edgernn.export(model, calibration=noise(*shape), out=tmp_path, tolerance=1000)
    assert report.distance_from_float >= felt(tmp_path, model, noise(*shape)) - 1e-5


@pytest.mark.parametrize(("others", "io"), [(1, "int16"), (0.03, "int16"), (1, "int8")])
def test_a_flag_that_is_never_set_is_named_and_keeps_room(others, io, tmp_path, capsys):
    model = model_of(layers.Dense(8, "relu"), layers.GRU(8))
    seen, later = others * noise(60, 10, 4), others * noise(30, 10, 4, seed=1)
    seen[..., 2], later[..., 2] = 0, 1
    edgernn.export(model, calibration=seen, io=io, out=tmp_path)
    assert "feature 2 is always 0" in capsys.readouterr().err
    assert felt(tmp_path, model, later) < 0.03


def test_room_for_a_constant_costs_nothing_where_its_variance_is_zero(tmp_path):
    scaling = layers.Normalization(mean=np.zeros(4), variance=[1, 1, 0, 1])
    model = model_of(scaling, layers.Conv1D(8, 3, padding="causal"), layers.GRU(8))
    x = noise(60, 10, 4) * np.float32([1, 1, 0, 1])
    assert edgernn.export(model, calibration=x, out=tmp_path).distance_from_float < 0.015


@pytest.mark.parametrize("width", [32, 128, 512])
def test_layer_normalization_takes_a_pure_tone_that_calibration_never_had(width, tmp_path):
    model = model_of(layers.LayerNormalization(), layers.GRU(8), shape=(None, width))
    edgernn.export(model, calibration=np.abs(noise(30, 10, width)), out=tmp_path)
    tones = np.abs(noise(20, 10, width, seed=1)) / 100
    tones[np.arange(20), :, np.arange(20)] = 3
    assert felt(tmp_path, model, tones) < 0.03


def test_the_end_of_a_very_long_sequence_counts(tmp_path):
    model, x = model_of(layers.Dense(4, "relu"), shape=(None, 300)), noise(1, 6900, 300)
    x[:, 3500:] *= 10
    edgernn.export(model, calibration=x, out=tmp_path)
    assert felt(tmp_path, model, x[:, -500:]) < 0.02


@pytest.mark.parametrize("is_stateful", [False, True])
def test_a_loud_stretch_counts_though_an_even_sample_misses_it(is_stateful, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration_data, "MOST_VALUES", 4000)
    cell = layers.SimpleRNN(4, "relu", return_sequences=True, stateful=is_stateful)
    model = model_of(cell, layers.Dense(2), shape=(10, 4), batch=1 if is_stateful else None)
    model.set_weights([weights / 2 for weights in model.get_weights()])
    x = noise(1000, 10, 4)
    x[503] *= 20
    edgernn.export(model, calibration=x, out=tmp_path)
    assert felt(tmp_path, model, x[503:504]) < 0.03


@pytest.mark.parametrize("loud", range(4))
def test_one_loud_sequence_among_few_is_no_cause_for_refusal(loud, tmp_path):
    model, x = model_of(layers.Dense(8, "relu"), layers.Dense(2)), noise(4, 50, 4)
    x[loud] *= 10
    edgernn.export(model, calibration=x, out=tmp_path)
    assert felt(tmp_path, model, x[loud, None]) < 0.02


def test_one_unlucky_fold_is_weighed_against_the_others(tmp_path, monkeypatch):
    model, x = model_of(layers.Dense(4), shape=(10, 4)), noise(40, 10, 4)

    def splits(graph, runs):
        yield {name: values / 4 for name, values in runs.items()}, runs  # its twin clips
        yield from [(runs, runs)] * 3

    monkeypatch.setattr("edgernn.quantizer.held_out.splits", splits)
    alone = edgernn.export(model, calibration=x, out=tmp_path, tolerance=100).distance_from_float
    report = edgernn.export(model, calibration=x, out=tmp_path, tolerance=75 * alone)
    assert report.distance_from_float == pytest.approx(alone / 2, rel=0.2)
