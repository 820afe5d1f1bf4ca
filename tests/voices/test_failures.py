"""Engines that crash, and voices that must differ."""

import os
import shutil
from collections import Counter

import numpy as np
import pytest

from edgernn import ToolError
from edgernn.voices import espeak
from edgernn.voices.choice import find_voices
from edgernn.voices.phrases import parse_phrase
from edgernn.voices.synthesis import synthesize
from edgernn.voices.voice import Delivery


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Has espeak-ng run a command instead, where its options and text match a shell pattern."""
    real = shutil.which("espeak-ng")

    def install(pattern, command):
        (tmp_path / "espeak-ng").write_text(
            f'#!/bin/sh\n[ "$1" = --stdout ] || exec "{real}" "$@"\n'
            f'text=$(cat)\necho >>"{tmp_path}/calls"\n'
            f'case "$* $text" in {pattern}) {command};; esac\n'
            f'printf "%s\\n" "$text" | "{real}" "$@"\n'
        )
        (tmp_path / "espeak-ng").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return install


def clips(texts, count):
    voices = find_voices(",".join(f"espeak-ng/{name}" for name in ("f1", "f2", "m1", "rob")))
    phrases = [parse_phrase(text) for text in texts]
    return list(synthesize(phrases, [], voices, np.random.default_rng(0), count))


@pytest.mark.parametrize("failure", ["kill -KILL $$", "exit 0"])
def test_the_clips_that_an_engine_fails_on_are_left_out_and_counted(sabotage, capsys, failure):
    whole = clips(["alexa"], 5)
    lost = Counter(clip.voice for clip in whole)["espeak-ng/rob"]
    sabotage("*+rob*", failure)
    kept = [clip.samples.tobytes() for clip in clips(["alexa"], 5)]
    assert kept == [clip.samples.tobytes() for clip in whole if clip.voice != "espeak-ng/rob"]
    assert f"Left out: {lost} of 15 utterances, which espeak-ng/rob" in capsys.readouterr().err


def test_an_engine_that_always_fails_is_an_error_at_once(sabotage, tmp_path):
    sabotage("*", "echo no sound data >&2; exit 1")
    with pytest.raises(ToolError, match=r"fails again and again.*no sound data"):
        clips(["alexa"], 300)
    assert len((tmp_path / "calls").read_text()) < 450


def test_so_is_one_that_fails_in_each_of_a_few_tries_beside_another_that_works():
    class Mute:
        name, engine, weight = "flite/mute", "flite", 1.0

        def speak(self, *_):
            return np.zeros(8000), 16_000

    voices = [*find_voices("espeak-ng/f1"), Mute()]
    with pytest.raises(ToolError, match=r"flite fails again and again.*made no sound"):
        list(synthesize([parse_phrase("alexa")], [], voices, np.random.default_rng(0), 4))


def test_a_phrase_with_no_clip_at_all_is_an_error(sabotage):
    sabotage("*Z*", "exit 1")
    with pytest.raises(ToolError, match=r"was to say \[\[Z"):
        clips(["alexa", "x=[[Z'u:Zi]]"], 2)


def sound_of(voice, is_american):
    delivery = Delivery((("h", "'eI"),), is_american, 1.0, False, None, ".")
    return voice.speak(delivery, np.random.default_rng(0))[0].tobytes()


def test_every_variant_sounds_different():
    voices = espeak.espeak_voices()
    assert len({sound_of(voice, True) for voice in voices}) == len(voices) > 50


@pytest.mark.parametrize("accent", sorted({*espeak.ACCENTS_WITH_R, *espeak.ACCENTS_WITHOUT_R}))
def test_every_accent_takes_a_variant(monkeypatch, accent):
    monkeypatch.setattr(espeak, "ACCENTS_WITHOUT_R", [accent])
    woman, man = (espeak.EspeakVoice(name, name) for name in ("f3", "m3"))
    assert sound_of(woman, False) != sound_of(man, False)
