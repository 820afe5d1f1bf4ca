"""A file is heard to its end and at its level, or the cause is named."""

import io
import struct

import numpy as np
import pytest
import soundfile

from edgernn import InputError
from edgernn.data.audio import pieces
from edgernn.data.audio.files import read_clip, read_pipe, seconds_in

RATE = 16_000
TAG = b"ID3\x03\x00\x00\x00\x00\x10\x00"  # the header of a tag of 2,048 bytes


def tone(seconds=1, hertz=440, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)


def encoded(samples, kind, subtype=None, rate=RATE):
    data = io.BytesIO()
    soundfile.write(data, samples, rate, subtype, format=kind)
    return data.getvalue()


def strongest_hertz(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def without_xing(mp3):
    """The next frame begins with the same two bytes as the one that has the header."""
    return mp3[mp3.index(mp3[:2], mp3.index(b"Xing") + 160) :]


def loud_then_plain(rate=RATE):
    """A VBR encoder gives the noise larger frames than the tone."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, rate // 4)
    return np.concatenate([noise, tone(2.75, rate=rate)])


@pytest.fixture
def heard(tmp_path, capsys):
    """The samples of a file that has these bytes, of which nothing may be said."""

    def read(data, name="a.wav"):
        (tmp_path / name).write_bytes(data)
        samples = read_clip(tmp_path / name, 60)
        assert seconds_in(tmp_path / name) == pytest.approx(len(samples) / RATE, abs=1e-3)
        assert not capsys.readouterr().err
        return samples

    return read


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22_050, 2), (44_100, 1), (48_000, 2)])
def test_a_vbr_mp3_with_no_xing_header_is_heard_to_its_end(heard, rate, channels):
    sound = np.tile(loud_then_plain(rate)[:, None], channels)
    mp3 = without_xing(encoded(sound, "MP3", rate=rate))
    assert soundfile.info(io.BytesIO(mp3)).duration < 2.5
    samples = heard(mp3, "a.mp3")
    assert 3 <= len(samples) / RATE < 3.25  # with the encoder's padding
    assert samples[-RATE : -RATE // 2].std() == pytest.approx(32768 * tone().std(), rel=0.05)


def test_tags_round_an_mp3_are_not_taken_for_sound_or_for_damage(heard):
    mp3 = encoded(tone(), "MP3")
    tagged = TAG + without_xing(mp3)[:2048].ljust(2048) + mp3 + b"TAG".ljust(128)
    np.testing.assert_equal(heard(tagged * 2, "a.mp3"), np.tile(heard(mp3, "a.mp3"), 2))


def test_joined_mp3s_lose_their_padding_and_may_differ_in_rate(heard):
    mp3 = encoded(tone(), "MP3")
    assert len(heard(mp3 * 3, "a.mp3")) == 3 * RATE
    faster = without_xing(encoded(tone(rate=44_100), "MP3", rate=44_100))
    assert 2 <= len(heard(without_xing(mp3) + faster, "a.mp3")) / RATE < 2.25


def test_an_mp3_inside_a_wav_is_heard_to_its_end(heard):
    mp3 = without_xing(encoded(loud_then_plain(), "MP3"))
    form = struct.pack("<4sIHHIIHH14x", b"fmt ", 30, 0x55, 1, RATE, 4000, 1, 0)
    content = b"WAVE" + form + struct.pack("<4sI", b"data", len(mp3)) + mp3
    assert len(heard(struct.pack("<4sI", b"RIFF", len(content)) + content)) >= 3 * RATE


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        *(("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", None), ("FLAC", None), ("WAV", None)),
        *(("RF64", None), ("W64", None), ("AIFF", None), ("AU", None), ("CAF", None)),
        ("NIST", None),
    ],
)
def test_joined_files_are_all_heard_each_at_its_rate(heard, monkeypatch, kind, subtype):
    first = encoded(tone(), kind, subtype)
    second = encoded(np.tile(tone(2, 1000, 48_000)[:, None], 2), kind, subtype, 48_000)
    monkeypatch.setattr(pieces, "SEARCHED_BYTES", len(first) + 2)  # the second start is split
    samples = heard(first + second + first, f"a.{kind}")
    assert [strongest_hertz(part) for part in np.split(samples, 4)] == [440, 1000, 1000, 440]


def test_an_ogg_of_two_tracks_is_named(heard):
    one, other = (encoded(tone(), "OGG") for _ in range(2))
    second_page = one.index(b"OggS", 1)
    with pytest.raises(InputError, match="several tracks"):
        heard(one[:second_page] + other[:second_page] + one[second_page:], "a.ogg")


def test_a_flac_with_no_length_is_read(heard):
    flac = bytearray(encoded(tone(11), "FLAC"))
    whole = heard(flac, "a.flac")
    flac[22:42] = bytes(20)  # the count of samples and the MD5, which a pipe's encoder cannot know
    np.testing.assert_equal(heard(flac, "a.flac"), whole)


@pytest.mark.parametrize("stated", [0x7FFF_F000, 0xFFFF_FFFF])
def test_a_wav_that_was_written_to_a_pipe_is_not_called_cut(heard, stated):
    wav = bytearray(encoded(tone(), "WAV"))
    wav[4:8] = wav[40:44] = stated.to_bytes(4, "little")
    assert len(heard(wav)) == RATE


def test_a_format_that_cannot_seek_is_read(heard):
    assert strongest_hertz(heard(encoded(tone(), "WAV", "GSM610"))[:RATE]) == 440


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "AU", "OGG", "MP3"])
def test_a_cut_file_is_named_and_what_is_left_is_heard(tmp_path, capsys, kind):
    data = encoded(np.random.default_rng(0).uniform(-0.5, 0.5, 8 * RATE), kind)
    (tmp_path / "half").write_bytes(data[: len(data) // 2])
    assert 2.5 < len(read_clip(tmp_path / "half", 60)) / RATE < 4.2
    assert "half is cut short" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["OGG", "MP3"])
def test_what_follows_damage_is_heard_and_the_damage_is_named(tmp_path, capsys, kind):
    data = encoded(np.random.default_rng(0).uniform(-0.5, 0.5, 8 * RATE), kind)
    data = bytearray(without_xing(data) if kind == "MP3" else data)
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    (tmp_path / "holed").write_bytes(data)
    assert 5 < len(read_clip(tmp_path / "holed", 60)) / RATE < 8
    assert "holed is cut short or damaged" in capsys.readouterr().err


def test_a_cut_flac_is_refused_as_that(heard):
    with pytest.raises(InputError, match=r"cut short or damaged.*ffmpeg"):
        heard(encoded(tone(3), "FLAC")[:-5000], "a.flac")


def test_an_rf64_whose_sizes_were_never_filled_in_is_named(heard):
    data = bytearray(encoded(tone(), "RF64"))
    data[20:44] = bytes(24)
    with pytest.raises(InputError, match="its recorder did not finish"):
        heard(data)


@pytest.mark.parametrize("subtype", ["FLOAT", "DOUBLE"])
@pytest.mark.parametrize("full_scale", [1, 2**15, 2**23, 2**31, 2**-15])
def test_floats_in_an_integers_units_keep_their_level(heard, subtype, full_scale):
    sound = np.concatenate([np.zeros(11 * RATE), tone()])  # the first block does not show it
    samples = heard(encoded(sound * full_scale, "WAV", subtype))
    np.testing.assert_allclose(samples, sound * 32768, atol=1)


@pytest.mark.parametrize(("dtype", "subtype"), [(np.float32, "FLOAT"), (np.int32, "PCM_32")])
def test_quiet_16_bit_values_in_a_wider_type_stay_as_they_are(heard, dtype, subtype):
    values = np.rint(40 * tone())
    np.testing.assert_equal(heard(encoded(values.astype(dtype), "WAV", subtype)), values)


def test_true_32_bit_integers_keep_their_level(heard):
    np.testing.assert_allclose(heard(encoded(tone(), "WAV", "PCM_32")), tone() * 32768, atol=1)


def test_floats_beyond_full_scale_are_turned_down_but_not_for_a_click(heard):
    np.testing.assert_allclose(heard(encoded(9 * tone(), "WAV", "FLOAT")), tone() * 65536, atol=2)
    clicked = np.append(tone(), 3000)
    np.testing.assert_allclose(heard(encoded(clicked, "WAV", "FLOAT"))[:-1], tone() * 32768, atol=1)


@pytest.mark.parametrize("gains", [(1, -1), (1, 0), (0, 0, 0, 1), (1, -1, 0, 1), (1, 1)])
def test_channels_neither_cancel_nor_lower_the_level(heard, gains):
    hiss = np.random.default_rng(0).normal(0, 1e-4, (RATE, len(gains)))
    wav = encoded(tone()[:, None] * gains + hiss, "WAV")
    piped = np.concatenate(list(read_pipe(io.BufferedReader(io.BytesIO(wav)))))
    for samples in (heard(wav), piped):
        np.testing.assert_allclose(samples, tone() * 32768, atol=40)


def test_a_speaker_on_each_channel_is_heard(heard):
    loud, faint = tone(), tone(1, 1000) / 100
    spectrum = np.abs(np.fft.rfft(heard(encoded(np.column_stack([loud, faint]), "WAV"))))
    assert spectrum[440] / spectrum[1000] == pytest.approx(100, rel=0.01)


def test_an_mp3_with_no_header_is_not_taken_for_raw_audio_in_a_pipe():
    mp3 = without_xing(encoded(loud_then_plain(), "MP3"))
    with pytest.raises(InputError, match="by its name"):
        read_pipe(io.BufferedReader(io.BytesIO(mp3)))
