"""Files as old or unusual Keras versions wrote them, and files that must be refused."""

import json
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tf_keras

import edgernn
from edgernn import InputError
from edgernn.importers.limits import LARGEST_FILE, MOST_WEIGHTS
from tests.importers import checks

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own, on old formats
X = 3 * np.random.default_rng(0).normal(size=(4, 6, 3)).astype(np.float32)


def saved(package, path, *layers):
    model = package.Sequential([package.Input(X.shape[1:]), *layers])
    model.save(path)
    return model


def edit_last_layer(path, change):
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        change(config["config"]["layers"][-1]["config"])
        file.attrs["model_config"] = json.dumps(config)


def refusal(path, tmp_path):
    with pytest.raises(InputError) as raised:
        edgernn.export(path, calibration=X, out=tmp_path / "export")
    assert not (tmp_path / "export").exists()
    return str(raised.value)


def test_a_gru_from_before_reset_after_with_settings_that_only_training_needs(tmp_path):
    path = tmp_path / "model.h5"
    model = saved(
        tf_keras, path, tf_keras.layers.GRU(4, reset_after=False, bias_initializer="ones")
    )

    def age(config):
        del config["reset_after"]
        custom = {"class_name": "WeightClip", "config": {"c": 0.5}}
        config |= {"time_major": False, "kernel_constraint": custom, "bias_regularizer": custom}

    edit_last_layer(path, age)
    with h5py.File(path, "r+") as file:
        file.attrs["training_config"] = json.dumps({"loss": "my_own_loss"})
    renamed = path.rename(tmp_path / "weights.keras")
    checks.assert_equal_to_framework(checks.imported_outputs(renamed, [X]), [model(X).numpy()])


@pytest.mark.parametrize(("package", "slope"), [(tf_keras, 1 / 5), (keras, 1 / 6)])
def test_hard_sigmoid_has_the_slope_of_the_keras_that_saved_it(package, slope, tmp_path):
    saved(package, tmp_path / "model.h5", package.layers.Activation("hard_sigmoid"))
    actual = checks.imported_outputs(tmp_path / "model.h5", [X])
    checks.assert_equal_to_framework(actual, [(slope * X + 0.5).clip(0, 1)])


@pytest.mark.parametrize(("package", "name"), [(tf_keras, "m.h5"), (keras, "m.keras")])
def test_every_unsupported_layer_is_named_at_once_and_none_is_run(package, name, tmp_path):
    class Mine(package.layers.Layer):
        def call(self, x):
            return x

    mark = tmp_path / "ran"
    leave_a_mark = package.layers.Lambda(
        lambda x, path: [open(path, "w").close(), x][1],  # noqa: PTH123
        arguments={"path": str(mark)},
        name="sneaky",
    )
    gru = package.layers.GRU(2, activation="softsign", name="odd")
    saved(package, tmp_path / name, leave_a_mark, Mine(name="mine"), gru)
    mark.unlink()
    message = refusal(tmp_path / name, tmp_path)
    assert "'sneaky' (Lambda)" in message and "'mine' (Mine)" in message
    assert "'odd' (GRU) has the activation 'softsign'" in message
    assert not mark.exists()


def test_a_weight_that_is_nan_is_placed(tmp_path):
    model = saved(keras, tmp_path / "m.keras", keras.layers.LSTM(2, name="memory"))
    weights = model.get_weights()
    weights[1][1, 5] = np.nan
    model.set_weights(weights)
    assert "'memory' has a weight that is NaN or infinite, at [1, 5]" in refusal(model, tmp_path)


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_a_file_cut_anywhere_is_refused(name, tmp_path):
    saved(keras, tmp_path / name, keras.layers.GRU(4))
    whole = (tmp_path / name).read_bytes()
    for size in np.linspace(0, len(whole) - 1, 12).astype(int):
        (tmp_path / name).write_bytes(whole[:size])
        assert "damaged" in refusal(tmp_path / name, tmp_path)


def test_wrong_and_huge_files_are_refused(tmp_path):
    path = tmp_path / "m.h5"
    model = saved(keras, path, keras.layers.GRU(4, name="g"))
    model.save_weights(tmp_path / "m.weights.h5")
    assert "weights but no model" in refusal(tmp_path / "m.weights.h5", tmp_path)

    with h5py.File(path, "r+") as file:
        group = file["model_weights/g"]
        del group[group.attrs["weight_names"][0]]
        group.create_dataset(group.attrs["weight_names"][0], (MOST_WEIGHTS, 12), "f")
    assert f"limit is {MOST_WEIGHTS:,}" in refusal(path, tmp_path)

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", "")
    assert "not a Keras model" in refusal(path, tmp_path)

    with path.open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    assert "the limit" in refusal(path, tmp_path)
