"""Requests and replies over a serial line that may lose, double or damage anything.

Each request has a number and is sent until its reply comes. The device carries out a number once,
so sending again is always safe. docs/protocol.md gives the bytes.
"""

import random
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import serial

from edgernn.errors import ToolError
from edgernn.hardware.frames import FrameReader, encode_frame
from edgernn.hardware.ports import POLL, seconds_for

PROTOCOL_VERSION = 1
HEADER = struct.Struct("<HBB")  # number, command, and a request's flags or a reply's status
REPLY = 0x80
PATIENCE = 10.0  # seconds without a good reply, beyond the time that the bytes take to travel
SHORTEST_WAIT, FIRST_WAIT = 0.03, 0.25  # seconds for a reply, before sending again
MOST_GREETINGS = 64  # and so the most models that one firmware can have
WRITE_SIZE = 1024  # bytes at a time, since the port's write timeout is for a whole call
# The J-Link on Nordic's kits damages what comes in more than one USB packet of 64 bytes, unless its
# USB drive is switched off. So it gets less than a packet at a time, and time to pass that on.
PACED_SIZE, PACED_PAUSE = 60, 0.002  # bytes; seconds beyond their time on the wire


class Command(IntEnum):
    HELLO = 1
    RESET = 2
    STEP = 3
    RUN = 4
    FEED = 5
    QUANTIZE = 6
    DEQUANTIZE = 7
    FEED_ROW = 8
    STORE_WEIGHTS = 9
    USE_WEIGHTS = 10
    NEXT_MODEL = 11
    QUANTIZE_INT32 = 12
    LAST_COST = 13
    FEED_AUDIO = 14


class Status(IntEnum):
    DONE = 0
    DAMAGED = 1
    NO_SESSION = 2
    BAD_REQUEST = 3
    FAULT = 4


class DeviceRestarted(ToolError):
    """The device has lost its state, so the sequence under way must start again."""


class Refused(ToolError):
    """The firmware lacks a command, or takes it in another size."""


@dataclass
class Symptoms:
    """What the line did instead of carrying a request's reply."""

    bytes_heard: int = 0
    damaged_frames: int = 0
    echoes: bool = False
    blocked: bool = False


class SerialLink:
    def __init__(
        self,
        port: serial.Serial,
        patience: float = PATIENCE,
        check_alive: Callable[[], None] = lambda: None,
        paced: bool = False,
    ) -> None:
        """`port` comes from open_port. `check_alive` raises if the other end has gone."""
        self._port, self._patience, self._check_alive = port, patience, check_alive
        self._reader, self._paced = FrameReader(), paced
        # A reply left over from an earlier run is then unlikely to pass for one of ours.
        self._number = random.SystemRandom().randrange(1 << 16)
        self._waits: dict[Command, float] = {}  # learnt from each command's replies
        self.repeats = 0

    def handshake(self, fingerprint: str) -> None:
        """Firmware with several models is asked for one after another, until it has this one."""
        others: list[str] = []
        for _ in range(MOST_GREETINGS):
            if (found := self._greet()) == fingerprint:
                return
            others.append(found)
            # Two models may have one fingerprint, so one that comes again proves no full round.
            if not self._ask_for_next_model():
                break
        others = list(dict.fromkeys(others))
        has = "model has the fingerprint" if len(others) == 1 else "models have the fingerprints"
        raise ToolError(
            f"The firmware is stale: its {has} {', '.join(map(repr, others))}, and the export's "
            f"is {fingerprint!r}. Flash it again."
        )

    def _ask_for_next_model(self) -> bool:
        try:
            self.request(Command.NEXT_MODEL)
        except Refused:
            return False
        except DeviceRestarted:  # the reply was lost, and the next model got the repeat
            pass
        return True

    def _greet(self) -> str:
        """Starts a session, and gives the fingerprint of the model that answers."""
        reply = self.request(Command.HELLO)
        version, found = int.from_bytes(reply[:1]), reply[1:].decode("ascii", "replace")
        if version != PROTOCOL_VERSION:
            raise ToolError(
                f"The firmware speaks protocol version {version}, and this edgernn version "
                f"{PROTOCOL_VERSION}. Export and flash it again with this edgernn."
            )
        return found

    def request(
        self, command: Command, payload: bytes = b"", flags: int = 0, reply_size: int = 0
    ) -> bytes:
        """The reply's payload. `reply_size` only sets how long to wait for it."""
        self._number = (self._number + 1) & 0xFFFF
        frame = encode_frame(HEADER.pack(self._number, command, flags) + payload)
        travel = seconds_for(len(frame) + reply_size, self._port.baudrate)
        give_up = time.monotonic() + self._patience + 10 * travel
        wait, symptoms = self._waits.get(command, FIRST_WAIT + 4 * travel), Symptoms()
        try:
            while (sent := time.monotonic()) < give_up:
                self._check_alive()
                wait = min(wait, self._patience / 4 + 4 * travel)  # leaves time for several tries
                damaged_before = symptoms.damaged_frames
                self._send(frame, symptoms)
                reply = self._listen(command, wait, symptoms)
                if reply is not None:
                    taken = time.monotonic() - sent
                    self._waits[command] = max(SHORTEST_WAIT, 3 * taken, 0.9 * wait)
                    return reply
                self.repeats += 1
                if symptoms.damaged_frames == damaged_before:
                    wait *= 1.5  # the device may only be slow, and repeats would slow it further
        except OSError as error:  # which SerialException is too
            self._check_alive()
            raise ToolError(
                f"The connection to {self._port.name} was lost ({error}). Is the cable unplugged?"
            ) from error
        self._check_alive()
        raise ToolError(f"The device on {self._port.name} {self._diagnosis(symptoms)}")

    def _send(self, frame: bytes, symptoms: Symptoms) -> None:
        try:
            size = PACED_SIZE if self._paced else WRITE_SIZE
            for start in range(0, len(frame), size):
                self._port.write(piece := frame[start : start + size])
                if self._paced:
                    time.sleep(seconds_for(len(piece), self._port.baudrate) + PACED_PAUSE)
        except serial.SerialTimeoutException:
            symptoms.blocked = True  # perhaps only until its own output has been read

    def _listen(self, command: Command, wait: float, symptoms: Symptoms) -> bytes | None:
        """The reply, if it comes in time. After damage, only a pause on the line is waited for.

        Arriving bytes extend the wait, since a small UART loses what it is sent while it sends. The
        extension has a limit, for firmware that prints without end.
        """
        pause = 2 * POLL + seconds_for(32, self._port.baudrate)
        now, damaged_before = time.monotonic(), symptoms.damaged_frames
        deadline, limit = now + wait, now + 2 * wait
        while True:
            now = time.monotonic()  # before the read, so that a stalled host still reads once more
            data = self._port.read(self._port.in_waiting or 1)
            symptoms.bytes_heard += len(data)
            for content in self._reader.read(data):
                if (reply := self._reply_in(content, command, symptoms)) is not None:
                    return reply
            if data and symptoms.damaged_frames > damaged_before:
                deadline = now + pause
            elif data:
                deadline = max(deadline, now + pause)
            if now > min(deadline, limit):
                return None

    def _reply_in(self, content: bytes | None, command: Command, seen: Symptoms) -> bytes | None:
        if content is None or len(content) < HEADER.size:
            seen.damaged_frames += 1
            return None
        number, answered, status = HEADER.unpack_from(content)
        payload = content[HEADER.size :]
        if (answered, status) == (REPLY, Status.FAULT):
            raise ToolError(
                f"The device had a hard fault at address {int.from_bytes(payload, 'little'):#010x}."
                " Look for a stack overflow, or for CPU flags that do not suit the chip."
            )
        seen.damaged_frames += (answered, status) == (REPLY, Status.DAMAGED)
        seen.echoes |= (number, answered) == (self._number, command)
        if (number, answered) != (self._number, command | REPLY):
            return None
        if status == Status.NO_SESSION:
            raise DeviceRestarted(
                "The device keeps resetting in mid-run. Check its power supply and its watchdog."
            )
        if status != Status.DONE:
            raise Refused(f"The firmware refused the request {command.name}. Flash it again.")
        return payload

    def _diagnosis(self, symptoms: Symptoms) -> str:
        waited = f"in {self._patience:g} s"
        if symptoms.blocked:
            return "accepts no data. Reset it."
        if symptoms.echoes:
            return "only echoes what it is sent. Is this the right port, and is TX joined to RX?"
        if symptoms.bytes_heard:
            return (
                f"sent {symptoms.bytes_heard} bytes but no valid reply {waited}. Check --baud, the "
                "cable, and that it runs edgernn's firmware."
                + " On a J-Link, also run MSDDisable in J-Link Commander."
                * self._paced
            )
        if self._waits:
            return (
                f"stopped answering in mid-run: no reply {waited}. It has hung or lost power, or "
                "the model needs a longer --timeout."
            )
        return (
            f"is silent: no reply {waited}. Check that it is powered and runs edgernn's firmware "
            "(`edgernn flash`)."
        )
