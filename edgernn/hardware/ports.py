"""Open a serial port or a pyserial URL, and say why not."""

import errno
from os.path import realpath

import serial
from serial import rfc2217
from serial.tools.list_ports import comports

from edgernn.errors import InputError, ToolError

POLL = 0.005  # seconds that a read waits
FASTEST_BAUD = 100_000_000
DRIVER_BUFFER = 4096  # bytes that may have to drain before a write goes on
SEGGER = 0x1366  # its USB vendor id

_BUSY = "it is busy. Close the serial monitor that has it"
CAUSES = {
    errno.ENOENT: "there is no such port. Is the board plugged in? `edgernn devices` lists ports",
    errno.EACCES: "permission is denied. On Linux, join the group dialout",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,  # another program holds its lock
}


def seconds_for(byte_count: int, baud: int) -> float:
    return byte_count * 10 / baud  # with a start and a stop bit


def has_j_link(port: str) -> bool:
    return any(p.vid == SEGGER and realpath(p.device) == realpath(port) for p in comports())


def open_port(port: str, baud: int) -> serial.Serial:
    if not 0 < baud <= FASTEST_BAUD:
        raise InputError(f"--baud must be from 1 to {FASTEST_BAUD}.")
    try:
        line = serial.serial_for_url(port, baud, timeout=POLL, exclusive=True, do_not_open=True)
        if not isinstance(line, rfc2217.Serial):  # which refuses one, and has its own
            line.write_timeout = 5 + seconds_for(DRIVER_BUFFER, baud)
        line.open()
    except (ValueError, TypeError, KeyError) as error:  # pyserial raises all three for a bad URL
        raise InputError(f"Cannot use the port {port} ({error}). Check --port.") from error
    except OSError as error:
        raise ToolError(f"Cannot open {port}: {CAUSES.get(error.errno or 0, error)}.") from error
    return line
