"""Finding and reading pairs of clean and noisy recordings."""

import numpy as np
import pytest

from edgernn.data.audio.pairs import open_pairs
from edgernn.errors import InputError
from tests.audio.material import RATE, voice, write


def folder_of(tmp_path, names):
    for name in names.split():
        write(tmp_path / name, voice(100))
    return tmp_path


@pytest.mark.parametrize(
    ("names", "part", "expected"),
    [
        ("Clean/A.flac NOISY/a.wav", "test", "Clean/A.flac NOISY/a.wav"),
        ("clean/a-5.wav clean/a+5.wav noisy/a+5.wav", "test", "clean/a+5.wav noisy/a+5.wav"),
        ("a_clean.wav a-noisy.wav", "test", "a_clean.wav a-noisy.wav"),
        (
            "clean/clean_fileid_7.wav noisy/book_snr3_fileid_7.wav",
            "test",
            "clean/clean_fileid_7.wav noisy/book_snr3_fileid_7.wav",
        ),
        (
            "clean/x/1.wav clean/y/1.wav noisy/y/1.wav",
            "test",
            "clean/y/1.wav noisy/y/1.wav",
        ),
        (
            "clean/1.wav noisy/0dB/1.wav noisy/5dB/1.wav",
            "train",
            "clean/1.wav noisy/0dB/1.wav clean/1.wav noisy/5dB/1.wav",
        ),
        *(
            (
                "clean_trainset_wav/1.wav noisy_trainset_wav/1.wav "
                "clean_testset_wav/1.wav noisy_testset_wav/1.wav",
                part,
                f"clean_{part}set_wav/1.wav noisy_{part}set_wav/1.wav",
            )
            for part in ("train", "test")
        ),
        (
            "clean/train/1.wav noisy/train/1.wav clean/bus/1.wav noisy/bus/1.wav",
            "test",
            "clean/bus/1.wav noisy/bus/1.wav clean/train/1.wav noisy/train/1.wav",
        ),
    ],
)
def test_pairs_are_found_as_data_sets_name_them(names, part, expected, tmp_path):
    pairs = open_pairs(folder_of(tmp_path, names), part)
    found = [str(path.relative_to(tmp_path)) for pair in pairs for path in (pair.clean, pair.noisy)]
    assert found == expected.split()


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("clean/a.wav noisy/b.wav", r"No clean file has the name of .*b\.wav"),
        ("clean/a.wav clean/a.flac noisy/a.wav", "both have the name"),
        ("speech/a.wav", "holds no noisy recordings"),
    ],
)
def test_a_noisy_file_needs_just_one_clean_one(names, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        open_pairs(folder_of(tmp_path, names), "test")


@pytest.mark.parametrize(
    ("lag", "length", "cause"),
    [
        (0, 0, None),
        (0, 500, None),
        (3, 0, "3 samples behind"),
        (-700, 0, "700 samples ahead"),
        (0, 4000, "lasts"),
    ],
)
def test_the_two_of_a_pair_must_be_in_step(lag, length, cause, tmp_path):
    clean, noise = voice(RATE), np.random.default_rng(99).normal(0, 300, RATE + length)
    write(tmp_path / "clean" / "a.wav", clean)
    write(tmp_path / "noisy" / "a.wav", np.int16(np.pad(np.roll(clean, lag), (0, length)) + noise))
    (pair,) = open_pairs(tmp_path, "test")
    if cause:
        with pytest.raises(InputError, match=cause):
            pair.read(RATE)
    else:
        assert list(map(len, pair.read(RATE))) == [RATE, RATE]
