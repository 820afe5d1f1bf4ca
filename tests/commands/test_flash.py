"""flash against a stand-in for pyocd. What it is given then runs, unchanged, on an emulator."""

import json
import os
import struct

import pytest

import edgernn
from edgernn import InputError, ToolError
from tests.hardware.cable import cable_to_image
from tests.hardware.models import export_model, random_inputs

PYOCD = """#!/bin/sh
here=$(dirname "$0")
printf '%s\\n' "$@" > "$here/arguments"
for image; do :; done
cp "$image" "$here/flashed.bin"
[ -z "$PYOCD_SAYS" ] || { printf '%s\\n' "$PYOCD_SAYS"; exit 1; }
"""


@pytest.fixture(autouse=True)
def pyocd(tmp_path, monkeypatch):
    """The folder where the stand-in leaves `arguments` and `flashed.bin`."""
    (tmp_path / "pyocd").write_text(PYOCD)
    (tmp_path / "pyocd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "an export")


@pytest.mark.parametrize(
    ("board", "emulator"),
    [("nucleo-f411re", "qemu-stm32f4"), ("nucleo-f446re", "qemu-stm32f4"), ("microbit", "qemu-m0")],
)
def test_the_flashed_image_runs_on_an_emulator(export, pyocd, board, emulator):
    edgernn.flash(export, device=board)
    with cable_to_image(pyocd / "flashed.bin", emulator) as port:
        assert edgernn.verify(export, device=board, port=port, timeout=120)["passed"]


def test_one_image_serves_several_exports(export, pyocd, cli):
    other = export_model(pyocd / "other", name="other", seed=1)
    cli("flash", export, "--also", other, "--device", "microbit")
    with cable_to_image(pyocd / "flashed.bin", "qemu-m0") as port:
        assert edgernn.verify(other, port=port, timeout=120, inputs=random_inputs(1))["passed"]


def test_a_board_reports_cycles_through_its_port(export, pyocd):
    edgernn.flash(export, device="microbit")
    with cable_to_image(pyocd / "flashed.bin", "qemu-m0") as port:
        cycles = edgernn.bench(export, device="microbit", port=port, timeout=120)["cycles_per_step"]
    instructions = edgernn.bench(export, device="qemu-m0")["instructions_per_step"]
    assert cycles == pytest.approx(instructions * 128e-9 * 16e6, rel=0.01)  # QEMU's pace


@pytest.mark.parametrize(
    ("board", "target", "flash_origin", "ram_end"),
    [
        ("nucleo-f446re", "stm32f446retx", 0x0800_0000, 0x2002_0000),
        ("nrf52840-dk", "nrf52840", 0, 0x2004_0000),
    ],
)
def test_what_pyocd_is_given(cli, export, pyocd, board, target, flash_origin, ram_end):
    from pyocd.__main__ import PyOCDTool  # only its parser, which looks for no probe

    report = json.loads(cli("flash", export, "--device", board, "--probe", "06f", "--json").stdout)
    parsed = PyOCDTool().build_parser().parse_args((pyocd / "arguments").read_text().splitlines())
    assert (parsed.target_override, parsed.unique_id, parsed.no_wait) == (target, "06f", True)
    assert parsed.base_address == flash_origin
    image = (pyocd / "flashed.bin").read_bytes()
    assert report == {"device": board, "image_bytes": len(image)}
    stack, reset = struct.unpack_from("<II", image)
    assert stack == ram_end
    assert flash_origin < reset < flash_origin + len(image)


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ("No connected debug probes", "No debug probe was found"),
        ("Enter the number of the debug probe or 'q' to quit> ", "Give --probe"),
        ("Target type stm32f411retx not recognized.", "pyocd pack install stm32f411retx"),
        ("0001 I Loading\n0002 C flash erase sector failure", "pyocd failed: .*sector failure"),
    ],
)
def test_failures_name_their_cure(export, monkeypatch, said, message):
    monkeypatch.setenv("PYOCD_SAYS", said)
    with pytest.raises(ToolError, match=message):
        edgernn.flash(export, device="nucleo-f411re")


def test_nothing_is_flashed_that_does_not_fit(tmp_path, pyocd):
    export = export_model(tmp_path / "big", units=260, target="cortex-m0")
    with pytest.raises(InputError, match=r"need \d{6} bytes .* flash, but microbit has 262144"):
        edgernn.flash(export, device="microbit")
    assert not (pyocd / "arguments").exists()


def test_only_a_real_board_with_a_target_is_flashed(export, tmp_path):
    with pytest.raises(InputError, match="not a real board"):
        edgernn.flash(export, device="qemu-m0")
    (tmp_path / "board.toml").write_text('like = "microbit"\npyocd_target = ""')
    with pytest.raises(InputError, match="must set pyocd_target"):
        edgernn.flash(export, device=tmp_path)


def test_a_j_link_that_pyocd_cannot_see_names_its_library(export, monkeypatch):
    monkeypatch.setenv("PYOCD_SAYS", "No connected debug probes")
    with pytest.raises(ToolError, match="J-Link Software"):
        edgernn.flash(export, device="nrf52840-dk")
