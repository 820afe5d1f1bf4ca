"""The one way in which commands write a file."""

import resource
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from edgernn import InputError
from edgernn.formats.files import add_file, replacing


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def write(path, text, **options):
    with replacing(path, **options) as new:
        new.write_text(text)


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_unedited_output_is_replaced_with_no_copy(folder, capsys):
    (folder / "y.csv").touch()  # as a shell leaves it
    for text in ("1", "2", "3"):
        write(folder / "y.csv", text)
    assert texts(folder) == {"y.csv": "3"} and not capsys.readouterr().err


def test_the_users_file_and_each_edit_are_kept_and_named(folder, capsys):
    for mine in ("mine", "2"):
        (folder / "y.csv").write_text(mine)
        write(folder / "y.csv", "1")
    assert texts(folder) == {"y.csv": "1", "y.replaced_1.csv": "mine", "y.replaced_2.csv": "2"}
    assert "y.replaced_2.csv" in capsys.readouterr().err


def test_output_that_the_user_put_under_another_name_is_theirs(folder):
    write(folder / "y.csv", "1")
    (folder / "y.csv").rename(folder / "best.csv")
    write(folder / "best.csv", "2")
    assert texts(folder) == {"best.csv": "2", "best.replaced_1.csv": "1"}


def test_with_nowhere_to_keep_checksums_only_equal_files_are_dropped(folder, tmp_path):
    (tmp_path / "state").touch()
    for text in ("1", "1", "2"):
        write(folder / "y.csv", text)
    assert texts(folder) == {"y.csv": "2", "y.replaced_1.csv": "1"}


def test_writers_at_once_lose_nothing(folder):
    def job(text):
        write(folder / "model", text, supersedes=lambda new, old: False)
        add_file(folder, (f"clip_{n}" for n in count()), text.encode())

    jobs = [str(n) for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(job, jobs))
    assert sorted(texts(folder).values()) == sorted(jobs * 2)


def test_a_full_disk_leaves_no_part_of_a_file(folder):
    write(folder / "y.csv", "1")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*y\.csv"):
            write(folder / "y.csv", "2" * 200)
        with pytest.raises(InputError, match=r"Cannot write .*clip\.wav"):
            add_file(folder, ["clip.wav"], bytes(200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert texts(folder) == {"y.csv": "1"}
