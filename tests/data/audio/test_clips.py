"""Which clips train, validate and test."""

import pytest

from edgernn.data.audio.clips import open_clip_folder


def folder_of(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return open_clip_folder(root)


@pytest.mark.parametrize(
    "pattern",
    [
        *("{who}_nohash_{n}.wav", "{word}_{who}_{n}.wav", "{who}{n}.WAV", "{who}/{n}.flac"),
        *(
            "{digit}_{who}_{n}.wav",
            "rec-{digit}-{who}-{n}.wav",
            "{n}_{who}.wav",
            "{word}{n}_{who}.wav",
        ),
    ],
)
def test_no_speaker_is_on_both_sides(tmp_path, pattern):
    people = ["ana", "bo", "cy", "di", "ed", "flo", "gus"]
    names = [
        f"{word}/" + pattern.format(word=word, digit=digit, who=who, n=n)
        for digit, word in enumerate(("yes", "no"))
        for who in people
        for n in range(3)
    ]
    assert {clip.word for clip in folder_of(tmp_path, names).split()[1]} == {"yes", "no"}
    training, validation = (
        {who for clip in side for who in people if who in str(clip.path.relative_to(tmp_path))}
        for side in folder_of(tmp_path, names).split()
    )
    assert validation and len(training) > len(validation) and not training & validation


def test_lists_are_followed_however_they_were_saved(tmp_path):
    folder = folder_of(tmp_path, [*(f"yes/{name}.ogg" for name in "abcd"), "yes/._a.ogg"])
    (tmp_path / "validation_list.txt").write_bytes(b"\xef\xbb\xbfYes\\b.wav\r\n\r\n")
    (tmp_path / "testing_list.txt").write_text("yes/c.ogg\nno/gone.wav\n")
    stems = [[clip.path.stem for clip in side] for side in (*folder.split(), folder.test_clips())]
    assert stems == [["a", "d"], ["b"], ["c"]]


def test_a_word_with_one_speaker_still_validates_and_is_warned_of(tmp_path, capsys):
    names = [f"no/{who}_{n}.wav" for who in "abcdefg" for n in range(3)]
    folder = folder_of(tmp_path, [*names, *(f"yes/zoe_{n}.wav" for n in range(9))])
    assert {clip.word for clip in folder.split()[1]} == {"yes", "no"}
    assert "too few speakers of yes" in capsys.readouterr().err


def test_a_linked_folder_is_read_and_other_files_are_named(tmp_path, capsys):
    folder_of(tmp_path / "elsewhere", ["yes/a.wav"])
    folder_of(tmp_path / "clips", ["no/a.wav", "no/b.m4a", "no/c.mov", "loose.wav"])
    (tmp_path / "clips" / "yes").symlink_to(tmp_path / "elsewhere" / "yes")
    clips = open_clip_folder(tmp_path / "clips").clips
    assert [clip.path.name for clip in clips] == ["a.wav", "b.m4a", "a.wav"]
    assert "loose.wav, no/c.mov" in capsys.readouterr().err
