"""The built-in boards, and a user's own."""

import re
import shutil
from dataclasses import replace

import pytest

import edgernn
from edgernn import InputError, ToolError
from edgernn.formats.export_folder import open_export
from edgernn.hardware.boards import DEVICES, board_names, find_board
from edgernn.hardware.connect import NANOSECONDS_PER_INSTRUCTION, connect
from edgernn.hardware.firmware import build_firmware, section_sizes
from tests.hardware.models import after_each_step, export_model, random_inputs

RUNNABLE = [name for name in board_names() if find_board(name).qemu_machine or name == "host"]
KINDS = {
    "steps": {"io": "int8"},
    "whole sequences": {"both_ways": True},
    "audio": {"labels": ["yes", "no"]},
}


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "net")


def own_board(tmp_path, description):
    folder = tmp_path / "my board"
    folder.mkdir(exist_ok=True)
    (folder / "board.toml").write_text(description)
    return folder


@pytest.mark.parametrize("edgernn_device", RUNNABLE, indirect=True)
def test_every_device_matches_the_reference(edgernn_device, export):
    assert edgernn_device.verify(export)["steps"] > 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("edgernn_device", ["qemu-m0"], indirect=True)
def test_every_kind_of_model_runs_on_the_smallest_board(edgernn_device, tmp_path, kind):
    assert edgernn_device.verify(export_model(tmp_path / "net", **KINDS[kind]))["steps"] > 0


@pytest.mark.parametrize(
    ("device", "kind"),
    [
        ("host", "audio"),
        ("microbit", "whole sequences"),
        ("nucleo-f411re", "steps"),
        ("nrf52840-dk", "audio"),
        ("qemu-m55", "steps"),
        ("qemu-rv32", "audio"),
    ],
)
def test_firmware_compiles_without_a_warning(tmp_path, device, kind):
    board = find_board(device)
    strict = replace(board, cpu_flags=[*board.cpu_flags, "-Werror", "-Wshadow"])
    export = open_export(export_model(tmp_path / "net", **KINDS[kind]))
    assert build_firmware(export, strict, tmp_path).is_file()


def test_lines_of_c_fit_100_columns():
    lines = [line for path in DEVICES.glob("*/*.[ch]") for line in path.read_text().splitlines()]
    assert len(max(lines, key=len)) <= 100


@pytest.mark.parametrize("device", ["qemu-m0", "qemu-m4", "qemu-stm32f4"])
def test_the_timer_counts_past_24_bits(export, device):
    loop = '__asm__ volatile(".syntax unified\\n1: subs %0, #1\\nbne 1b" : "+l"(count) : : "cc");'
    after_each_step(export, f"int count = 5000000; {loop}")
    with connect(open_export(export), device, timeout=120) as connected:
        _, reply = connected.from_reset(lambda: connected.step(random_inputs()[0, 0]))
    seconds = reply.ticks / find_board(device).timer_hz
    assert reply.ticks > 1 << 24
    assert seconds * 1e9 / NANOSECONDS_PER_INSTRUCTION == pytest.approx(10_000_000, rel=0.002)


def test_a_board_of_the_users_own(export, tmp_path):
    folder = own_board(
        tmp_path,
        """cpu_flags = ["-mcpu=cortex-m3"]
        sources = ["net.c", "timer_systick.c"]
        defines = { UART_BASE = 0x40004000, UART_HZ = 25_000_000 }
        flash_origin = 0
        flash_kb = 64
        ram_origin = 0x20000000
        ram_kb = 8
        timer_hz = 25_000_000
        qemu_machine = "mps2-an385"
        """,
    )
    shutil.copy(DEVICES / "common" / "uart_cmsdk.c", folder / "net.c")  # named as the model's C is
    assert edgernn.verify(export, device=folder)["passed"]


@pytest.mark.parametrize(("memory", "key"), [("flash", "flash_kb"), ("RAM", "ram_kb")])
def test_a_model_that_is_too_big_is_refused_and_the_figure_is_enough(tmp_path, memory, key):
    export = export_model(tmp_path / "net", units=100)

    def verify_with(kilobytes):
        board = own_board(tmp_path, f'like = "qemu-m0"\n{key} = {kilobytes}')
        return edgernn.verify(export, device=board, inputs=random_inputs(1, 3))

    with pytest.raises(InputError, match=f"of {memory}, but my board has 1024 ") as refusal:
        verify_with(1)
    needed = int(re.search(r"need (\d+) bytes", str(refusal.value))[1])
    assert verify_with(-(-needed // 1024))["passed"]
    flash, ram = section_sizes(build_firmware(open_export(export), find_board("qemu-m0"), tmp_path))
    assert needed == flash if memory == "flash" else needed > ram


def with_ballast(export, flash_kb, ram_kb):
    """Makes the export this much larger, and makes it fault unless the far ends are there."""
    return after_each_step(
        export,
        f"""static const char constants[{flash_kb << 10}] = {{[{flash_kb << 10} - 1] = 7}};
        static volatile char variables[{ram_kb << 10}];
        volatile size_t last = sizeof constants - 1;
        variables[sizeof variables - 1] = constants[last];
        if (variables[sizeof variables - 1] != 7) __builtin_trap();""",
    )


@pytest.mark.parametrize(
    ("device", "flash_kb", "ram_kb"),
    [
        ("qemu-m0", 300, 20),
        ("qemu-m4", 4200, 1),
        ("qemu-m7", 4200, 1),
        ("qemu-m33", 4200, 1),
        ("qemu-m55", 600, 600),
        ("qemu-rv32", 4200, 1),
    ],
)
def test_a_board_may_have_other_memory_than_its_emulator(
    export, tmp_path, device, flash_kb, ram_kb
):
    keys = "flash_kb = 6000\nram_kb = 5000\nflash_origin = 0x42000000\nram_origin = 0x3fc80000"
    board = own_board(tmp_path, f'like = "{device}"\n{keys}')
    with connect(open_export(with_ballast(export, flash_kb, ram_kb)), board) as connected:
        output, _ = connected.from_reset(lambda: connected.step(random_inputs()[0, 0]))
    assert output.any()


@pytest.mark.parametrize("device", ["qemu-stm32f4", "renode-stm32f4"])
def test_memory_that_an_emulator_cannot_have_is_refused(export, tmp_path, device):
    board = find_board(own_board(tmp_path, f'like = "{device}"\nflash_kb = 2048\nram_kb = 640'))
    with pytest.raises(InputError, match="of flash, but the emulator of my board has"):
        build_firmware(open_export(with_ballast(export, 1100, 1)), board, tmp_path)


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("flash_kb = ", "not valid TOML"),
        ("flash_kb = 64", "must set sources, cpu_flags, flash_origin"),
        ('like = "toaster"', "`like` must name one of"),
        ('like = "qemu-m4"\ntoolchain = "xtensa"', "toolchain must be one of arm, riscv"),
        ('like = "qemu-m4"\ntoolchain = ["arm"]', "toolchain must be one of arm, riscv"),
        ('like = "qemu-m4"\nflash = 64', "unknown key 'flash'"),
        ('like = "qemu-m4"\nram_kb = "64K"', "ram_kb must be a whole number"),
        ('like = "qemu-m4"\ntimer_hz = 0', "timer_hz must be above 0"),
        ('like = "qemu-m4"\ncpu_flags = [4]', "cpu_flags must be a list of strings"),
        ('like = "qemu-m4"\nsources = ["uart.c"]', "lists uart.c, which is not in that folder"),
    ],
)
def test_a_bad_description_is_named(tmp_path, description, message):
    with pytest.raises(InputError, match=message):
        find_board(own_board(tmp_path, description))


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ('sources = ["timer_systick.c"]', "undefined reference to .uart_"),
        ('cpu_flags = ["-mcpu=z80"]', "arm-none-eabi-gcc failed: .*z80"),
        ('qemu_machine = "toaster"', "my board stopped with status 1: .*(machine|help)"),
    ],
)
def test_a_board_that_does_not_build_or_start(export, tmp_path, description, message):
    with pytest.raises(ToolError, match=message):
        edgernn.verify(export, device=own_board(tmp_path, f'like = "qemu-m4"\n{description}'))
