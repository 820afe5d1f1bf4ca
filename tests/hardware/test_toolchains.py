"""What a user's own compiler, flags and memory map do to an export."""

import os
import shutil
from pathlib import Path

import pytest

import edgernn
from benchmarks.layers import export_layer
from edgernn.formats.export_folder import open_export
from edgernn.hardware import qemu
from edgernn.hardware.boards import find_board
from edgernn.hardware.firmware import build_firmware, symbols
from tests.hardware.models import export_model
from tests.tools import gcc_8


def board_like(device, folder, *flags):
    folder.mkdir(exist_ok=True)
    flags = [*find_board(device).cpu_flags, *flags]
    (folder / "board.toml").write_text(f'like = "{device}"\ncpu_flags = {flags}')
    return folder


@pytest.mark.parametrize("compiler", ["gcc", "gcc 8"])
@pytest.mark.parametrize("device", ["qemu-m0", "qemu-m4"])
def test_optimizing_for_size_costs_few_instructions(device, compiler, tmp_path, monkeypatch):
    if compiler == "gcc 8":
        monkeypatch.setenv("PATH", str(gcc_8().parent), prepend=os.pathsep)
    export = export_layer(tmp_path, "gru", 10, 32)
    small, fast = (
        edgernn.bench(export, device=board_like(device, tmp_path / "board", flag))
        for flag in ("-Os", "-O2")
    )
    assert small["instructions_per_step"] != fast["instructions_per_step"]
    assert small["instructions_per_step"] <= 1.25 * fast["instructions_per_step"]


@pytest.mark.parametrize("device", ["qemu-m0", "qemu-m4"])
def test_weights_and_kernels_land_in_the_sections_named_and_run_from_ram(device, tmp_path):
    export = export_model(tmp_path / "net", labels=["yes", "no"], units=4)
    sections = ['-DNET_WEIGHTS_SECTION=".data.weights"', '-DNET_CODE_SECTION=".data.code"']
    # The smallest board's RAM holds only one of the two.
    board = board_like(device, tmp_path / "board", *sections[device == "qemu-m0" :])
    image = build_firmware(open_export(export), find_board(board), tmp_path)
    in_ram = {name for name, address, _ in symbols(image) if address >= 0x20000000}
    code = {"net_step", "memory_layer", "edgernn_append", "edgernn_log_mel"}
    assert code <= {name.partition(".")[0] for name in in_ram}
    assert any(name.startswith("edgernn_product") for name in in_ram)
    weights = {"memory_weights", "edgernn_half_hann"}
    assert weights & in_ram == (weights if device == "qemu-m4" else set())
    assert edgernn.verify(export, device=board)["passed"]


@pytest.mark.parametrize(("version", "option"), [("7.2.22", "-singlestep"), ("10.0.2", "-accel")])
def test_each_qemu_is_asked_to_step_in_its_own_words(version, option, tmp_path, monkeypatch):
    program = Path(tmp_path, "qemu-system-arm")
    program.write_text(f"#!{shutil.which('sh')}\necho QEMU emulator version {version}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert qemu.single_stepping("qemu-system-arm")[0] == option


def test_export_and_verify_work_where_litert_has_no_wheel(tmp_path, cli):
    export = export_model(tmp_path / "net")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ai_edge_litert'] = None")
    without = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    cli("export", export.with_suffix(".keras"), "--out", export, **without)
    assert "was not checked" in cli("verify", export, "--device", "host", **without).stderr
