"""The real boards' images, unchanged, on a second emulator."""

import numpy as np
import pytest
import soundfile

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.hardware.boards import find_board
from edgernn.hardware.firmware import build_firmware
from edgernn.hardware.tools import run_tool
from tests.hardware.models import export_model
from tests.tools import long_run, path_with_renode

BOARDS = [
    ("renode-nrf52840", "nrf52840-dk"),
    ("renode-stm32f4", "nucleo-f411re"),
]


@pytest.mark.parametrize(("device", "board"), BOARDS)
@long_run
def test_the_boards_own_image_verifies_and_spots(device, board, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with_renode())
    export = export_model(tmp_path / "my export", labels=["yes", "no"])
    for name in (device, board):
        image = build_firmware(open_export(export), find_board(name), tmp_path)
        run_tool("arm-none-eabi-objcopy", "-O", "binary", image, tmp_path / name)
    assert (tmp_path / device).read_bytes() == (tmp_path / board).read_bytes()

    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 4000), 16_000)
    assert edgernn.verify(export, device=device, timeout=60, inputs=tmp_path / "a.wav")["passed"]
    heard = edgernn.spot(export, tmp_path / "a.wav", device=device, timeout=60)
    assert heard["detections"] and heard == edgernn.spot(export, tmp_path / "a.wav")


def test_a_platform_that_renode_refuses_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with_renode())
    (tmp_path / "board.toml").write_text('like = "microbit"\nrenode_platform = "a.repl"')
    (tmp_path / "a.repl").write_text("cpu: CPU.Abacus @ sysbus")
    with pytest.raises(edgernn.ToolError, match=r"Renode did not start: .*Abacus"):
        edgernn.verify(export_model(tmp_path / "net"), device=tmp_path)


def test_a_missing_renode_gets_one_line(tmp_path, cli):
    (tmp_path / "arm-none-eabi-gcc").symlink_to("/bin/true")
    export, path = export_model(tmp_path / "net"), {"PATH": str(tmp_path)}
    (line,) = cli(
        "verify", export, "--device", "renode-stm32f4", status=3, env=path
    ).stderr.splitlines()
    assert "renode was not found" in line and "renode.io" in line
