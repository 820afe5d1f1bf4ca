"""What `export` writes, what it refuses, and what it leaves alone."""

import json
import subprocess
import sys

import numpy as np
import pytest

import edgernn
from edgernn import InputError
from tests.hardware.models import export_model, random_inputs


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def model(tmp_path):
    """A model file, with its export beside it as `first`."""
    return export_model(tmp_path / "first").with_suffix(".keras")


def test_the_same_model_gives_the_same_bytes_without_tensorflow(model, tmp_path):
    script = (
        "import sys, edgernn; edgernn.export(sys.argv[1], out=sys.argv[2]);"
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, model, tmp_path / "second"], check=True)
    assert contents(tmp_path / "second") == contents(tmp_path / "first")


def test_the_command_prints_flash_ram_and_distance(model, tmp_path, cli):
    text = cli("export", model, "--target", "cortex-m", "--out", tmp_path / "a b").stdout
    assert "of flash" in text and "of RAM" in text and "distance from float" in text
    report = json.loads(cli("export", model, "--out", tmp_path / "a b", "--json").stdout)
    assert 0 < report["distance_from_float"] < 0.03 and report["flash_bytes"] > 0


def test_an_export_is_replaced_but_the_users_files_stay(model, tmp_path):
    folder = tmp_path / "first"
    (folder / "src" / "mine.c").write_text("mine")
    edgernn.export(model, name="other", out=folder)
    assert (folder / "src" / "mine.c").read_text() == "mine"
    assert (folder / "src" / "other.h").exists() and not (folder / "src" / "net.h").exists()

    (folder / "src" / "net.h").write_text("mine too")
    before = contents(tmp_path)
    for out in (folder, folder / "src", model):
        with pytest.raises(InputError, match="edgernn did not write it"):
            edgernn.export(model, name="net", out=out)
    assert contents(tmp_path) == before


def test_a_folder_keeps_its_options_until_others_are_given(model, tmp_path, cli):
    folder, other = tmp_path / "act", export_model(tmp_path / "other", seed=1).with_suffix(".keras")
    options = {"name": "act", "target": "cortex-m4", "io": "int8", "tolerance": 8}
    edgernn.export(model, out=folder, **options)
    said = cli("export", other, "--out", folder).stderr
    assert "--target cortex-m4 --io int8 --name act --tolerance 8" in said
    edgernn.export(other, out=tmp_path / "fresh", **options)
    assert contents(folder) == contents(tmp_path / "fresh")

    report = edgernn.export(other, out=folder, target="cortex-m")
    assert (report.name, report.target) == ("act", "cortex-m")


def test_leaving_out_the_last_exports_calibration_is_said(model, tmp_path, capsys):
    edgernn.export(model, out=tmp_path / "first")
    edgernn.export(model, calibration=random_inputs(20), out=tmp_path / "first")
    assert "had --calibration" not in capsys.readouterr().err
    edgernn.export(model, out=tmp_path / "first")
    assert "had --calibration" in capsys.readouterr().err


def test_a_folders_gate_holds_for_keyword_models_only(model, tmp_path, cli, capsys):
    folder = export_model(tmp_path / "spotter", labels=["a", "b"], gate=True)
    spotter = folder.with_suffix(".keras")

    def has_gate():
        return json.loads((folder / "edgernn.json").read_text())["audio"]["gate"]

    edgernn.export(spotter, out=folder)
    assert has_gate()
    cli("export", spotter, "--out", folder, "--no-gate")
    assert not has_gate()
    edgernn.export(spotter, out=folder, gate=True)
    edgernn.export(model, out=folder)
    assert "has no --gate" in capsys.readouterr().err


def spoiled(value):
    x = random_inputs(4)
    x[2, 7, 1] = value
    return x


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": spoiled(np.nan)}, "nan at sequence 2, step 7, feature 1"),
        ({"calibration": spoiled(-np.inf)}, "-inf at sequence 2, step 7, feature 1"),
        ({"calibration": np.zeros((0, 12, 5))}, "is empty"),
        ({"calibration": np.zeros((4, 12, 6))}, r"takes \(sequences, steps, 5\)"),
        ({"calibration": np.zeros((12, 5))}, r"takes \(sequences, steps, 5\)"),
        ({"calibration": np.full((4, 12, 5), "a")}, "not real numbers"),
        ({"calibration": "absent.npy"}, "no file at absent.npy"),
        ({"name": "a*/b"}, "not a C name"),
        ({"name": "stdint"}, "clash"),
        ({"name": "all"}, "CMake reserves"),
        ({"target": "avr"}, "Choose from cortex-m"),
        ({"io": "float"}, "int16 or int8"),
        ({"tolerance": 0}, "percentage above 0"),
        ({"tolerance": np.nan}, "percentage above 0"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(model, tmp_path, options, message):
    before = contents(tmp_path)
    for out in ("first", "new"):
        with pytest.raises(InputError, match=message):
            edgernn.export(model, out=tmp_path / out, **options)
    assert contents(tmp_path) == before


def test_a_damaged_model_gets_one_line_and_status_2(model, tmp_path, cli):
    model.write_bytes(model.read_bytes()[:-100])
    message = cli("export", model, "--out", tmp_path / "new", status=2).stderr
    assert "damaged" in message and message.count("\n") == 1
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("file", ["edgernn.json", "extras/integer_graph.npz", "net.tflite"])
def test_a_damaged_export_is_named(model, tmp_path, file):
    path = tmp_path / "first" / file
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        edgernn.run(tmp_path / "first", random_inputs(), engine="litert")
