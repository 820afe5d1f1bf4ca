"""edgernn spot"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np

from edgernn.audio.detector import Detection, ReferenceSpotter
from edgernn.audio.files import read_blocks
from edgernn.commands import Report
from edgernn.errors import InputError
from edgernn.export_folder import open_export
from edgernn.files import AnyPath
from edgernn.graph.spotter import HOP, SAMPLE_RATE, SCORE_ONE
from edgernn.hardware.connect import BAUD, connect
from edgernn.hardware.device import Device
from edgernn.hardware.link import PATIENCE, Command
from edgernn.messages import Pulse

MICROPHONE = "-"


def spot(
    export: AnyPath,
    audio: AnyPath,
    *,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
    on_detection: Callable[[Report], None] | None = None,
) -> Report:
    """The keywords in a file, or with "-" in raw 16 kHz 16-bit mono on standard input.

    Each of `detections` has a time in seconds, a label and a score, and is also passed to
    `on_detection` as soon as it is heard.
    """
    opened, on_device = open_export(export), device is not None or port is not None
    if not opened.model.spotter:
        raise InputError(
            f"{export} is not a keyword model. Export one trained on a folder of audio."
        )
    is_live = str(audio) == MICROPHONE
    if is_live and on_device:
        raise InputError("A serial line is too slow for live audio. Give a file, or no --device.")
    blocks = _pipe() if is_live else read_blocks(Path(audio))
    block = next(blocks, None)  # names a bad file before any firmware is built
    detections, samples, pulse = [], 0, Pulse()
    with ExitStack() as stack:
        feed = ReferenceSpotter(opened.model).feed
        if on_device:
            connected = stack.enter_context(connect(opened, device, port, baud, timeout))
            connected.link.request(Command.RESET)
            feed = partial(_feed_device, connected)
        if is_live:  # which has no other way to end
            stack.enter_context(suppress(KeyboardInterrupt))
        while block is not None:
            for found in feed(block):
                label, score = opened.notes.labels[found.label], round(found.score / SCORE_ONE, 4)
                detections.append(
                    {"time": found.milliseconds / 1000, "label": label, "score": score}
                )
                if on_detection:
                    on_detection(detections[-1])
            samples += len(block)
            if not is_live:
                pulse.note(f"Heard {samples / SAMPLE_RATE:.0f} s")
            block = next(blocks, None)
    return {"detections": detections, "seconds": samples / SAMPLE_RATE}


def _feed_device(device: Device, samples: np.ndarray) -> list[Detection]:
    hops = (samples[start : start + HOP] for start in range(0, len(samples), HOP))
    return [detection for hop in hops for detection in device.feed(hop)[2]]


def _pipe() -> Iterator[np.ndarray]:
    """Whatever has arrived, so that a live microphone gets its answer at once."""
    pending = b""
    while data := sys.stdin.buffer.read1(1 << 18):  # type: ignore[union-attr]
        pending += data
        yield np.frombuffer(pending, "<i2", len(pending) // 2)
        pending = pending[len(pending) // 2 * 2 :]
