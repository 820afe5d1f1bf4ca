"""What rooms and microphones do to a steady sound, or to a burst."""

import numpy as np
import pytest

from edgernn.tasks.keywords import rooms
from edgernn.tasks.keywords.levels import BANDS

ROWS, FRAMES, LOUD = 400, 64, 2.0**30
STEADY = np.full((ROWS, FRAMES, BANDS), LOUD, np.float32)


@pytest.fixture
def heard(monkeypatch):
    """Decibels against LOUD, with none of the chance effects but those that are named."""

    def run(sound, *kept):
        for name in {"ECHO_SHARE", "CLIPPED_SHARE", "SUPPRESSED_SHARE", "MASKS"} - set(kept):
            monkeypatch.setattr(rooms, name, 0)
        features = rooms.recorded(sound.copy(), np.zeros_like(sound), np.random.default_rng(0))
        return 10 * np.log10(np.exp2(features) / LOUD)

    return run


def test_a_speakers_loudness_wanders_slowly(heard):
    level = heard(STEADY)[..., 10]
    assert 2 < level.std(axis=1).mean() < 4 and np.abs(np.diff(level)).mean() < 1


def test_some_microphones_are_very_quiet_and_some_hear_only_a_telephones_range(heard):
    level = heard(STEADY).mean(axis=1)
    assert 0.01 < (level[:, 10] < -33).mean() < 0.1
    assert 0.03 < (level[:, -1] < level[:, 20] - 25).mean() < 0.3
    assert 0.03 < (level[:, 0] < level[:, 6] - 14).mean() < 0.3


def test_a_suppressor_takes_the_faint_sounds_of_some_rows(heard):
    sound = STEADY.copy()
    sound[:, ::2] /= 1000
    level = heard(sound, "SUPPRESSED_SHARE")[..., 10]
    assert 0.05 < ((level[:, 1::2] - level[:, ::2]).mean(axis=1) > 45).mean() < 0.2


def test_in_some_rooms_the_echo_is_about_as_loud_as_the_speaker(heard):
    burst = STEADY * (np.arange(FRAMES) == 0)[:, None]
    energy = 10 ** (heard(burst, "ECHO_SHARE")[..., 10] / 10)
    assert 0.02 < (energy[:, 1:].sum(axis=1) > 0.8 * energy[:, 0]).mean() < 0.2
