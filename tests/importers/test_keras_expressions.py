"""Every model that has to be traced, held to what Keras itself computes."""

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


@pytest.mark.parametrize(
    "function",
    [
        lambda masked, x: keras.layers.Multiply()([masked, x / 2]),
        lambda masked, x: keras.layers.GRU(2)(keras.ops.cast(masked, "float32")),
    ],
)
def test_a_mask_that_a_traced_layer_would_lose_is_refused(function):
    given = keras.Input((6, 3))
    y = function(keras.layers.Masking()(given), given)
    with pytest.raises(InputError, match="gets a mask"):
        checks.imported_outputs(keras.Model(given, y), [np.ones((2, 6, 3))])


def test_a_live_model_is_held_to_keras_and_the_first_layer_that_differs_is_named(tmp_path):
    model, x = (
        expression_zoo.build("arithmetic", keras),
        expression_zoo.inputs_for("arithmetic", 4, 1),
    )
    assert edgernn.export(model, calibration=x, out=tmp_path / "a")["checked_against"] == ["keras"]
    odd = next(layer for layer in model.layers if isinstance(layer, keras.layers.Dense))
    odd.activation = keras.ops.tanh
    odd.get_config = lambda own=odd.get_config: own() | {"activation": "linear"}
    with pytest.raises(InputError, match=f"Layer '{odd.name}' is the first"):
        edgernn.export(model, calibration=x, out=tmp_path / "b")
