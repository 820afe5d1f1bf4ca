"""A layer whose values outgrow their format is named wherever an export runs on users' data."""

import numpy as np
import pytest
from keras import layers

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.formats.notes import Notes, add_notes
from edgernn.formats.recipe import Recipe
from tests.quantizer.test_accuracy import counting_lstm, model_of, noise, seeded  # noqa: F401


def adder(**options):
    model = model_of(layers.SimpleRNN(1, "linear", name="sum", **options), shape=(None, 1))
    model.set_weights([np.ones((1, 1)), np.ones((1, 1)), np.zeros(1)])
    return model


def export_adder(folder, **options):
    calibration = np.random.default_rng(0).random((50, 20, 1))
    return edgernn.export(adder(**options), calibration=calibration, out=folder)


@pytest.mark.parametrize("options", [{}, {"engine": "litert"}, {"device": "host"}])
def test_run_names_it(options, tmp_path, capsys):
    export_adder(tmp_path)
    assert "saturated_layers" not in edgernn.run(tmp_path, np.full((1, 40, 1), 0.5), **options)
    assert "saturates" not in capsys.readouterr().err
    result = edgernn.run(tmp_path, np.full((1, 200, 1), 0.5), **options)
    assert result.saturated_layers == ["sum"] and not result.clipped
    assert "Layer 'sum' saturates" in capsys.readouterr().err


def test_evaluate_names_it(tmp_path):
    export_adder(tmp_path / "net")
    np.savez(tmp_path / "long.npz", x=np.full((2, 200, 1), 0.5), y=np.full((2, 1), 100.0))
    assert edgernn.evaluate(tmp_path / "net", tmp_path / "long.npz").saturated_layers == ["sum"]


def test_the_c_says_when_to_reset_a_model_that_cannot_run_on(tmp_path):
    report = export_adder(tmp_path, return_sequences=True)
    assert report.distance_on_stream > 0.05 and report.window == 20
    assert "NET_WINDOW_STEPS 20" in (tmp_path / "src" / "net.h").read_text()


def test_a_curve_beyond_its_table_is_named(tmp_path):
    model = model_of(layers.Dense(1, use_bias=False), layers.Activation("gelu", name="curve"))
    model.set_weights([np.ones((4, 1))])
    x = np.random.default_rng(0).uniform(-1, 1, (50, 10, 4))
    x[..., 1] = -x[..., 0] * 0.9
    x[..., 2:] /= 100
    edgernn.export(model, calibration=x, out=tmp_path)
    later = np.float32([[[0.15, 0.15, 0, 0]]])
    assert edgernn.run(tmp_path, later).saturated_layers == ["curve"]


def test_saturation_that_changes_no_answer_is_not_named(tmp_path):
    edgernn.export(counting_lstm(), calibration=noise(16, 20, 4), out=tmp_path)
    lstm = open_export(tmp_path).model.graph.nodes[0]
    assert 32767 / 2**lstm.squash.input_bits < 300  # so its count comes to the limit
    assert not edgernn.run(tmp_path, noise(1, 300, 4, seed=1)).saturated_layers


def test_an_average_takes_no_more_steps_than_it_can_weigh_alike(tmp_path):
    model = model_of(layers.Dense(4), layers.GlobalAveragePooling1D(name="mean"))
    x = noise(8, 2000, 4) + noise(8, 1, 4, seed=1)
    edgernn.export(model, calibration=x, out=tmp_path, tolerance=20)
    edgernn.run(tmp_path, noise(1, 2048, 4))
    for engine in ("reference", "float"):
        with pytest.raises(edgernn.InputError, match="'mean' averages at most 2,048 steps"):
            edgernn.run(tmp_path, noise(1, 2049, 4), engine=engine)


def test_a_model_that_must_run_on_is_refused_if_its_error_builds_up(tmp_path):
    adder(return_sequences=True).save(tmp_path / "m.keras")
    notes = Notes(table=Recipe(layout="rows", columns=["a"], carry_state=True))
    add_notes(tmp_path / "m.keras", notes, {"x": np.random.default_rng(0).random((50, 20, 1))})
    with pytest.raises(edgernn.CheckError, match=r"with no reset.*'sum'"):
        edgernn.export(tmp_path / "m.keras", out=tmp_path / "net")
