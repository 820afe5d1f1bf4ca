"""Models that other people trained, against the outputs of the Keras that saved them."""

import numpy as np
import pytest

import edgernn
from edgernn.data.arrays import read_arrays
from tests.importers import checks

NAMES = ["mfcc_gru", "rnnoise", "traffic_gru", "traffic_lstm", "turbofan_autoencoder"]


@pytest.mark.parametrize("name", NAMES)
def test_it_exports_closely_and_verifies_on_the_emulated_m4(name, real_data, tmp_path):
    folder = real_data / "models" / name
    edgernn.export(
        next(folder.glob("model.*")), calibration=folder / "calibration.npy", out=tmp_path
    )
    x, expected = np.load(folder / "inputs.npy"), read_arrays(next(folder.glob("expected.*")))
    expected = list(expected.values())
    exact = checks.outputs_of(tmp_path, [x[:20]], engine="float")
    checks.assert_equal_to_framework(exact, [y[:20] for y in expected])
    actual = checks.outputs_of(tmp_path, [x])
    assert max(map(checks.distance, actual, expected)) <= 0.03
    assert edgernn.verify(tmp_path, inputs=x[:2])["passed"]

    if (folder / "labels.npy").exists():
        labels, ours, theirs = (
            np.load(folder / "labels.npy"),
            actual[0].argmax(1),
            expected[0].argmax(1),
        )
        assert np.mean(ours == theirs) >= 0.985
        assert abs(np.mean(ours == labels) - np.mean(theirs == labels)) <= 0.005
