import shutil

from serial.tools.list_ports_common import ListPortInfo

import edgernn


def test_boards_come_with_their_kind_and_memory():
    boards = {
        b["name"]: (b["kind"], b["flash_kb"], b["ram_kb"]) for b in edgernn.devices()["boards"]
    }
    assert boards["microbit"] == ("real", 256, 16)
    assert boards["nrf52840-dk"] == ("real", 1024, 256)
    assert boards["nucleo-f411re"] == boards["nucleo-f446re"] == ("real", 512, 128)
    assert boards["qemu-stm32f4"] == ("emulated", 512, 128)
    assert boards["host"][0] == "native"


def test_ports_are_listed_in_order(monkeypatch):
    ports = [ListPortInfo(name, skip_link_detection=True) for name in ("COM10", "COM9")]
    ports[0].description = "STM32 STLink"
    monkeypatch.setattr("edgernn.commands.devices.comports", lambda: ports)
    assert edgernn.devices()["ports"] == [
        {"port": "COM9", "description": "n/a"},
        {"port": "COM10", "description": "STM32 STLink"},
    ]


def test_a_missing_tool_is_shown_with_its_cure_and_its_boards(cli, tmp_path, monkeypatch):
    for tool in ("cc", "arm-none-eabi-gcc"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    missing = {board["name"]: board["missing_tools"] for board in edgernn.devices()["boards"]}
    assert (missing["qemu-m4"], missing["host"]) == (["qemu-system-arm"], [])
    assert "apt install qemu-system-arm" in cli("devices").stdout
