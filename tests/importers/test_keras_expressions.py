"""Every model of the zoo of expressions, held to what Keras itself computes."""

import keras
import numpy as np
import pytest
import tf_keras

import edgernn
from edgernn import InputError
from tests.importers import checks, expression_zoo

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own, on lost masks and old formats


@pytest.mark.parametrize("name", expression_zoo.MODELS)
def test_keras_3_model_is_read_exactly_and_quantized_closely(name, tmp_path):
    model, x = expression_zoo.build(name, keras), expression_zoo.inputs_for(name, 16, seed=1)
    expected, folder = [np.array(model(x))], tmp_path / "export"
    model.save(tmp_path / "m.keras")
    calibration = expression_zoo.inputs_for(name, 100, seed=2)
    report = edgernn.export(tmp_path / "m.keras", calibration=calibration, out=folder)
    assert report["checked_against"] == ["keras"]
    assert report["streams"] == (name in expression_zoo.STREAMING)
    checks.assert_equal_to_framework(checks.outputs_of(folder, x, engine="float"), expected)
    checks.assert_close(folder, x, expected)
    checks.assert_engines_agree(folder, [x])


@pytest.mark.parametrize("name", expression_zoo.MODELS)
def test_keras_2_model_is_read_exactly(name, tmp_path):
    model, x = expression_zoo.build(name, tf_keras), expression_zoo.inputs_for(name, 4, seed=1)
    model.save(tmp_path / "m.h5")
    actual = checks.imported_outputs(tmp_path / "m.h5", [x])
    checks.assert_equal_to_framework(actual, [np.array(model(x))])


BOTH = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])


def model_of(package, function, steps):
    package.utils.set_random_seed(0)
    given = package.Input((steps, 3))
    operations = expression_zoo.operations_of(package)
    return package.Model(given, function(package.layers, operations, given))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


OPEN_LENGTH = {
    "the first steps": lambda L, ops, x: L.GRU(4)(x[:, :25]),
    "the last steps": lambda L, ops, x: ops.mean(expression_zoo.gru(L, x)[:, -25:], axis=1),
    "as many steps as calibration has": lambda L, ops, x: L.GRU(4)(x[:, :10]),
    "upsampling": lambda L, ops, x: L.Conv1DTranspose(2, 3, 2, "same")(L.UpSampling1D(3)(x)),
    "groups": lambda L, ops, x: L.GroupNormalization(2)(L.Dense(4)(x)),
}


@BOTH
@pytest.mark.parametrize("name", OPEN_LENGTH)
def test_an_open_length_stays_open(package, name, tmp_path):
    model = model_of(package, OPEN_LENGTH[name], steps=None)
    edgernn.export(model, calibration=noise(30, 10, 3), out=tmp_path)
    for steps in (4, 10, 40):
        x = noise(2, steps, 3)
        actual = checks.outputs_of(tmp_path, x, engine="float")
        checks.assert_equal_to_framework(actual, [np.array(model(x))])


@BOTH
@pytest.mark.parametrize("sequences", [False, True])
def test_a_model_may_end_in_argmax(package, sequences, tmp_path):
    def classifier(L, ops, x):
        return ops.argmax(L.Dense(4, "softmax")(L.GRU(5, return_sequences=sequences)(x)), axis=-1)

    model, x = model_of(package, classifier, steps=6), noise(40, 6, 3)
    assert edgernn.export(model, calibration=x, out=tmp_path)["checked_against"] == ["keras"]
    (actual,) = checks.outputs_of(tmp_path, x, engine="float")
    np.testing.assert_equal(actual.ravel(), np.ravel(model(x)))


@pytest.mark.parametrize("options", [{"exclusive": True}, {"exclusive": True, "reverse": True}])
def test_tensorflows_running_sums(options):
    model = model_of(tf_keras, lambda L, ops, x: ops.cumsum(x, 1, **options), steps=None)
    x = noise(2, 6, 3)
    checks.assert_equal_to_framework(checks.imported_outputs(model, [x]), [np.array(model(x))])


@BOTH
@pytest.mark.parametrize(
    "function",
    [lambda L, ops, x: x - ops.mean(x, axis=0), lambda L, ops, x: ops.reshape(x, (-1, 3))],
)
def test_a_model_that_mixes_its_sequences_is_refused(package, function):
    with pytest.raises(InputError, match="mixes the sequences"):
        checks.imported_outputs(model_of(package, function, steps=6), [noise(2, 6, 3)])


def test_a_live_model_is_held_to_keras_and_the_first_layer_that_differs_is_named(tmp_path):
    model, x = (
        expression_zoo.build("arithmetic", keras),
        expression_zoo.inputs_for("arithmetic", 4, 1),
    )
    assert edgernn.export(model, calibration=x, out=tmp_path / "a")["checked_against"] == ["keras"]
    odd = next(layer for layer in model.layers if isinstance(layer, keras.layers.Dense))
    odd.activation = keras.ops.tanh
    config = odd.get_config() | {"activation": "linear"}
    odd.get_config = lambda: config
    with pytest.raises(InputError, match=f"Layer '{odd.name}' is the first"):
        edgernn.export(model, calibration=x, out=tmp_path / "b")
