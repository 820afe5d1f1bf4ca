"""Requests and replies over a serial line that may lose, double or damage anything.

Each request has a number and is sent until its reply comes. The device carries out a number once,
so sending again is always safe. docs/protocol.md gives the bytes.
"""

import random
import struct
import time
from collections.abc import Callable
from enum import IntEnum

import serial

from edgernn.errors import ToolError
from edgernn.hardware.frames import FrameReader, encode_frame

PROTOCOL_VERSION = 1
HEADER = struct.Struct("<HBB")  # number, command, and a request's flags or a reply's status
REPLY = 0x80
PATIENCE = 10.0  # seconds without a good reply, beyond the time that the bytes take to travel
POLL = 0.005  # seconds; the port's read timeout
SHORTEST_WAIT, FIRST_WAIT = 0.03, 0.25  # seconds for a reply, before sending again


class Command(IntEnum):
    HELLO = 1
    RESET = 2
    STEP = 3
    RUN = 4
    FEED = 5


class Status(IntEnum):
    DONE = 0
    DAMAGED = 1
    NO_SESSION = 2
    BAD_REQUEST = 3
    FAULT = 4


class DeviceRestarted(ToolError):
    """The device has lost its state, so the sequence under way must start again."""


class Link:
    def __init__(
        self,
        port: serial.SerialBase,
        patience: float = PATIENCE,
        check_alive: Callable[[], None] = lambda: None,
    ) -> None:
        """`check_alive` raises if the other end is known to be gone."""
        self._port, self._patience, self._check_alive = port, patience, check_alive
        self._reader = FrameReader()
        # A reply left over from an earlier run is then unlikely to pass for one of ours.
        self._number = random.SystemRandom().randrange(1 << 16)
        self._usual_wait: dict[Command, float] = {}
        self._byte_time = 10 / port.baudrate
        self.repeats = 0
        port.timeout, port.write_timeout = POLL, patience

    def handshake(self, fingerprint: str) -> None:
        reply = self.request(Command.HELLO)
        if reply[:1] != bytes([PROTOCOL_VERSION]):
            raise ToolError(
                f"The firmware speaks protocol version {int.from_bytes(reply[:1])}, and this edgernn "
                f"version {PROTOCOL_VERSION}. Build and flash it again with this edgernn."
            )
        found = reply[1:].decode("ascii", "replace")
        if found != fingerprint:
            raise ToolError(
                f"The firmware is stale: its model has the fingerprint {found!r}, and the export's "
                f"is {fingerprint!r}. Flash it again."
            )

    def request(
        self, command: Command, payload: bytes = b"", flags: int = 0, reply_size: int = 0
    ) -> bytes:
        self._number = (self._number + 1) & 0xFFFF
        frame = encode_frame(HEADER.pack(self._number, command, flags) + payload)
        travel = (len(frame) + reply_size) * self._byte_time
        give_up = time.monotonic() + self._patience + 10 * travel
        wait, heard = self._usual_wait.get(command, FIRST_WAIT + 4 * travel), 0
        try:
            while time.monotonic() < give_up:
                self._check_alive()
                sent = time.monotonic()
                self._port.write(frame)
                reply, count = self._listen(command, min(time.monotonic() + wait, give_up), give_up)
                if reply is not None:
                    usual = self._usual_wait.get(command, 0)
                    self._usual_wait[command] = max(
                        SHORTEST_WAIT, 3 * (time.monotonic() - sent), 0.9 * usual
                    )
                    return reply
                heard, wait = heard + count, wait * (1 if count else 1.5)
                self.repeats += 1
        except serial.SerialTimeoutException as error:
            raise ToolError(
                f"The device on {self._port.name} accepts no data. Reset it."
            ) from error
        except OSError as error:  # which SerialException is too
            self._check_alive()
            raise ToolError(
                f"The connection to {self._port.name} was lost ({error}). Is the cable unplugged?"
            ) from error
        if heard:
            raise ToolError(
                f"The device on {self._port.name} sent {heard} bytes but no valid reply in "
                f"{self._patience:g} s. Check --baud, the cable, and that it runs edgernn's firmware."
            )
        raise ToolError(
            f"The device on {self._port.name} is silent: no reply in {self._patience:g} s. Check "
            "that it is powered and runs edgernn's firmware (`edgernn flash`)."
        )

    def _listen(
        self, command: Command, deadline: float, give_up: float
    ) -> tuple[bytes | None, int]:
        """The reply if it comes, and how many bytes did.

        A request is never sent while bytes still arrive, since a small UART would lose it.
        """
        quiet, heard, damaged = 2 * POLL + 32 * self._byte_time, 0, False
        while time.monotonic() < min(deadline, give_up):
            data = self._port.read(self._port.in_waiting or 1)
            heard += len(data)
            for content in self._reader.read(data):
                if content is None or len(content) < HEADER.size:
                    damaged = True
                    continue
                number, answered, status = HEADER.unpack_from(content)
                payload = content[HEADER.size :]
                if answered == REPLY and status == Status.FAULT:
                    raise ToolError(
                        f"The device had a hard fault at address {int.from_bytes(payload, 'little'):#010x}. "
                        "Look for a stack overflow, or for CPU flags that do not suit the chip."
                    )
                damaged |= answered == REPLY
                if (number, answered) == (self._number, command | REPLY):
                    return self._accepted(command, status, payload), heard
            if data:
                deadline = max(0 if damaged else deadline, time.monotonic() + quiet)
        return None, heard

    def _accepted(self, command: Command, status: int, payload: bytes) -> bytes:
        if status == Status.NO_SESSION:
            raise DeviceRestarted(
                "The device keeps resetting in mid-run. Check its power supply and its watchdog."
            )
        if status != Status.DONE:
            raise ToolError(f"The firmware refused the request {command.name}. Flash it again.")
        return payload
