"""Data in formats that edgernn does not read is named, with a way to convert it."""

import gzip
import io
import pickle
import re
import zipfile

import h5py
import keras
import numpy as np
import pytest
import soundfile

import edgernn
from edgernn import InputError
from edgernn.data.audio.background import open_background
from edgernn.data.audio.clips import audio_files, open_clip_folder
from edgernn.data.audio.files import read_clip
from edgernn.data.data_sets import read_later_data
from edgernn.data.files import open_files
from edgernn.data.splits import part_of
from edgernn.data.tables.parsing import read_table
from edgernn.formats.notes import Notes
from edgernn.formats.recipe import Recipe
from edgernn.tasks.choice import open_trainer
from edgernn.tasks.keywords.settings import KeywordSettings

TABLE = "x,y\n" + "".join(f"{row % 7},{row % 5}\n" for row in range(40))


def zipped(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, TABLE)
    return data.getvalue()


def hdf5():
    data = io.BytesIO()
    with h5py.File(data, "w") as file:
        file["x"] = np.zeros(3)
    return data.getvalue()


FILES = {
    "a.ts": (b"# UEA\n@problemName A\n@data\n1,2,3:up\n3,2,1:down\n", "sktime.*numpy.savez"),
    "a.ARFF": (b"% UCR\n\n@RELATION a\n@attribute x numeric\n@data\n1\n", "Weka.*numpy.savez"),
    "a.mat": (b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM", "MATLAB.*scipy.io.loadmat"),
    "a.xlsx": (zipped("xl/workbook.xml"), "spreadsheet.*as CSV"),
    "a.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\n" + bytes(500), "spreadsheet"),
    "renamed.csv": (zipped("xl/workbook.xml"), "spreadsheet"),
    "a.parquet": (b"PAR1\x15\x04\0PAR1", "Parquet.*read_parquet"),
    "a.h5": (hdf5(), "HDF5.*h5py"),
    "a.pkl": (pickle.dumps([1, 2]), "pickle"),
    "a.zip": (zipped("a.csv"), "an archive. Unpack it"),
    "a.csv.gz": (gzip.compress(TABLE.encode()), "an archive. Unpack it"),
}


def write(path, data=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data or FILES[path.name][0])
    return path


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("given", ["data/walk/{}", "data/walk", "data"])
def test_train_says_what_the_file_is(tmp_path, name, given):
    write(tmp_path / "data" / "walk" / name)
    with pytest.raises(InputError, match=f"{name} is .*{FILES[name][1]}"):
        edgernn.train(tmp_path / given.format(name), out=tmp_path / "model.keras")


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    model = keras.Sequential([keras.Input((4, 2)), keras.layers.SimpleRNN(2)])
    model.save(folder / "model.keras")
    calibration = np.random.default_rng(0).normal(size=(40, 4, 2))
    edgernn.export(folder / "model.keras", calibration=calibration, out=folder / "net")
    return folder


@pytest.mark.parametrize("name", ["a.ts", "a.mat", "a.xlsx", "a.zip"])
def test_so_does_each_command_of_an_imported_model(imported, tmp_path, name):
    def export(_, data):
        edgernn.export(imported / "model.keras", calibration=data, out=imported / "other")

    def verify(folder, data):
        edgernn.verify(folder, inputs=data, device="host")

    for command in (edgernn.run, edgernn.evaluate, export, verify):
        for data in (write(tmp_path / name), tmp_path):
            with pytest.raises(InputError, match=f"{name} is an? .*(numpy.savez|Unpack)"):
                command(imported / "net", data)


def test_a_model_of_arrays_is_not_told_to_use_csv(tmp_path):
    with pytest.raises(InputError, match=r"spreadsheet.*numpy.savez") as error:
        read_later_data(write(tmp_path / "a.xlsx"), Notes(table=Recipe(layout="arrays")))
    assert "CSV" not in str(error.value)


@pytest.mark.parametrize(
    "read",
    [
        lambda file: read_clip(file, 1),
        open_clip_folder,
        lambda file: open_clip_folder(file.parent),
        lambda file: audio_files(file.parent),
        lambda file: open_background(file, "train"),
    ],
)
@pytest.mark.parametrize(("name", "message"), [("a.mat", "not audio"), ("a.zip", "Unpack it")])
def test_so_do_the_readers_of_audio(tmp_path, read, name, message):
    with pytest.raises(InputError, match=f"{name} is .*{message}"):
        read(write(tmp_path / name))


@pytest.mark.parametrize("name", ["log.xls", "log.mat"])
def test_a_plain_table_is_read_whatever_its_suffix(tmp_path, name):
    assert read_table(write(tmp_path / name, TABLE.encode())).names == ["x", "y"]


def test_one_among_tables_is_named_too(tmp_path, capsys):
    for name in ("walk/b.csv", "run/b.csv"):
        write(tmp_path / name, TABLE.encode())
    write(tmp_path / "walk" / "a.xlsx")
    open_files(tmp_path, "train")
    assert re.search(r"Left out.*a.xlsx is a spreadsheet.*as CSV", capsys.readouterr().err)


def test_converted_parts_are_found_beside_their_originals(tmp_path):
    for part in ("TRAIN", "TEST"):
        write(tmp_path / f"a_{part}.ts", FILES["a.ts"][0])
        np.savez(tmp_path / f"a_{part}.npz", x=np.zeros((2, 3, 1)), y=["up", "down"])
    assert part_of(tmp_path, "test") == tmp_path / "a_TEST.npz"


def clips_in(root, folders):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for speaker in "abcd":
            soundfile.write(root / folder / f"{speaker}_1.wav", np.sin(np.arange(4000)) / 9, 16_000)
    return root


@pytest.mark.parametrize(
    "folders",
    [
        ("clean", "noisy"),
        ("Clean", "Noise", "Noisy"),
        ("clean_trainset_28spk_wav", "noisy_trainset_28spk_wav"),
        ("train/clean", "train/noisy", "test/clean", "test/noisy"),
        ("clean/p1", "noisy/p1"),
    ],
)
def test_a_denoisers_data_trains_no_keyword_model(tmp_path, folders):
    with pytest.raises(InputError, match=r"noise suppressor.*--denoise.*--keywords"):
        edgernn.train(clips_in(tmp_path / "pairs", folders), out=tmp_path / "model.keras")


@pytest.mark.parametrize(
    ("folders", "keywords"), [(("clean", "noisy"), "clean"), (("clean", "noise", "stop"), None)]
)
def test_clean_may_still_be_a_keyword(tmp_path, capsys, folders, keywords):
    open_trainer(clips_in(tmp_path, folders), KeywordSettings(keywords=keywords))
    assert "validate: clean, " in capsys.readouterr().err


def test_one_sound_file_is_not_taken_for_a_table(tmp_path):
    with pytest.raises(InputError, match="a folder of clips for each label"):
        edgernn.train(clips_in(tmp_path, ["yes"]) / "yes" / "a_1.wav", out=tmp_path / "m.keras")


def test_what_is_not_audio_in_a_folder_to_run_is_named(tmp_path, capsys):
    write(clips_in(tmp_path, ["yes"]) / "yes" / "e.mov", b"film")
    assert len(audio_files(tmp_path)) == 4 and "yes/e.mov" in capsys.readouterr().err
