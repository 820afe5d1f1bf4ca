"""A cable from a local TCP port to real firmware, along which any frame can be tampered with."""

import random
import re
import select
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from threading import Event
from types import SimpleNamespace

import serial
from serial.rfc2217 import PortManager

from edgernn.formats.export_folder import open_export
from edgernn.hardware.boards import find_board
from edgernn.hardware.connect import built, started

FRAME = re.compile(rb"\0[^\0]+\0")


class Unplugged(Exception):
    """Raised by a tamper function, to end the connection."""


class PowerCut(Exception):
    """Raised by a tamper function, to lose the frame and restart the firmware."""


def intact(frame, to_device):
    return frame


@contextmanager
def cable_to(export, device="host", tamper=intact, scheme="socket"):
    """Builds the export's firmware, and yields the URL of a cable to it."""
    with (
        built(open_export(export), find_board(device)) as image,
        cable_to_image(image, device, tamper, scheme) as url,
    ):
        yield url


@contextmanager
def cable_to_image(image, device, tamper=intact, scheme="socket"):
    """`tamper(frame, to_device)` gives the bytes that arrive in place of each frame."""
    done = Event()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        ExitStack() as power,
        ThreadPoolExecutor(1) as thread,
    ):

        def switch_on():
            power.close()
            return power.enter_context(started(find_board(device), image))[0]

        def serve(line):
            while not done.is_set():
                if select.select([server], [], [], 0.05)[0]:
                    with server.accept()[0] as host, suppress(Unplugged, ConnectionError):
                        line = _relay(host, line, switch_on, tamper, scheme, done)

        serving = thread.submit(serve, switch_on())
        try:
            yield f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()
            serving.result()


def _relay(host, line, switch_on, tamper, scheme, done):
    """Carries one connection, and returns the firmware's line, which a power cut replaces."""
    host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    unwrap = wrap = lambda data: [data]
    if scheme == "rfc2217":  # a pseudo-terminal has no modem lines to manage
        telnet = PortManager(serial.serial_for_url("loop://"), SimpleNamespace(write=host.sendall))
        unwrap, wrap = telnet.filter, telnet.escape
    pending = {True: b"", False: b""}
    while not done.is_set():
        for end in select.select([host, line], [], [], 0.05)[0][:1]:
            to_device = end is host
            data = host.recv(4096) if to_device else line.read(line.in_waiting)
            if to_device and not data:
                return line
            pending[to_device] += b"".join(unwrap(data)) if to_device else data
            while frame := FRAME.search(pending[to_device]):
                pending[to_device] = pending[to_device][frame.end() :]
                try:
                    arriving = tamper(frame[0], to_device)
                except PowerCut:
                    line, pending[False] = switch_on(), b""
                    continue
                line.write(arriving) if to_device else host.sendall(b"".join(wrap(arriving)))
    return line


class Noise:
    """A tamper function that damages one frame in 20 each way, and counts how."""

    def __init__(self):
        self.frames, self.faults = 0, Counter()
        self._random = random.Random(0)
        self._earlier = {True: b"", False: b""}

    def __call__(self, frame, to_device):
        self.frames += 1
        place = self._random.randrange(len(frame))
        before, byte, after = frame[:place], frame[place : place + 1], frame[place + 1 :]
        faults = {
            "flipped bit": before + bytes([byte[0] ^ 1 << self._random.randrange(8)]) + after,
            "lost byte": before + after,
            "doubled byte": before + byte + byte + after,
            "cut short": before,
            "lost frame": b"",
            "doubled frame": frame + frame,
            "old frame again": self._earlier[to_device] + frame,
            "boot message": before + b"\r\nBoot ROM v1.2\r\n" + byte + after,
        }
        if self.frames % 3 == 0:
            self._earlier[to_device] = frame
        if self._random.randrange(20):
            return frame
        fault = self._random.choice(list(faults))
        self.faults[fault, to_device] += 1
        return faults[fault]
