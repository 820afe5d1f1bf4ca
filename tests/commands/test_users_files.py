"""No command destroys what the user wrote or edited, and no odd file ends in a traceback."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import edgernn
from edgernn import InputError
from edgernn.cli import main
from tests.hardware.models import OUTPUTS, export_model, random_inputs

SKETCH = "examples/Basic/Basic.ino"
FIRST_RELEASE = Path(__file__).parents[1] / "formats" / "version_1_keywords.zip"


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "net")


def edit(path):
    path.write_text(f"{path.read_text()}\n# mine\n")
    return path.read_text()


def texts_in(folder):
    return [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]


def test_an_edited_sketch_or_build_file_stays_through_every_export(export, capsys):
    edited = {path: edit(export / path) for path in ("CMakeLists.txt", "README.md", SKETCH)}
    for units in (5, 20):
        report = edgernn.export(
            export_model(export.with_name("other"), units=units).with_suffix(".keras"), out=export
        )
        assert report["kept_files"] == list(edited)
        assert {path: (export / path).read_text() for path in edited} == edited
    assert f"{SKETCH} has been edited" in capsys.readouterr().err
    assert f"{report['flash_bytes']:,}" in (export / "README.md.new").read_text()
    assert edgernn.verify(export, device="host")["passed"]


@pytest.mark.parametrize("path", ["src/net.c", "edgernn.json"])
def test_an_edit_to_what_must_match_the_model_is_moved_aside_and_named(export, capsys, path):
    clean, edited = (export / path).read_text(), edit(export / path)
    export_model(export)
    assert (export / path).read_text() == clean and edited in texts_in(export)
    assert f"Replaced {path}" in capsys.readouterr().err


def test_line_ends_that_git_changed_are_no_edit(export):
    (export / SKETCH).write_bytes((export / SKETCH).read_bytes().replace(b"\n", b"\r\n"))
    assert not edgernn.export(export.with_suffix(".keras"), out=export)["kept_files"]


def test_no_edit_is_lost_in_a_folder_without_checksums(tmp_path, capsys):
    zipfile.ZipFile(FIRST_RELEASE).extractall(tmp_path)
    export = tmp_path / "export"
    edited = {path: edit(export / path) for path in (SKETCH, "src/net.c", "CMakeLists.txt")}
    edgernn.export(tmp_path / "model.keras", out=export)
    assert {path: (export / "extras/replaced_1" / path).read_text() for path in edited} == edited
    assert "kept in" in capsys.readouterr().err


@pytest.mark.parametrize("was_moved_aside", [False, True])
def test_exporting_again_leaves_none_of_the_data_that_an_old_export_held(tmp_path, was_moved_aside):
    zipfile.ZipFile(FIRST_RELEASE.with_name("version_1_decoder.zip")).extractall(tmp_path)
    export = tmp_path / "export"
    samples = (export / "extras/sample_inputs.npz").read_bytes()
    series = json.loads((export / "edgernn.json").read_text())["training"]["validation"]["series"]
    edit(export / "edgernn.json")
    if was_moved_aside:
        shutil.copytree(export, tmp_path / "copy").rename(export / "extras/replaced_1")
    model = export_model(tmp_path / "other").with_suffix(".keras")
    edgernn.export(model, out=export)
    files = [path.read_bytes() for path in export.rglob("*") if path.is_file()]
    assert samples not in files
    assert not any(f" {series['true'][1]},".encode() in data for data in files)
    assert (export / "extras/replaced_1/edgernn.json").read_text().endswith("# mine\n")


def test_a_failed_write_leaves_the_earlier_export_whole(export, monkeypatch):
    before, replace, calls = sorted(texts_in(export)), Path.replace, iter(range(10**6))

    def failing(path, target):
        if next(calls) == 40:
            raise OSError(28, "No space left on device")
        return replace(path, target)

    model = export_model(export.with_name("other"), units=5).with_suffix(".keras")
    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(InputError, match="No space left"):
        edgernn.export(model, out=export)
    assert sorted(texts_in(export)) == before


def test_a_shell_in_the_folder_and_output_sent_there_are_undisturbed(export, tmp_path):
    (tmp_path / "new").mkdir()
    command = f'"{sys.executable}" -m edgernn export ../net.keras --out . --json > r.json && ls'
    for folder in (export, tmp_path / "new"):
        listing = subprocess.check_output(command, shell=True, cwd=folder, text=True)
        assert "net.tflite" in listing and json.loads((folder / "r.json").read_text())["streams"]


@pytest.mark.parametrize("has_checksums", [True, False])
def test_exporting_again_mends_a_cut_manifest(export, has_checksums):
    os.truncate(export / "edgernn.json", 300)
    if not has_checksums:
        (export / "extras" / "checksums.json").unlink()
    assert edgernn.verify(export_model(export), device="host")["passed"]


def test_run_writes_every_value_as_csv(export, tmp_path, cli):
    x = random_inputs(500)
    np.save(tmp_path / "x.npy", x)
    expected = edgernn.run(export, x)["outputs"]
    printed = cli("run", export, tmp_path / "x.npy").stdout
    for _ in range(2):  # its own file may be replaced
        edgernn.run(export, x, out=tmp_path / "y.csv")
    assert printed == (tmp_path / "y.csv").read_text()
    saved = np.loadtxt(tmp_path / "y.csv", np.float32, delimiter=",")
    assert saved.shape == (500, OUTPUTS) and (saved == expected).all()


def test_no_out_replaces_an_input_or_a_file_of_the_users(export, tmp_path):
    x, mine = tmp_path / "x.npy", [tmp_path / name for name in ("a.csv", "a.html", "a.keras")]
    np.save(x, random_inputs())
    (tmp_path / "link.npy").symlink_to(x)
    for path in mine:
        path.write_text("mine")
    before = sorted(texts_in(tmp_path))
    for out in (x, tmp_path / "link.npy", export / "extras" / "float_graph.npz", mine[0]):
        with pytest.raises(InputError, match="Choose another"):
            edgernn.run(export, x, out=out)
    with pytest.raises(InputError, match="did not write it"):
        edgernn.report(export, out=mine[1])
    with pytest.raises(InputError, match="did not write it"):
        edgernn.train(x, out=mine[2])
    assert sorted(texts_in(tmp_path)) == before


def test_a_name_that_is_not_utf_8(export, tmp_path, cli):
    folder = shutil.copytree(export, tmp_path / os.fsdecode(b"r\xe9seau"))
    model = shutil.copy(export.with_suffix(".keras"), tmp_path / os.fsdecode(b"mod\xe8le.keras"))
    cli("export", model, "--out", folder)
    cli("verify", folder, "--device", "host")


def test_what_macos_hides_beside_the_c_is_not_compiled(export):
    (export / "src" / "._net.c").write_bytes(b"\0\5\26\7Mac OS X")
    assert edgernn.verify(export, device="host")["passed"]


def test_an_unknown_key_in_the_training_notes_is_named(export, cli):
    manifest = json.loads((export / "edgernn.json").read_text())
    manifest["training"]["colour"] = "red"
    (export / "edgernn.json").write_text(json.dumps(manifest))
    assert "'colour'" in cli("verify", export, status=2).stderr


@pytest.mark.parametrize("error", [MemoryError(), ImportError("no room"), KeyError("a bug")])
def test_a_failure_is_never_taken_for_a_verdict(error, monkeypatch, capsys):
    def fail(**_):
        raise error

    monkeypatch.setattr(main, "app", fail)
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as ended:
        main.main()
    assert ended.value.code == 3 and "memory" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["y.npy", "y.npz", "y.csv"])
def test_an_out_that_may_be_the_users_is_moved_aside_but_runs_own_is_not(export, tmp_path, name):
    path = tmp_path / "outputs" / name
    for _ in range(2):
        edgernn.run(export, random_inputs(), out=path)
    assert list(path.parent.iterdir()) == [path]
    if name == "y.csv":
        edit(path)
    else:
        (np.save if name == "y.npy" else np.savez)(path, np.zeros(3))
    mine = path.read_bytes()
    edgernn.run(export, random_inputs(), out=path)
    assert path.with_stem("y.replaced_1").read_bytes() == mine


def test_one_edited_digit_in_runs_csv_is_kept(export, tmp_path):
    path = tmp_path / "y.csv"
    edgernn.run(export, random_inputs(), out=path)
    mine = path.read_text().replace("0.", "7.", 1)
    path.write_text(mine)
    edgernn.run(export, random_inputs(), out=path)
    assert (tmp_path / "y.replaced_1.csv").read_text() == mine != path.read_text()
