"""Keras models that take their features first, or a whole clip laid flat."""

import keras
import numpy as np
import pytest
from keras import layers

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.signal.audio import clip_values, real_values
from tests.audio.material import LIBROSA, MFCC, clips, front_end, voice, write

SAMPLES = 700  # 6 frames of MFCC, and 8 of LIBROSA
TURNED, SQUARE = LIBROSA | {"first_axis": "features"}, LIBROSA | {"coefficients": 8}


def dense():
    return [layers.Flatten(), layers.Dense(4)]


def turning():
    return [layers.Permute((2, 1)), layers.SimpleRNN(4)]


def export(folder, shape, network, keys):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), layers.Rescaling(0.01), *network()])
    edgernn.export(
        model,
        front_end=front_end(folder / "front.toml", keys),
        calibration=clips(folder / "clips", [SAMPLES] * 12),
        out=folder / "net",
    )
    return model


@pytest.mark.parametrize(
    ("shape", "network", "keys", "is_turned"),
    [
        ((6, 8, 1), dense, LIBROSA, True),
        ((6, None), turning, LIBROSA, True),
        ((30,), dense, MFCC | {"coefficients": 5}, False),
        ((48,), dense, TURNED, True),
        ((8, 8), lambda: [layers.SimpleRNN(4)], SQUARE, False),
        ((8, 8), dense, TURNED | SQUARE, True),
    ],
)
def test_the_features_are_laid_out_as_the_model_takes_them(
    shape, network, keys, is_turned, tmp_path
):
    model, samples = export(tmp_path, shape, network, keys), voice(SAMPLES, 20, 1000)
    features = open_export(tmp_path / "net").model.audio.features
    (frames,) = real_values(features, clip_values(features, samples[None]))
    given = (frames.T if is_turned else frames).reshape(1, *[size or -1 for size in shape])
    expected = np.array(model(given))
    ran = edgernn.run(tmp_path / "net", write(tmp_path / "new.wav", samples))["outputs"]
    np.testing.assert_allclose(ran, expected, atol=0.05 * expected.std())


@pytest.mark.parametrize(
    ("shape", "network", "keys", "cause"),
    [
        ((48,), dense, LIBROSA, "is flat.*Give first_axis"),
        ((8, 8, 1), dense, SQUARE, "is square.*Give first_axis"),
        ((8, 8), turning, SQUARE, "is square.*Give first_axis"),
        ((6, 20), dense, LIBROSA, 'give first_axis = "features"'),
        ((54,), dense, MFCC, "flattened clip, calibrate on audio with samples = 1000"),
    ],
)
def test_an_input_that_does_not_show_its_order_is_asked_about(
    shape, network, keys, cause, tmp_path
):
    with pytest.raises(edgernn.InputError, match=cause):
        export(tmp_path, shape, network, keys)
