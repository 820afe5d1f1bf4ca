"""Exports that are killed, that fail, or that meet in one folder."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgernn import InputError
from edgernn.exporter import writing
from edgernn.exporter.writing import check_replaceable, last_manifest, write_folder

# Runs in a process of its own, which forks an export for each point at which one can be killed.
KILLER = """
import ast, os, shutil, signal, sys
from itertools import count
from pathlib import Path
from edgernn.exporter.writing import write_folder

CHANGES = ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir")
start, contents = Path(sys.argv[1]), ast.literal_eval(sys.argv[2])
for point in count():
    folder = shutil.copytree(start, Path(sys.argv[3], str(point)))
    if not os.fork():
        events = count()
        def kill(event, _):
            if event in CHANGES and next(events) == point:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        write_folder(folder, contents)
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


def contents(name):
    paths = ("README.md", "CMakeLists.txt", "src/core.h", f"src/{name}.c", f"{name}/a.ino")
    files = {path: f"model {name}".encode() for path in (*paths, "extras/integer_graph.npz")}
    manifest = {"fingerprint": name, "name": name, "files": [*files, "edgernn.json"]}
    return files | {"edgernn.json": json.dumps(manifest).encode()}


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def killed_at_each_point(start, name, out):
    command = [sys.executable, "-c", KILLER, start, repr(contents(name)), out]
    assert "Traceback" not in subprocess.run(command, capture_output=True, text=True).stderr
    folders = sorted(out.iterdir(), key=lambda folder: int(folder.name))
    assert len(folders) > 30
    return folders


def mended(folder):
    """Exports again, and returns the files that a clean export would not have."""
    check_replaceable(folder)
    write_folder(folder, contents("last"))
    assert not list(folder.rglob(".*"))
    assert all(any(path.iterdir()) for path in folder.rglob("*") if path.is_dir())
    files = files_in(folder)
    assert contents("last").keys() <= files.keys()
    del files["extras/checksums.json"]
    return dict(files.items() - contents("last").items())


@pytest.fixture
def edited(tmp_path):
    folder = tmp_path / "edited"
    write_folder(folder, contents("first"))
    (folder / "README.md").write_text("my words")
    (folder / "src/core.h").write_text("my code")
    (folder / "edgernn.json").write_bytes(contents("first")["edgernn.json"] + b" ")
    return folder


def check_mended_with_edits(folder):
    rest = mended(folder)
    assert rest.pop("README.md") == b"my words" and rest.pop("README.md.new") == b"model last"
    assert sorted(rest.values()) == [b"my code", contents("first")["edgernn.json"] + b" "]


def test_a_kill_at_any_point_mixes_no_models_and_loses_no_edit(edited, tmp_path):
    for folder in killed_at_each_point(edited, "second", tmp_path / "killed"):
        models = {path.read_bytes() for path in folder.glob("src/*")} - {b"my code"}
        assert len(models) <= 1
        is_whole = (folder / "second/a.ino").exists() and (folder / "edgernn.json").exists()
        assert last_manifest(folder)["name"] == ("second" if is_whole else "first")
        check_mended_with_edits(folder)


def test_a_kill_of_the_export_that_mends_is_mended_too(edited, tmp_path):
    once = killed_at_each_point(edited, "second", tmp_path / "once")
    half = next(folder for folder in once if (folder / "src/second.c").exists())
    for folder in killed_at_each_point(half, "third", tmp_path / "twice"):
        assert last_manifest(folder)["name"] in ("first", "third")
        check_mended_with_edits(folder)


def test_a_kill_of_the_first_export_is_mended(tmp_path):
    (tmp_path / "empty").mkdir()
    for folder in killed_at_each_point(tmp_path / "empty", "first", tmp_path / "killed"):
        assert not mended(folder)


def test_a_folder_that_has_only_its_checksums_left_is_mended(edited):
    (edited / "edgernn.json").unlink()
    (edited / "extras/integer_graph.npz").unlink()
    assert b"my code" in mended(edited).values()


def test_an_interrupt_straight_after_any_rename_is_undone(edited, monkeypatch):
    before, rename = files_in(edited), os.replace
    for point in range(14):
        calls = iter(range(1000))

        def interrupted(source, target, point=point, calls=calls):
            rename(source, target)
            if next(calls) == point:
                raise KeyboardInterrupt

        monkeypatch.setattr(os, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            write_folder(edited, contents("second"))
        assert files_in(edited) == before and not (edited / "extras/replaced_1").exists()


def test_an_export_waits_for_the_one_that_is_writing(edited, monkeypatch):
    commit, is_waiting, seconds = writing.commit, threading.Event(), []
    monkeypatch.setattr("edgernn.formats.files.note", lambda text: is_waiting.set())

    def commit_once_another_waits(*arguments):
        if not seconds:
            seconds.append(pool.submit(write_folder, edited, contents("third")))
            assert is_waiting.wait(20)
        commit(*arguments)

    monkeypatch.setattr(writing, "commit", commit_once_another_waits)
    with ThreadPoolExecutor(1) as pool:
        write_folder(edited, contents("second"))
        assert seconds[0].result() == ["README.md"]
    assert last_manifest(edited)["name"] == "third"
    check_mended_with_edits(edited)


def test_the_offered_version_of_an_edited_file_stays_until_the_user_deletes_it(edited):
    for _ in range(2):
        write_folder(edited, contents("second"))
    (edited / "README.md.new").unlink()
    write_folder(edited, contents("second"))
    assert not (edited / "README.md.new").exists()


def test_checksums_of_the_users_own_make_no_export(tmp_path):
    (tmp_path / "extras").mkdir()
    (tmp_path / "extras/checksums.json").write_text('{"README.md": "1234"}')
    with pytest.raises(InputError, match="did not write it"):
        write_folder(tmp_path, contents("first"))


def test_a_hidden_folder_of_the_users_is_not_taken_for_a_killed_exports(edited):
    (edited / ".edgernn-notes").mkdir()
    (edited / ".edgernn-notes/plan.txt").write_text("mine")
    write_folder(edited, contents("second"))
    assert (edited / ".edgernn-notes/plan.txt").read_text() == "mine"


def test_changed_samples_are_never_said_to_be_kept(tmp_path, capsys):
    write_folder(tmp_path, contents("first") | {"extras/sample_inputs.npz": b"rows"})
    (tmp_path / "extras/sample_inputs.npz").write_bytes(b"other rows")
    assert not mended(tmp_path) and "replaced_1" not in capsys.readouterr().err
