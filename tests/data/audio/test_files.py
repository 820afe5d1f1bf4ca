"""Audio files, however they were saved."""

import os

import numpy as np
import pytest
import soundfile

from edgernn import InputError
from edgernn.data.audio.files import read_clip


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 8000, 1, "PCM_U8"),
        ("a.WAV", 44_100, 2, "PCM_24"),
        ("a.wav", 96_000, 6, "FLOAT"),
        ("a.flac", 11_025, 1, "PCM_16"),
        ("a.ogg", 48_000, 2, "VORBIS"),
    ],
)
def test_any_rate_and_channel_count_gives_the_same_sound(tmp_path, name, rate, channels, subtype):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    samples = read_clip(tmp_path / name, 2)
    assert len(samples) == 16_000
    np.testing.assert_allclose(samples[500:-500] / 32768, tone(16_000)[500:-500], atol=0.03)


@pytest.mark.parametrize(
    ("samples", "message"),
    [([], "no samples"), ([0, np.nan], "NaN"), ([0.0] * 40_000, "longer than 2 s")],
)
def test_useless_audio_is_refused_by_name(tmp_path, samples, message):
    soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
    with pytest.raises(InputError, match=f"a.wav.*{message}"):
        read_clip(tmp_path / "a.wav", 2)


def test_public_wav_files_are_read_or_refused_by_name(real_data):
    read = []
    for path in (real_data / "data" / "wav_formats").rglob("*.wav"):
        try:
            read.append(read_clip(path, 60))
        except InputError as error:
            assert path.name in str(error)
    assert len(read) == 30  # four have over 32 bits, and two are under a 16 kHz sample long


@pytest.mark.parametrize("stated", [0, 4000])
def test_a_wav_whose_recorder_was_cut_off_is_named(tmp_path, stated):
    soundfile.write(tmp_path / "a.wav", tone(16_000), 16_000)
    data = bytearray((tmp_path / "a.wav").read_bytes())
    data[4:8], data[40:44] = (n.to_bytes(4, "little") for n in (36 + stated, stated))
    (tmp_path / "a.wav").write_bytes(data)
    with pytest.raises(InputError, match=f"says that it has {stated:,} bytes"):
        read_clip(tmp_path / "a.wav", 2)


def test_raw_audio_is_named_and_a_latin_1_name_is_read(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(16_000), 16_000)
    path = (tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    assert len(read_clip(path, 2)) == 16_000
    with pytest.raises(InputError, match="raw audio"):
        read_clip(path.rename(tmp_path / "a.raw"), 2)
