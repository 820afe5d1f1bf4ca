"""A background folder as corpora lay it out: sources, speakers and transcripts."""

import numpy as np
import pytest
import soundfile

from edgernn import InputError
from edgernn.data.audio import background
from edgernn.data.audio.background import open_background
from edgernn.tasks.keywords.talk import read_talk

TEXT = "Hey, Lantern's light is on"


def record(path, seconds=0.1, level=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).normal(0, level, int(seconds * 16_000))
    soundfile.write(path, noise.astype(np.int16), 16_000)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clips/19-198.trans.txt", f"19-198-0 other\n19-198-1 {TEXT.upper()}\n"),
        ("train/text", f"19-198-1\t{TEXT}\r\n"),
        ("clips/19-198-1.TXT", f"\ufeff{TEXT}"),
        ("metadata.csv", f"file|text\n\nclips/19-198-1.wav|{TEXT}"),
        ("validated.tsv", f"client_id\tpath\tsentence\nf00\t19-198-1.mp3\t{TEXT}\t2"),
    ],
)
def test_each_usual_kind_of_transcript_is_read(tmp_path, capsys, name, content):
    record(tmp_path / "clips" / "19-198-1.wav")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content, encoding="utf-8")
    (recording,) = open_background(tmp_path, "train")
    assert len(recording.sayings(["hey_lantern", "lan", "light on"])) == 1
    assert "warning" not in capsys.readouterr().err


def test_two_corpora_may_use_the_same_names(tmp_path):
    for corpus in "ab":
        record(tmp_path / corpus / "wav" / "1.wav")
        (tmp_path / corpus / "text").write_text(f"1 said in {corpus}")
    found = [(own.source, own.transcript) for own in open_background(tmp_path, "train")]
    assert found == [("a", "said in a"), ("b", "said in b")]


def test_only_the_speech_around_a_keyword_is_left_out(tmp_path):
    samples = np.repeat(np.arange(30, dtype=np.int16), 16_000)  # each sample is its second
    soundfile.write(tmp_path / "talk.wav", samples, 16_000)
    (tmp_path / "talk.txt").write_text("word " * 30 + "stop " + "word " * 59)
    (recording,) = open_background(tmp_path, "train")
    kept = set(np.concatenate(list(recording.blocks(["stop"]))).tolist())
    assert set(range(30)) - kept == {7, 8, 9, 10, 11, 12}


def test_every_source_holds_out_speakers_or_else_an_end(tmp_path):
    for speaker in range(7):
        for take in range(2):
            record(tmp_path / "corpus" / f"S{speaker}" / f"{speaker}{take}.wav", 1, 10 << speaker)
    record(tmp_path / "kitchen" / "radio.wav", 4)
    record(tmp_path / "noise" / "fan.wav", 1)
    talk = read_talk(open_background(tmp_path, "train"), [])
    corpus, kitchen = talk.held_out
    assert (len(corpus), len(kitchen), len(talk.noise)) == (4 * 49, 29, 1)
    heard = {int(levels.sum()) for levels in talk.speech}
    assert not heard & {int(take.sum()) for take in np.split(corpus, 4)}


def test_too_much_is_refused_before_it_is_read(tmp_path, monkeypatch):
    record(tmp_path / "talk.wav", 4)
    monkeypatch.setattr(background, "LONGEST_HOURS", 0.001)
    with pytest.raises(InputError, match="the limit"):
        open_background(tmp_path, "train")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["talk.txt", "metadata.csv"])
def test_a_transcript_that_is_not_utf_8_is_named_but_a_readme_is_not(tmp_path, encoding, name):
    record(tmp_path / "talk.wav")
    (tmp_path / "README.txt").write_text("Grüße", encoding=encoding)
    assert len(open_background(tmp_path, "train")) == 1
    (tmp_path / name).write_text("talk|öffne die Tür", encoding=encoding)
    with pytest.raises(InputError, match=f"{name} is not UTF-8 text"):
        open_background(tmp_path, "train")
