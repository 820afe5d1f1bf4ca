"""`bench` against figures that are known by other means."""

import json

import numpy as np
import pytest

import edgernn
from benchmarks.layers import export_layer
from edgernn.hardware import counting
from edgernn.hardware.workloads import Workload
from tests.hardware.models import STEPS, after_each_step, export_model


def test_added_instructions_are_counted_exactly(tmp_path):
    reports = []
    for count in (100, 1100):
        export = export_model(tmp_path / str(count))
        after_each_step(export, f'__asm__ volatile(".rept {count}\\n nop\\n .endr");')
        reports.append(edgernn.bench(export))
    for key in ("instructions_per_step", "estimated_cycles_per_step"):
        assert reports[1][key] - reports[0][key] == pytest.approx(1000, abs=2)
    assert reports[1]["code_bytes"] - reports[0]["code_bytes"] == pytest.approx(2000, abs=8)


def test_a_jump_takes_three_cycles_on_the_microbits_m0_and_two_on_an_m0_plus(tmp_path, monkeypatch):
    monkeypatch.setattr("edgernn.hardware.workloads.STEPS", 1)
    plus = tmp_path / "plus"
    plus.mkdir()
    (plus / "board.toml").write_text('like = "qemu-m0"\ncycle_model = "cortex-m0plus"')
    cycles = {}
    for count in (0, 100):
        export = export_model(tmp_path / str(count), units=1)
        after_each_step(export, f'__asm__ volatile(".rept {count}\\n b 1f\\n nop\\n 1:\\n .endr");')
        for device in ("qemu-m0", plus):
            cycles[device, count] = edgernn.bench(export, device=device).estimated_cycles_per_step
    for device, each in {"qemu-m0": 3, plus: 2}.items():
        assert cycles[device, 100] - cycles[device, 0] == pytest.approx(100 * each, abs=10)


def test_layers_add_up_and_a_slow_model_is_called_slow(tmp_path, cli):
    export = export_model(tmp_path / "export")
    done = cli("bench", export, "--device=qemu-m0", "--clock=1", "--rate=1000", "--json", status=1)
    report = json.loads(done.stdout)
    layers = {row["layer"]: row["instructions"] for row in report["layers"]}
    assert layers["memory"] > layers["head"] > 0
    assert sum(layers.values()) == pytest.approx(report["instructions_per_step"], rel=0.02)
    assert report["real_time_share"] == pytest.approx(report["estimated_cycles_per_step"] / 1000)
    assert "cannot keep up" in done.stderr and report["time_basis"] == "estimated cycles"


def test_a_model_that_cannot_stream_has_each_figure_for_a_step_and_for_a_run(tmp_path):
    report = edgernn.bench(export_model(tmp_path / "net", both_ways=True), clock=1)
    assert report.steps_per_run == STEPS
    for unit in ("instructions", "estimated_cycles", "milliseconds"):
        per_step = report[f"{unit}_per_step"]
        assert report[f"{unit}_per_run"] == pytest.approx(STEPS * per_step, rel=0.01)
    in_layers = sum(layer.instructions for layer in report.layers)
    assert in_layers == pytest.approx(report.instructions_per_step, rel=0.02)


def test_conversions_are_counted_apart(tmp_path):
    export = export_model(tmp_path / "net")
    with_fpu, without = (edgernn.bench(export, device=f"qemu-{core}") for core in ("m4", "m3"))
    assert without.quantize_instructions > 3 * with_fpu.quantize_instructions > 0
    assert without.dequantize_instructions > 3 * with_fpu.dequantize_instructions > 0
    assert 0 < without.quantize_int32_instructions < 1.2 * with_fpu.quantize_int32_instructions


def test_helium_is_priced_by_whole_vectors(tmp_path):
    export = export_model(tmp_path / "net", units=3, target="cortex-m55")
    stated = json.loads((export / "edgernn.json").read_text())["estimated_instructions_per_step"]
    assert stated["cortex-m55"] == pytest.approx(edgernn.bench(export).instructions_per_step, 0.1)


def test_a_second_of_audio_is_25_steps_and_in_quiet_has_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr("edgernn.hardware.counting.TRACED_INSTRUCTIONS", 1)  # one call of each
    monkeypatch.setattr("edgernn.hardware.workloads.STEPS", 8)
    export = export_model(tmp_path / "net", labels=["yes", "no"], units=32, gate=True)
    report, stated = edgernn.bench(export), json.loads((export / "edgernn.json").read_text())
    for unit in ("instructions", "estimated_cycles"):
        sound, quiet = report[f"{unit}_per_second"], report[f"{unit}_per_quiet_second"]
        assert sound == pytest.approx(25 * sum(row[unit] for row in report["layers"]), rel=0.01)
        assert sound - quiet == pytest.approx(25 * report[f"{unit}_per_step"], rel=0.05)
    front_end = report["layers"][0]
    assert (
        front_end["layer"] == "(front end)" and 2 * 8_000 < front_end["instructions"] < 2 * 10_500
    )
    assert stated["state_bytes"] == report["state_bytes"]
    assert 0.9 * stated["flash_bytes"] <= report["flash_bytes"] <= 1.02 * stated["flash_bytes"]


def test_wait_states_are_estimated_from_the_weights_that_are_read(tmp_path, capsys):
    export = export_layer(tmp_path, "gru", 10, 32)
    for options, per_byte in (({"flash_of": "nucleo-f446re"}, 5 / 16), ({"wait_states": 2}, 2 / 4)):
        report = edgernn.bench(export, clock=1, **options)
        slow = report["estimated_cycles_per_step_with_wait_states"]
        assert slow - report["estimated_cycles_per_step"] == round(
            report["weights_bytes"] * per_byte
        )
        assert report["milliseconds_per_step"] == pytest.approx(slow / 1000, abs=1e-3)
    assert "an estimate" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("each_call", "traced"),
    [([2e4] * 9, 5), ([900] + [2e5] * 8, 2), ([5e4] * 8 + [1e6], 9)],
    ids=["even", "the first hop is short of a frame", "the network runs at the clip's end"],
)
def test_the_trace_reaches_a_call_that_does_the_work(each_call, traced):
    workload = Workload("audio_feed", None, each_call, range(9))
    assert counting._calls_to_trace(workload, np.array(each_call)) == range(traced)
