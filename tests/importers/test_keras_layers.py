"""Every model of the zoo, held to what Keras itself computes."""

import keras
import numpy as np
import pytest
import tf_keras

import edgernn
from tests.importers import checks, keras_zoo

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own, on lost masks and old formats


def built_and_run(name, package):
    model = keras_zoo.build(name, package)
    inputs = keras_zoo.inputs_for(model, 16, seed=1)
    by_name = dict(zip("ab", inputs, strict=False)) if name.endswith("by_name") else None
    outputs = model(by_name or (inputs if len(inputs) > 1 else inputs[0]))
    return model, by_name or inputs, [np.array(y) for y in keras.tree.flatten(outputs)]


@pytest.mark.parametrize("name", keras_zoo.MODELS)
def test_keras_3_model_is_read_exactly_and_quantized_closely(name, tmp_path):
    model, inputs, expected = built_and_run(name, keras)
    model.save(tmp_path / "model.h5")
    checks.assert_equal_to_framework(
        checks.imported_outputs(tmp_path / "model.h5", inputs), expected
    )

    calibration, folder = keras_zoo.inputs_for(model, 100, seed=2), tmp_path / "export"
    if isinstance(inputs, dict):
        calibration = dict(zip(inputs, calibration, strict=True))
    edgernn.export(model, calibration=calibration, out=folder)  # goes through a .keras archive
    checks.assert_equal_to_framework(checks.outputs_of(folder, inputs, engine="float"), expected)
    checks.assert_close(folder, inputs, expected)
    checks.assert_engines_agree(folder, inputs)


@pytest.mark.parametrize("name", keras_zoo.MODELS)
def test_keras_2_model_is_read_exactly(name, tmp_path):
    model, inputs, expected = built_and_run(name, tf_keras)
    for path in (tmp_path / "model.h5", tmp_path / "model.keras"):
        model.save(path)
        checks.assert_equal_to_framework(checks.imported_outputs(path, inputs), expected)
