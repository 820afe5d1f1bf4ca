"""The integer features, against the libraries whose conventions they follow."""

import librosa
import numba
import numpy as np
import pytest
import tensorflow as tf
import torch

from edgernn.errors import InputError
from edgernn.graph.spectra import Transform, hann
from edgernn.signal.audio import clip_values, real_values
from edgernn.signal.conventions import features_for
from edgernn.signal.spectra import spectra
from edgernn.tasks.front_ends.spec_file import read_front_end
from tests.audio.material import MFCC, SPECTRUM, front_end, voice

pytestmark = pytest.mark.filterwarnings("ignore:Empty filters", "ignore:A window was not")


@pytest.fixture(autouse=True)
def no_compiling(monkeypatch):
    """As its parts load, librosa spends 20 s compiling routines that none of these features use."""
    monkeypatch.setattr(
        numba, "guvectorize", lambda *signatures, **options: lambda routine: routine
    )


def tf_mfcc(x, rate, window, hop, **options):
    power = tf.raw_ops.AudioSpectrogram(
        input=x[:, None], window_size=window, stride=hop, magnitude_squared=True
    )
    return tf.raw_ops.Mfcc(spectrogram=power, sample_rate=rate, **options)[0]


def tf_mel(x, window, hop, *bands):
    magnitudes = tf.abs(tf.signal.stft(x, window, hop))
    count, *edges = bands or (20,)
    return magnitudes @ tf.signal.linear_to_mel_weight_matrix(
        count, magnitudes.shape[1], 16_000, *edges
    )


def torch_parts(x, size, **options):
    """The way back needs zeros at the ends, so the front end has those in any case."""
    return torch.view_as_real(
        torch.stft(torch.tensor(x), size, pad_mode="constant", return_complex=True, **options)
    )


def mel(x, rate=16_000, **options):
    return librosa.feature.melspectrogram(y=x, sr=rate, **options)


TF, LIBROSA = {"kind": "mfcc", "like": "tensorflow"}, {"kind": "mfcc", "like": "librosa"}
MEL = {"kind": "mel", "like": "librosa", "window": 512, "hop": 160, "bands": 40}
# A front end's file, and what its library gives as (frames, features).
CASES = {
    "tensorflow": (TF | {"window": 640, "hop": 320}, lambda x: tf_mfcc(x, 16_000, 640, 320)),
    "tensorflow at 44.1 kHz": (
        TF
        | {"sample_rate": 44_100, "window": 1102, "hop": 441, "bands": 30, "coefficients": 30}
        | {"lowest_hz": 125, "highest_hz": 7500},
        lambda x: tf_mfcc(
            *(x, 44_100, 1102, 441),
            filterbank_channel_count=30,
            dct_coefficient_count=30,
            lower_frequency_limit=125,
            upper_frequency_limit=7500,
        ),
    ),
    "tensorflow's spectrogram": (
        {"kind": "spectrum", "like": "tensorflow", "window": 480, "hop": 160},
        lambda x: tf.raw_ops.AudioSpectrogram(input=x[:, None], window_size=480, stride=160)[0],
    ),
    "tensorflow's mel": (
        {"kind": "mel", "like": "tensorflow", "window": 255, "hop": 128},
        lambda x: tf_mel(x, 255, 128),
    ),
    "tf.signal": (
        TF | {"like": "tf.signal", "window": 400, "hop": 160, "bands": 40, "highest_hz": 7600},
        lambda x: tf.signal.mfccs_from_log_mel_spectrograms(
            tf.math.log(tf_mel(x, 400, 160, 40, 125, 7600) + 1e-6)
        ),
    ),
    "librosa": (
        LIBROSA | {"sample_rate": 22_050},
        lambda x: librosa.feature.mfcc(y=x, sr=22_050).T,
    ),
    "librosa, odd": (
        LIBROSA | {"sample_rate": 22_050, "window": 551, "hop": 220, "coefficients": 13},
        lambda x: librosa.feature.mfcc(y=x, sr=22_050, n_fft=551, hop_length=220, n_mfcc=13).T,
    ),
    "librosa, with empty bands": (
        LIBROSA | {"window": 200, "fft": 240, "hop": 80, "center": False, "taper": "hamming"},
        lambda x: (
            librosa.feature.mfcc(
                y=x,
                sr=16_000,
                n_fft=240,
                win_length=200,
                hop_length=80,
                center=False,
                window="hamming",
            ).T
        ),
    ),
    "librosa's mel": (MEL, lambda x: mel(x, n_fft=512, hop_length=160, n_mels=40).T),
    "decibels from the peak": (
        MEL | {"log": "db", "ref": "max", "top_db": 60, "htk": True, "norm": "none"},
        lambda x: (
            librosa.power_to_db(
                mel(x, n_fft=512, hop_length=160, n_mels=40, htk=True, norm=None),
                ref=np.max,
                top_db=60,
            ).T
        ),
    ),
    "decibels of magnitudes": (
        {"kind": "spectrum", "like": "librosa", "window": 400, "power": 1, "log": "db"},
        lambda x: librosa.amplitude_to_db(np.abs(librosa.stft(x, n_fft=400))).T,
    ),
    "standardized logarithms": (
        MEL | {"log": "log10", "add": 1e-6, "mean": -3, "deviation": list(range(1, 41))},
        lambda x: (
            (np.log10(mel(x, n_fft=512, hop_length=160, n_mels=40).T + 1e-6) + 3) / np.arange(1, 41)
        ),
    ),
    "torch": (
        {"kind": "spectrum", "window": 320},
        lambda x: torch_parts(x, 320).permute(1, 0, 2).flatten(1),
    ),
    "torch, planar": (
        SPECTRUM | {"fft": 96, "parts": "planar"},
        lambda x: (
            torch_parts(x, 96, hop_length=32, win_length=64, window=torch.hann_window(64).sqrt())
            .permute(1, 2, 0)
            .flatten(1)
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_features_are_the_librarys(name, tmp_path):
    keys, library = CASES[name]
    features = features_for(read_front_end(front_end(tmp_path / "f.toml", keys))[0])
    for level in (300, 20_000):
        samples = voice(6001, level=level)
        samples[:2500] = 0
        expected = np.asarray(library(samples / np.float32(32768)))
        actual = real_values(features, clip_values(features, samples[None]))[0]
        assert actual.shape == expected.shape
        sounding = expected[len(expected) // 2 :]
        assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.01 * sounding.std()
        np.testing.assert_allclose(actual[0], expected[0], rtol=2e-4, atol=0.05)


@pytest.mark.parametrize("points", [16, 22, 243, 331, 400, 512, 882, 960, 1024, 4096])
def test_no_sound_overflows_a_transform_of_any_size(points):
    rng, turns = np.random.default_rng(0), 2 * np.pi * np.arange(points) / points
    waves = [np.sign(np.cos(k * turns + 0.7)) for k in (0, 1, points // 8, points // 2)]
    frames = np.vstack([waves, rng.choice([-1, 1], points)]) * -32767.5 - 0.5
    transform = Transform.of(points, 1, np.maximum(hann(points), 1))
    real, imaginary = spectra(frames.astype(np.int16), transform)
    expected = np.fft.rfft(frames).T * 2.0**transform.spectrum_bits
    assert np.abs(real + 1j * imaginary - expected).max() < 2e-4 * np.abs(expected).max()
    assert max(np.abs(real).max(), np.abs(imaginary).max()) < 1.001 * 2**29


def test_a_file_may_be_written_as_people_do(tmp_path):
    text = (
        '\ufeff# Mine\r\n[front-end]\r\nKind = "MFCC"\r\nlike = "TensorFlow"\r\nWINDOW = 200.0\r\n'
    )
    text += "hop = 100\r\n\r\nbands = 12\r\ncoefficients = 6\r\nsample-rate = 16_000"
    (tmp_path / "mine.toml").write_bytes(text.encode())
    assert read_front_end(tmp_path / "mine.toml") == read_front_end(front_end(tmp_path / "f", MFCC))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"window": 512}, "must say kind"),
        ({"kind": "mfcc", "window": 512}, "Libraries differ on mfcc"),
        (TF | {"window": 512}, "must give the hop"),
        (MFCC | {"n_mfcc": 13}, "'n_mfcc'. Write coefficients"),
        (MFCC | {"window": 0.025}, "whole number of samples from 16 to 4,096"),
        (MFCC | {"hop": True}, "hop must be a whole number"),
        (MFCC | {"hop": 201}, "samples would be skipped"),
        (MFCC | {"htk": True}, "htk does not apply to mfcc like tensorflow"),
        (MFCC | {"top_db": 40}, "top_db does not apply"),
        (MFCC | {"coefficients": 13}, "as many bands as coefficients"),
        (MFCC | {"sample_rate": 4000}, "half the sample rate, 2000 Hz"),
        (MFCC | {"mean": [1, 2]}, "2 numbers, for 6 features"),
        (MFCC | {"deviation": 0}, "above 0"),
        (MFCC | {"labels": ["a", "a"]}, "different words"),
        (MEL | {"log": "ln"}, "Silence has no logarithm"),
        (SPECTRUM | {"log": "db"}, "without power"),
        (SPECTRUM | {"fft": 32}, "longer than its fft"),
        (SPECTRUM | {"gives": "mask", "hop": 64}, "overlap too little"),
        (SPECTRUM | {"gives": "mask", "window": 63}, "even fft"),
        (SPECTRUM | {"gives": "mask", "power": 2, "log": "db"}, "give top_db = 0"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused_with_its_cause(keys, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_front_end(front_end(tmp_path / "f.toml", keys))
