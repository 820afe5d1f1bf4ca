"""The limits that fail a build, and what an export records of its making."""

import hashlib
import json

import numpy as np
import pytest

import edgernn
from tests.hardware.models import export_model, random_inputs

LABELS = ["rest", "walk", "run"]


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    """A classifier at 50 Hz that has four windows under way."""
    return export_model(tmp_path_factory.mktemp("budget") / "net", labels=LABELS, rows="windows")


@pytest.fixture(autouse=True)
def short_traces(monkeypatch):
    monkeypatch.setattr("edgernn.hardware.counting.TRACED_INSTRUCTIONS", 1)
    monkeypatch.setattr("edgernn.hardware.counting.LONGEST_TRACED_WARM_UP", 0)


def stated(export):
    return json.loads((export / "edgernn.json").read_text())


def limits_of(flash_bytes, ram_bytes, instructions):
    """Each limit that is just met, and the step to one that is just missed."""
    return {
        "max_flash": (flash_bytes / 1024, 1 / 1024),
        "max_ram": (ram_bytes / 1024, 1 / 1024),
        "max_instructions": (instructions, 1),
    }


def test_export_holds_each_limit_to_the_byte_and_leaves_the_folder_alone(windows, tmp_path):
    figures, model = stated(windows), windows.with_suffix(".keras")
    worst_call = figures["estimated_worst_call_instructions"]["cortex-m4"]
    limits = limits_of(figures["flash_bytes"], figures["ram_bytes"], worst_call)
    edgernn.export(model, out=tmp_path, **{option: met for option, (met, _) in limits.items()})
    assert stated(tmp_path) == figures
    for option, (met, step) in limits.items():
        with pytest.raises(edgernn.CheckError, match=option.replace("_", "-")):
            edgernn.export(model, out=tmp_path, name="other", **{option: met - step})
    assert stated(tmp_path) == figures


def test_exports_limit_of_instructions_is_for_the_targets_core(windows, tmp_path, cli):
    limit = stated(windows)["estimated_worst_call_instructions"]["cortex-m4"]
    command = "export", windows.with_suffix(".keras"), f"--max-instructions={limit}"
    assert "On cortex-m0" in cli(*command, "--target=cortex-m0", cwd=tmp_path, status=1).stderr
    with pytest.raises(edgernn.InputError, match="names no core"):
        edgernn.export(command[1], out=tmp_path / "net", target="portable", max_instructions=limit)


def test_bench_holds_each_limit_to_what_it_measures(windows, cli):
    report = edgernn.bench(windows)
    limits = limits_of(report.flash_bytes, report.ram_bytes, report.worst_call_instructions)
    edgernn.bench(windows, **{option: met for option, (met, _) in limits.items()})
    missed = [f"--{name.replace('_', '-')}={met - step}" for name, (met, step) in limits.items()]
    done = cli("bench", windows, *missed, "--json", status=1)
    assert json.loads(done.stdout)["ram_bytes"] == report.ram_bytes
    assert done.stderr.count("--max-") == 3


def test_the_load_is_that_of_all_windows_at_the_models_rate(windows):
    with pytest.raises(edgernn.CheckError, match="cannot keep up") as failure:
        edgernn.bench(windows, clock=0.3)
    report = failure.value.report
    assert report.real_time_share > 1 > 50 * report.estimated_cycles_per_step / 300_000
    assert report.real_time_share == pytest.approx(report.estimated_cycles_per_second / 3e5, 1e-3)


def test_the_default_device_has_the_targets_core(tmp_path, capsys):
    report = edgernn.bench(export_model(tmp_path / "net", target="cortex-m3"), clock=1)
    assert report.device == "qemu-m3" and "Give --rate" in capsys.readouterr().err


def test_a_model_of_windows_must_keep_up_with_each_row_once(tmp_path):
    export = export_model(tmp_path / "net", labels=LABELS, rows="windows", both_ways=True)
    with pytest.raises(edgernn.CheckError, match="one comes every 20 ms"):
        edgernn.bench(export, clock=0.01)


def test_only_a_clock_that_was_given_can_fail_an_emulated_core(windows, capsys):
    assert edgernn.bench(windows, device="qemu-m0", rate=10_000).real_time_share > 1
    assert "cannot keep up" in capsys.readouterr().err


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf"), "4"])
def test_a_limit_that_could_never_fail_or_pass_is_refused(windows, limit):
    with pytest.raises(edgernn.InputError, match="--max-ram must be a number above 0"):
        edgernn.bench(windows, max_ram=limit)


def test_the_fixture_fails_a_test_that_is_over_its_budget(windows, edgernn_device):
    with pytest.raises(pytest.fail.Exception, match="bytes of flash"):
        edgernn_device.bench(windows, max_flash=1)


def test_the_fixture_fails_a_test_whose_model_scores_too_little(windows, edgernn_device, tmp_path):
    x = random_inputs(6)
    np.savez(tmp_path / "data.npz", x=x, y=2 * LABELS)
    assert edgernn_device.evaluate(windows, tmp_path / "data.npz").accuracy < 1
    with pytest.raises(pytest.fail.Exception, match="under --min-accuracy 100"):
        edgernn_device.evaluate(windows, tmp_path / "data.npz", min_accuracy=100)


def test_an_export_names_the_release_and_the_model_that_made_it(windows):
    assert stated(windows)["edgernn_version"] == edgernn.__version__
    model = windows.with_suffix(".keras").read_bytes()
    assert stated(windows)["model_sha256"] == hashlib.sha256(model).hexdigest()
