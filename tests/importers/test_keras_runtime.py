"""A Keras file is held to an installed Keras, which is shown nothing that the file could run."""

import json
import zipfile
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tf_keras

import edgernn
from edgernn.formats.notes import OUTPUTS_MEMBER
from edgernn.importers.keras import harmless
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.live import LiveModel
from edgernn.importers.models import open_model
from edgernn.importers.wiring.program import Wiring
from tests.importers.keras_files import (
    PADDED,
    X,
    built,
    checks_of_right_export,
    edit_config,
    last_layer,
    refusal,
    saved,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own, on old formats
EVERY_FORMAT = pytest.mark.parametrize(
    ("package", "name"),
    [(keras, "m.keras"), (keras, "m.h5"), (tf_keras, "m.keras"), (tf_keras, "m.h5")],
    ids=["keras3", "keras3 hdf5", "keras2", "keras2 hdf5"],
)


def small(L, x):
    return L.Dense(2, activation="hard_sigmoid", name="head")(L.GRU(3)(x))


@EVERY_FORMAT
def test_a_file_is_held_to_keras_and_a_misread_layer_is_named(package, name, tmp_path, monkeypatch):
    model = built(package, small)
    path = saved(model, tmp_path / name)
    assert checks_of_right_export(path, X, model(X)) == ["keras"]
    skipped = replace(LAYERS["Dense"], read=lambda layer, inputs: inputs)
    monkeypatch.setitem(LAYERS, "Dense", skipped)
    assert "Layer 'head' is the first whose result in keras differs" in refusal(path)


@EVERY_FORMAT
def test_no_code_that_a_file_names_is_loaded(package, name, tmp_path, monkeypatch):
    model = built(package, lambda L, x: small(L, x[:, 1:] * 2))
    path = saved(model, tmp_path / name)
    mine = {"module": "mine", "class_name": "Clip", "registered_name": "Clip", "config": {}}
    code = {"class_name": "__lambda__", "config": {"value": ["", None, None]}}

    def add_code(config):
        config["compile_config"] = {"loss": mine, "metrics": [code], "optimizer": mine}
        head = last_layer(config)
        head["config"] |= {"kernel_constraint": mine, "bias_regularizer": code}
        head["config"] |= {"kernel_initializer": mine}
        head |= {"module": "keras.src.utils.file_utils", "registered_name": "mine"}
        unused = {"class_name": "Lambda", "name": "unused", "config": {"function": code}}
        config["config"]["layers"].append(unused | {"inbound_nodes": head["inbound_nodes"]})

    edit_config(path, add_code)
    shown = []
    monkeypatch.setattr(
        "edgernn.importers.keras.installed.harmless_config",
        lambda model: shown.append(harmless.harmless_config(model)) or shown[-1],
    )
    assert checks_of_right_export(path, X, model(X)) == ["keras"]
    assert not [word for word in ("mine", "ambda__", "unused", "file_utils") if word in str(shown)]


@pytest.mark.parametrize("package", [keras, tf_keras])
def test_long_calls_of_a_stateful_model_are_checked_too(package, tmp_path):
    package.utils.set_random_seed(0)
    given = package.Input((40, 3), batch_size=1)
    model = package.Model(given, package.layers.GRU(3, stateful=True)(given) * 2)
    x = np.random.default_rng(0).normal(size=(12, 40, 3))
    report = edgernn.export(saved(model, tmp_path / "m.h5"), calibration=x, out=tmp_path / "e")
    assert report["checked_against"] == ["keras"]


@pytest.mark.parametrize(("batch", "count"), [(None, 1), (1, 1), (5, 3)])
def test_keras_checks_many_sequences_in_a_call(batch, count, monkeypatch):
    given, calls = keras.Input(X.shape[1:], batch), []
    model, call = keras.Model(given, small(keras.layers, given)), LiveModel.call
    monkeypatch.setattr(LiveModel, "call", lambda *passed: calls.append(passed) or call(*passed))
    (y,) = open_model(model)(Wiring()).runtime.outputs({model.layers[0].name: X[:, None]})
    assert len(calls) == count
    np.testing.assert_allclose(y[:, 0], model(X), atol=1e-5)


def test_a_file_with_code_in_a_known_setting_is_not_shown_to_keras(tmp_path, capsys):
    model = built(keras, small)
    path = saved(model, tmp_path / "m.keras")
    code = {"class_name": "__lambda__", "config": {"value": ["", None, None]}}
    edit_config(path, lambda config: last_layer(config)["config"].update(seed=code))
    assert checks_of_right_export(path, X, model(X)) == []
    assert "names '__lambda__', which edgernn will not have Keras load" in capsys.readouterr().err


def test_an_operation_cannot_pass_under_the_name_of_another(tmp_path):
    path = saved(built(keras, lambda L, x: keras.ops.tanh(x)), tmp_path / "m.keras")

    def disguise(config):
        last_layer(config)["class_name"] = "Lambda"
        last_layer(config)["config"]["function"] = "tanh"

    edit_config(path, disguise)
    assert "calls Lambda" in refusal(path)


def test_keras_is_shown_no_array_from_another_file(tmp_path):
    path = saved(built(tf_keras, small), tmp_path / "m.h5")
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = np.ones(2, "f")
    np.ones(2, "f").tofile(tmp_path / "raw")
    with h5py.File(path, "r+") as file:
        file["model_weights/secret_link"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "secret")
        file.create_dataset("model_weights/secret_raw", (2,), "f", external=str(tmp_path / "raw"))
    with h5py.File(harmless.copy_weights(path, False, tmp_path)) as copy:
        assert "head" in copy["model_weights"]
        assert not [name for name in copy["model_weights"] if "secret" in name]


def test_without_keras_the_export_says_that_no_check_was_made(tmp_path, monkeypatch, capsys):
    def version(package):
        raise metadata.PackageNotFoundError(package)

    model = built(tf_keras, small)
    monkeypatch.setattr("edgernn.importers.keras.installed.metadata.version", version)
    assert checks_of_right_export(saved(model, tmp_path / "m.h5"), X, model(X)) == []
    assert "pip install tf-keras" in capsys.readouterr().err


def test_the_command_prints_none_of_tensorflows_messages(tmp_path, cli, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    path = saved(built(keras, small), tmp_path / "m.keras")
    np.save(tmp_path / "x.npy", X)
    done = cli(
        "export", path, "--calibration", tmp_path / "x.npy", "--out", tmp_path / "e", "--json"
    )
    assert json.loads(done.stdout)["checked_against"] == ["keras"]
    assert not [line for line in done.stderr.splitlines() if "absl" in line or ".cc:" in line]


def test_a_trained_model_needs_keras_only_if_it_carries_no_outputs(tmp_path):
    trained = Path(__file__).parents[2] / "examples" / "keywords" / "model.keras"
    assert open_model(trained)(Wiring()).runtime is None
    with zipfile.ZipFile(trained) as whole, zipfile.ZipFile(tmp_path / "m.keras", "w") as copy:
        for name in set(whole.namelist()) - {OUTPUTS_MEMBER}:
            copy.writestr(name, whole.read(name))
    assert open_model(tmp_path / "m.keras")(Wiring()).runtime.name == "keras"


def test_a_file_from_before_keras_ended_masks_at_cells_keeps_its_masks(tmp_path):
    keras.utils.set_random_seed(0)
    first, second = keras.layers.GRU(3, return_sequences=True), keras.layers.GRU(2)
    model = keras.Sequential([keras.Input(X.shape[1:]), keras.layers.Masking(), first, second])
    mask = PADDED.any(axis=-1)
    expected = second(first(PADDED, mask=mask), mask=mask)
    path = saved(model, tmp_path / "m.h5", version="3.8.0")
    assert checks_of_right_export(path, PADDED, expected) == ["keras"]


def test_a_file_that_keras_would_load_wrongly_is_not_refused(tmp_path, capsys):
    model = built(tf_keras, lambda L, x: L.Bidirectional(L.GRU(3))(x))
    model.layers[-1].forward_layer.trainable = False
    assert checks_of_right_export(saved(model, tmp_path / "m.h5"), X, model(X)) == []
    assert "would swap the two directions" in capsys.readouterr().err


def test_rnnoise_is_checked_despite_its_own_constraint(real_data, tmp_path):
    folder = real_data / "models" / "rnnoise"
    x = np.load(folder / "calibration.npy")[:4]
    report = edgernn.export(folder / "model.hdf5", calibration=x, out=tmp_path)
    assert report["checked_against"] == ["keras"]
