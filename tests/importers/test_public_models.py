"""Models that other people trained: each is held to its framework, a distance and a cost.

A distance is the RMS error over the standard deviation. A cost is the estimated instructions per
step on the Cortex-M4. The limits are about 10% above the distances and 2% above the costs.
"""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import edgernn
from benchmarks.models import spectra
from edgernn.data.arrays import read_arrays
from examples import audio_streams as audio
from tests.importers import checks
from tests.tools import long_run

# The largest distance from Keras on unseen inputs, and the largest cost.
KERAS_MODELS = {
    "mfcc_gru": (0.0155, 199_000),
    "rnnoise": (0.0112, 105_800),
    "traffic_gru": (0.0025, 43_800),
    "traffic_lstm": (0.0024, 54_500),
    "turbofan_autoencoder": (0.006, 60_100),
}


def cost_of(report):
    return report["estimated_instructions_per_step"]["cortex-m4"]


@pytest.mark.parametrize("name", KERAS_MODELS)
def test_a_keras_model_exports_closely_and_verifies_on_the_emulated_m4(name, real_data, tmp_path):
    folder, (largest_distance, largest_cost) = real_data / "models" / name, KERAS_MODELS[name]
    report = edgernn.export(
        next(folder.glob("model.*")), calibration=folder / "calibration.npy", out=tmp_path
    )
    assert cost_of(report) <= largest_cost
    assert report["streams"] == (name != "turbofan_autoencoder")
    x, expected = np.load(folder / "inputs.npy"), read_arrays(next(folder.glob("expected.*")))
    expected = list(expected.values())
    exact = checks.outputs_of(tmp_path, [x[:20]], engine="float")
    checks.assert_equal_to_framework(exact, [y[:20] for y in expected])
    actual = checks.outputs_of(tmp_path, [x])
    assert max(map(checks.distance, actual, expected)) <= largest_distance
    assert edgernn.verify(tmp_path, inputs=x[:2])["passed"]

    if (folder / "labels.npy").exists():
        labels, ours, theirs = (
            np.load(folder / "labels.npy"),
            actual[0].argmax(1),
            expected[0].argmax(1),
        )
        assert np.mean(ours == theirs) >= 0.985
        assert abs(np.mean(ours == labels) - np.mean(theirs == labels)) <= 0.005


@pytest.fixture(scope="module")
def speech(real_data):
    """Four streams of speech in noise. They are short, since each export tries them many times."""
    conditions = [(-20, 20), (-26, 5), (-20, 5), (-32, 20)]
    return audio.streams(real_data / "data" / "background" / "train", conditions, seconds=1)


def voice_frames(speech):
    return audio.frames_of(speech, 576, 512)


def blocks(speech):
    return audio.frames_of(speech[:, :4096], 512, 128)


def magnitudes(speech):
    return np.abs(np.fft.rfft(blocks(speech)))


def first_spectra(speech):
    return spectra(speech[:, :8192])


def band_levels(speech):
    """40 log energies every 10 ms, from 0 to 26 as the micro front end gives them."""
    power = np.abs(np.fft.rfft(audio.frames_of(speech[:, :7680], 480, 160) * np.hanning(480))) ** 2
    levels = np.log(power[..., 1:].reshape(len(speech), -1, 40, 6).sum(axis=-1) + 1e-9)
    return np.clip(2 * (levels - np.quantile(levels, 0.1)), 0, 26)


def band_levels_in_threes(speech):
    return band_levels(speech).reshape(len(speech), -1, 120)


def blots(_):
    """Images of 28 by 28 pixels in 0..1, which are dark but for some smooth patches."""
    noise = np.random.default_rng(0).normal(size=(64, 32, 32))
    smooth = 5 * sliding_window_view(noise, (5, 5), axis=(1, 2)).mean(axis=(-2, -1))
    return np.clip(smooth - 0.7, 0, 1)


# What makes the calibration data, the largest distance from float on it, and the largest cost.
OTHER_MODELS = {
    "silero_vad/silero_vad.onnx": (voice_frames, 0.037, 693_000),
    "dtln/model_1.onnx": (magnitudes, 0.017, 534_000),
    "dtln/model_2.onnx": (blocks, 0.0105, 626_000),
    "dtln/model_1.tflite": (magnitudes, 0.017, 534_000),
    "dtln/model_quant_1.tflite": (magnitudes, 0.048, 362_000),
    "micro_wake_word/alexa_v1.tflite": (band_levels, 0.0022, 83_000),
    "micro_wake_word/alexa_v2.tflite": (band_levels_in_threes, 0.0046, 32_200),
    "gtcrn/gtcrn_simple.onnx": (first_spectra, 0.03, 1_450_000),
    "tflm_digits/lstm_float.tflite": (blots, 0.016, 6_750),
    "tflm_digits/lstm_int8.tflite": (blots, 0.0051, 11_500),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=long_run if "gtcrn" in name else ()) for name in OTHER_MODELS]
)
def test_an_onnx_or_tflite_model_agrees_with_its_runtime_and_exports_closely(
    name, speech, real_data, tmp_path
):
    make_data, largest_distance, largest_cost = OTHER_MODELS[name]
    report = edgernn.export(
        real_data / "models" / name,
        calibration=np.float32(make_data(speech)),
        set={"sr": audio.RATE} if name.startswith("silero") else None,
        out=tmp_path,
    )
    assert report["checked_against"] == ["onnxruntime" if name.endswith(".onnx") else "litert"]
    assert report["streams"] == report["stateful"] == (not name.startswith("tflm_digits"))
    assert report["distance_from_float"] <= largest_distance
    assert cost_of(report) <= largest_cost
