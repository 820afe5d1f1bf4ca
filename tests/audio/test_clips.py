"""Which clips train, validate and test."""

import pytest

from edgernn.audio.clips import open_clip_folder


def folder_of(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return open_clip_folder(root)


@pytest.mark.parametrize(
    "pattern", ["{who}_nohash_{n}.wav", "{word}_{who}_{n}.wav", "{who}{n}.WAV", "{who}/{n}.flac"]
)
def test_no_speaker_is_on_both_sides(tmp_path, pattern):
    people = ["ana", "bo", "cy", "di", "ed", "flo", "gus"]
    names = [
        f"{word}/" + pattern.format(word=word, who=who, n=n)
        for word in ("yes", "no")
        for who in people
        for n in range(3)
    ]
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
