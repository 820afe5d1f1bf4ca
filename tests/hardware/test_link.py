"""verify through a bad cable to real firmware: it recovers, or it names the cause."""

import itertools
import os
import subprocess
import termios
import threading
import tty

import pytest
from serial.urlhandler.protocol_socket import Serial

import edgernn
from edgernn import InputError, ToolError
from edgernn.hardware.frames import FrameReader, encode_frame
from edgernn.hardware.link import HEADER, REPLY, Command
from edgernn.hardware.ports import open_port
from tests.hardware.cable import Noise, PowerCut, Unplugged, cable_to
from tests.hardware.models import after_each_step, export_model, random_inputs
from tests.tools import long_run

LONG = 120  # seconds; a timeout that a busy machine does not reach


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "net")


@pytest.fixture
def terminal():
    """A serial port with nothing behind it, and the file at its far end."""
    far_end, near_end = os.openpty()
    tty.setraw(near_end)
    with os.fdopen(far_end, "rb", buffering=0) as far_file:
        yield os.ttyname(near_end), far_file
    os.close(near_end)


def at_steps(numbers, event):
    """A tamper function that raises `event` in place of these STEP requests, counted from 0."""
    seen = []

    def tamper(frame, to_device):
        number, command, _ = HEADER.unpack_from(FrameReader().read(frame)[0])
        if command == Command.STEP and number not in seen:
            seen.append(number)
            if len(seen) - 1 in numbers:
                raise event
        return frame

    return tamper


def rewriting(command, change):
    """A tamper function that changes the replies to a command, and gives them a good CRC."""

    def tamper(frame, to_device):
        (content,) = FrameReader().read(frame)
        return encode_frame(change(content)) if content[2] == command | REPLY else frame

    return tamper


@long_run
def test_thousands_of_steps_pass_with_one_frame_in_20_damaged(export):
    noise, count = Noise(), 4 * int(os.environ.get("EDGERNN_TEST_SEEDS", 1))
    with cable_to(export, "qemu-m0", noise) as port:
        report = edgernn.verify(export, port=port, timeout=LONG, inputs=random_inputs(count, 500))
    assert (report["passed"], report["steps"]) == (True, 500 * count)
    assert noise.faults.total() > 0.095 * report["steps"]
    assert len(noise.faults) == 16  # every kind of fault, each way


def test_damage_neither_hides_nor_moves_a_mismatch(export, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # for the replay file
    after_each_step(export, "output[2] ^= calls == 400;")
    with cable_to(export, tamper=Noise()) as port:
        report = edgernn.verify(export, port=port, timeout=LONG, inputs=random_inputs(1, 500))
    assert (report["mismatch"]["step"], report["mismatch"]["unit"]) == (399, 2)


@pytest.mark.parametrize("kind", [{"both_ways": True}, {"labels": ["yes", "no"]}], ids=str)
def test_whole_sequences_and_audio_survive_damage(tmp_path, kind):
    export, noise = export_model(tmp_path / "net", **kind), Noise()
    inputs = random_inputs(100) if "both_ways" in kind else None
    with cable_to(export, tamper=noise) as port:
        assert edgernn.verify(export, port=port, timeout=LONG, inputs=inputs)["passed"]
    assert noise.faults


def test_a_repeated_request_does_not_advance_the_state(export):
    with cable_to(export, tamper=lambda frame, _: frame * 3) as port:
        assert edgernn.verify(export, port=port, timeout=LONG)["passed"]


def test_the_request_number_wraps(export, monkeypatch):
    monkeypatch.setattr("random.SystemRandom.randrange", lambda *_: 65530)
    report = edgernn.verify(export, device="host", timeout=LONG)
    assert (report["passed"], report["device_resets"]) == (True, 0)


def test_firmware_may_print_between_replies(export):
    def chatty(frame, to_device):
        return frame if to_device else b"battery 3.7 V\r\n" + frame + b"idle\r\n"

    with cable_to(export, tamper=chatty) as port:
        assert edgernn.verify(export, port=port, timeout=LONG)["passed"]


def test_the_handshake_outlasts_a_bootloader(export):
    requests = itertools.count()

    def booting(frame, to_device):
        return b"" if to_device and next(requests) < 2 else frame

    with cable_to(export, tamper=booting) as port:
        report = edgernn.verify(export, port=port, timeout=LONG)
    assert report["passed"]
    assert report["repeated_requests"] >= 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pyserial's, about threads
def test_a_board_on_a_network_serial_server(export):
    with cable_to(export, scheme="rfc2217") as port:
        assert edgernn.verify(export, port=port, timeout=LONG)["passed"]


def test_a_reset_in_mid_run_starts_the_sequence_again(export):
    with cable_to(export, "qemu-m4", at_steps({5, 30}, PowerCut)) as port:
        report = edgernn.verify(export, port=port, timeout=LONG, inputs=random_inputs(3, 12))
    assert (report["passed"], report["steps"], report["device_resets"]) == (True, 36, 2)


def test_a_device_that_keeps_resetting(export):
    with (
        cable_to(export, tamper=at_steps(range(2, 99, 3), PowerCut)) as port,
        pytest.raises(ToolError, match="keeps resetting"),
    ):
        edgernn.verify(export, port=port, timeout=LONG)


@pytest.mark.parametrize("device", ["qemu-m0", "qemu-stm32f4", "qemu-m55"])
def test_a_hard_fault_is_reported_with_its_address(export, device):
    after_each_step(export, "if (calls == 3) __builtin_trap();")
    with pytest.raises(ToolError, match=r"hard fault at address 0x0[08]00[0-9a-f]{4}"):
        edgernn.verify(export, device=device, timeout=LONG)


def test_a_native_program_that_crashes(export):
    after_each_step(export, "__builtin_trap();")
    with pytest.raises(ToolError, match="host stopped with status -"):
        edgernn.verify(export, device="host", timeout=LONG)


def test_a_device_that_hangs(export):
    after_each_step(export, "for (;;) {}")
    with pytest.raises(ToolError, match="stopped answering in mid-run"):
        edgernn.verify(export, device="host", timeout=3)


def test_a_lost_network_connection(export):
    with (
        cable_to(export, tamper=at_steps({7}, Unplugged)) as port,
        pytest.raises(ToolError, match=r"was lost.*unplugged"),
    ):
        edgernn.verify(export, port=port, timeout=LONG)


def test_an_unplugged_cable(export, terminal):
    port, far_end = terminal
    threading.Thread(target=lambda: (far_end.read(1), far_end.close()), daemon=True).start()
    with pytest.raises(ToolError, match=r"was lost.*unplugged"):
        edgernn.verify(export, port=port, timeout=LONG)


def test_a_silent_device(export, terminal):
    with pytest.raises(ToolError, match="is silent"):
        edgernn.verify(export, port=terminal[0], timeout=0.2)


def test_a_port_that_takes_no_data(export, terminal):
    with open_port(terminal[0], 115200) as line:
        termios.tcflow(line, termios.TCOOFF)
    with pytest.raises(ToolError, match="accepts no data"):
        edgernn.verify(export, port=terminal[0], timeout=0.2)


def test_other_firmware_that_prints_without_end(export, terminal):
    port, far_end = terminal
    with subprocess.Popen(["yes"], stdout=far_end) as printing:
        try:
            with pytest.raises(ToolError, match="bytes but no valid reply"):
                edgernn.verify(export, port=port, timeout=2)
        finally:
            printing.kill()


def test_a_line_that_echoes(export):
    with pytest.raises(ToolError, match="only echoes"):
        edgernn.verify(export, port="loop://", timeout=0.5)


def test_replies_at_the_wrong_baud_rate(export):
    def garbled(frame, to_device):
        return frame if to_device else bytes(byte & 0xF8 for byte in frame)

    with (
        cable_to(export, tamper=garbled) as port,
        pytest.raises(ToolError, match=r"no valid reply.*--baud"),
    ):
        edgernn.verify(export, port=port, timeout=3)


def test_a_busy_port(export, terminal):
    with open_port(terminal[0], 115200), pytest.raises(ToolError, match="is busy"):
        edgernn.verify(export, port=terminal[0])


def test_stale_firmware(export, tmp_path):
    retrained = export_model(tmp_path / "retrained", seed=1)
    with cable_to(export) as port, pytest.raises(ToolError, match=r"stale.*Flash it again"):
        edgernn.verify(retrained, port=port, timeout=LONG)


@pytest.mark.parametrize(
    ("command", "change", "message"),
    [
        (Command.HELLO, lambda reply: reply[:4] + b"\2" + reply[5:], "protocol version 2"),
        (Command.STEP, lambda reply: reply[:-2], "reply has .* bytes, not"),
        (Command.STEP, lambda reply: reply[:3] + b"\3", "refused the request STEP"),
    ],
)
def test_firmware_that_answers_otherwise(export, command, change, message):
    with (
        cable_to(export, tamper=rewriting(command, change)) as port,
        pytest.raises(ToolError, match=message),
    ):
        edgernn.verify(export, port=port, timeout=LONG)


def test_ports_that_cannot_be_opened(export, tmp_path):
    with pytest.raises(ToolError, match="no such port"):
        edgernn.verify(export, port=str(tmp_path / "ttyACM0"))
    with pytest.raises(ToolError, match="Cannot open"):
        edgernn.verify(export, port=str(export / "README.md"))
    with pytest.raises(InputError, match="Check --port"):
        edgernn.verify(export, port="pigeon://loft")


@pytest.mark.parametrize("option", ["baud", "timeout"])
@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf")])
def test_impossible_options(export, option, value):
    with pytest.raises(InputError, match=f"--{option}"):
        edgernn.verify(export, port="loop://", **{option: value})


def test_a_j_link_gets_no_more_than_a_usb_packet_at_a_time(tmp_path, monkeypatch):
    export, sizes, write = export_model(tmp_path / "net", both_ways=True), [], Serial.write
    monkeypatch.setattr(
        Serial, "write", lambda port, data: sizes.append(len(data)) or write(port, data)
    )
    with cable_to(export) as port:
        for device, is_paced in (("nucleo-f411re", False), ("nrf52840-dk", True)):
            sizes.clear()
            assert edgernn.verify(export, device=device, port=port, timeout=LONG)["passed"]
            assert (max(sizes) <= 64) == is_paced
