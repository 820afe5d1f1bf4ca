"""The commands on a RISC-V core. tests/firmware_export holds its kernels to the reference."""

import shutil

import numpy as np
import pytest

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.hardware.tools import RISCV_COMPILER
from tests.hardware.models import after_each_step, export_model, random_inputs


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "net", target="riscv32")


def test_the_target_chooses_the_device(export, edgernn_device):
    after_each_step(export, "\n#ifndef EDGERNN_RV32\n#error not the RISC-V kernel\n#endif\n")
    assert edgernn.verify(export, inputs=random_inputs(1, 3)).device == "qemu-rv32"
    expected = edgernn.run(export, random_inputs()).outputs
    np.testing.assert_array_equal(edgernn_device.run(export, random_inputs()), expected)


def test_added_instructions_are_counted_exactly_and_layers_add_up(export, monkeypatch):
    monkeypatch.setattr("edgernn.hardware.workloads.STEPS", 2)
    before, stated = edgernn.bench(export), open_export(export).manifest
    estimate = stated.estimated_instructions_per_step
    assert estimate == {"riscv32": pytest.approx(before.instructions_per_step, rel=0.05)}
    assert stated.flash_bytes == pytest.approx(before.flash_bytes, rel=0.05)
    assert before.ram_bytes <= stated.ram_bytes
    layers = {row.layer: row.instructions for row in before.layers}
    assert layers["memory"] > layers["head"] > layers["(other)"] > 0
    # The timer's count also has the instructions that read it.
    assert sum(layers.values()) == pytest.approx(before.instructions_per_step, abs=15)

    after_each_step(export, '__asm__ volatile(".rept 1000\\n nop\\n .endr");')
    added = edgernn.bench(export).instructions_per_step - before.instructions_per_step
    assert 1000 < added < 1020  # with the function that holds them


@pytest.mark.parametrize("kind", [{}, {"rows": "windows"}], ids=["audio", "rows"])
def test_a_whole_spotter_costs_what_export_states(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("edgernn.hardware.counting.LONGEST_TRACE", 0)
    export = export_model(tmp_path / "net", labels=["yes", "no"], units=4, target="riscv32", **kind)
    stated, measured = open_export(export).manifest, edgernn.bench(export)
    estimate = stated.estimated_total_instructions_per_step["riscv32"]
    assert estimate == pytest.approx(measured.total_instructions_per_step, rel=0.05)
    assert stated.flash_bytes == pytest.approx(measured.flash_bytes, rel=0.05)
    assert measured.ram_bytes <= stated.ram_bytes
    assert not kind or edgernn.verify(export).passed  # the next test has the audio's bits


def test_keywords_are_the_references_with_the_flags_of_an_rp2350(tmp_path):
    export = export_model(tmp_path / "net", labels=["yes", "no"], units=4, target="riscv32")
    flags = ["-march=rv32imac_zicsr_zifencei_zba_zbb_zbs_zbkb", "-mabi=ilp32"]
    (tmp_path / "board.toml").write_text(f'like = "qemu-rv32"\ncpu_flags = {flags}')
    audio = np.random.default_rng(0).normal(0, 3000, 8000).astype(np.int16)
    expected = edgernn.spot(export, audio).detections
    assert expected and edgernn.spot(export, audio, device=tmp_path).detections == expected


def test_a_fault_is_reported_with_its_address(export):
    after_each_step(export, "if (calls == 3) __builtin_trap();")
    with pytest.raises(edgernn.ToolError, match=r"fault at address 0x8000[0-9a-f]{4}"):
        edgernn.verify(export, timeout=120)


def test_the_compiler_is_found_by_another_name_or_else_its_cure_is_given(tmp_path, monkeypatch):
    def missing():
        return next(b for b in edgernn.devices().boards if b.name == "qemu-rv32").missing_tools

    compiler = shutil.which(RISCV_COMPILER)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert missing() == [RISCV_COMPILER, "qemu-system-riscv32"]
    (tmp_path / "riscv-none-elf-gcc").symlink_to(compiler)
    assert missing() == ["qemu-system-riscv32"]
