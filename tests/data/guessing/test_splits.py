"""Data that comes in parts keeps them, and no part is taken for a label."""

import numpy as np
import pytest
import soundfile

from edgernn.data.audio.clips import open_clip_folder, refuse_unnamed_split
from edgernn.errors import InputError
from edgernn.tasks.choice import settings_for
from edgernn.tasks.keywords.examples import read_keyword_data
from tests.data.reading import csv, later, offered, read, windows

RNG = np.random.default_rng(0)
NAMES = [
    ("train", "val", "test"),
    ("Training", "Validation", "Testing"),
    ("train_data", "valid_data", "test_data"),
    ("TrainSet", "DevSet", "EvalSet"),
    ("entrenamiento", "validación", "prueba"),
    ("01_train", "02_val", "03_test"),
]


def write(root, pattern, parts, labels=("run", "walk")):
    """Each part's values are 10 more than its place in `parts`."""
    for place, part in enumerate(parts):
        for label in labels:
            for take in range(3):
                path = root / pattern.format(part=part, label=label, take=take)
                csv(path, {"ax": 10 + place + RNG.uniform(0, 0.5, 20)})
    return root


def parts_in(values):
    return set(values.astype(int).ravel() - 10)


@pytest.mark.parametrize("parts", NAMES)
@pytest.mark.parametrize(
    "pattern",
    [
        "{part}/{label}/{take}.csv",
        "{part}/{label}_{take}.csv",
        "{label}/{part}/{take}.csv",
        "{label}_{part}_{take}.csv",
    ],
)
def test_each_part_has_its_own_use(tmp_path, parts, pattern):
    data = read(write(tmp_path, pattern, parts))
    assert data.training.labels == ["run", "walk"] and len(data.training) == 6
    assert parts_in(windows(data.training)[0]) == {0}
    assert parts_in(windows(data.validation)[0]) == {1}
    assert parts_in(later(tmp_path, data).values) == {2}


def test_without_a_test_part_the_validation_part_is_scored_and_named(tmp_path, capsys):
    data = read(write(tmp_path, "{part}/{label}/{take}.csv", ["train", "valid"]))
    assert parts_in(later(tmp_path, data).values) == {1}
    assert "no test part" in capsys.readouterr().err


def test_a_train_may_be_a_label(tmp_path):
    labels = ["bus", "car", "train"]
    assert read(write(tmp_path / "a", "{label}/{take}.csv", [""], labels)).training.labels == labels
    write(tmp_path / "b", "{part}/{label}/{take}.csv", ["train", "test"], labels)
    assert read(tmp_path / "b").training.labels == labels


def test_folders_that_hold_the_same_folders_are_asked_about(tmp_path):
    write(tmp_path, "{part}/{label}/{take}.csv", ["öğrenme", "deneme"])
    inner, outer = offered(tmp_path, "either may name the labels")
    assert read(tmp_path, **inner).training.labels == ["run", "walk"]
    assert read(tmp_path, **outer).training.labels == ["deneme", "öğrenme"]


@pytest.mark.parametrize("pattern", ["{part}/{label}/{take}.csv", "all/{label}/{part}/{take}.csv"])
def test_numbered_folders_are_people_who_are_held_out_whole(tmp_path, pattern):
    data = read(write(tmp_path, pattern, [f"subject{n}" for n in range(6)]))
    assert data.training.labels == ["run", "walk"]
    assert not parts_in(windows(data.training)[0]) & parts_in(windows(data.validation)[0])


def test_single_files_and_arrays_have_parts_too(tmp_path):
    arrays = {}
    for place, part in enumerate(("train", "val", "test")):
        csv(tmp_path / "tables" / f"{part}.csv", {"load": 10 + place + RNG.uniform(0, 0.5, 50)})
        arrays |= {
            f"x_{part}": 10 + place + RNG.uniform(0, 0.5, (8, 5)),
            f"y_{part}": ["a", "b"] * 4,
        }
    np.savez(tmp_path / "a.npz", **arrays)
    for path, options in (("tables", {"forecast": "load", "window": 4}), ("a.npz", {})):
        data = read(tmp_path / path, **options)
        assert parts_in(windows(data.training)[0]) == {0}
        assert parts_in(windows(data.validation)[0]) == {1}
        assert parts_in(later(tmp_path / path, data).values) == {2}


def write_clips(root, pattern, counts):
    for part, count in counts.items():
        for word in ("no", "yes"):
            for take in range(count):
                path = root / pattern.format(part=part, word=word) / f"{part}{take}_1.wav"
                path.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(path, np.sin(np.arange(4000)) / 9, 16_000)
    return root


@pytest.mark.parametrize("pattern", ["{part}/{word}", "{word}/{part}"])
@pytest.mark.parametrize("parts", NAMES[:3])
def test_audio_keeps_its_parts(tmp_path, pattern, parts):
    folder = open_clip_folder(write_clips(tmp_path, pattern, dict.fromkeys(parts, 2)))
    assert folder.words == ["no", "yes"]
    found = (*folder.split(), open_clip_folder(tmp_path, "test").test_clips())
    for part, clips in zip(parts, found, strict=True):
        assert len(clips) == 4 and all(clip.path.name.startswith(part) for clip in clips)


def test_audio_in_parts_of_unknown_names_is_not_learnt_as_words(tmp_path):
    write_clips(tmp_path, "{part}/{word}", {"öğrenme": 4, "deneme": 1})
    with pytest.raises(InputError, match=r"train, val and test.*--keywords deneme,öğrenme"):
        read_keyword_data(tmp_path, settings_for(tmp_path, {}))


@pytest.mark.parametrize(
    ("pattern", "parts", "labels"),
    [
        ("{part}/{label}/test_{take}.csv", ("train", "val"), ("run", "walk")),
        ("{label}/{part}/{take}.csv", ("train", "val"), ("bus", "train")),
        ("{part}/{label}/{take}.csv", ("learn", "val"), ("run", "walk")),
        ("data/{part}/{label}/{take}.csv", ("train", "val"), ("run", "walk")),
    ],
)
def test_one_level_of_names_tells_the_parts(tmp_path, pattern, parts, labels):
    data = read(write(tmp_path, pattern, parts, labels))
    assert data.training.labels == list(labels)
    assert len(data.training) == len(data.validation) == 6
    assert parts_in(windows(data.validation)[0]) == {1}


def test_names_inside_a_part_do_not_split_it_again(tmp_path):
    for name in ("train", "test"):
        write(tmp_path, f"{{part}}/{{label}}/{name}_{{take}}.csv", ("train", "val"))
    assert len(read(tmp_path).training) == 12


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        ("{label}/test{take}.csv", ("bus", "train")),
        ("{label}_test_{take}.csv", ("bus", "train")),
        ("{label}/{take}.csv", ("sitting", "strength_training", "walk_test")),
    ],
)
def test_a_label_may_have_a_parts_word(tmp_path, pattern, labels):
    data = read(write(tmp_path, pattern, [""], labels))
    assert data.training.labels == list(labels) and not data.recipe.split


def test_test_files_beside_one_of_no_part_do_not_train(tmp_path):
    write(tmp_path, "{part}_{take}.csv", ("train", "test", "extra"))
    with pytest.raises(InputError, match=r"but extra_0\.csv is not"):
        read(tmp_path, forecast="ax")


def clips_in(root, folders):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for speaker in "abc":
            soundfile.write(root / folder / f"{speaker}_1.wav", np.zeros(800), 16000)
    return root


@pytest.mark.parametrize(
    "folders",
    [
        ["data/train/yes", "data/train/no", "data/val/yes", "data/val/no"],
        ["yes_train", "no_train", "yes_val", "no_val"],
        ["train/yes", "train/no", "val/Yes", "val/NO"],
    ],
)
def test_the_words_of_audio_in_parts(tmp_path, folders):
    folder = open_clip_folder(clips_in(tmp_path, folders))
    training, validation = folder.split()
    assert folder.words == ["no", "yes"] and len(training) == len(validation) == 6
    assert all("val" in str(clip.path.relative_to(tmp_path)) for clip in validation)


def test_folds_of_audio_are_not_learnt_as_words(tmp_path):
    folders = [f"fold{number}/{word}" for number in range(5) for word in ("yes", "no")]
    with pytest.raises(InputError, match="If those are the words"):
        refuse_unnamed_split(open_clip_folder(clips_in(tmp_path, folders)))
