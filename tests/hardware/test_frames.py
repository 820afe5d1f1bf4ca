"""Fuzz the frame parsers: the host's by itself, and the runner's against it, under sanitizers."""

import random
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgernn.formats.export_folder import open_export
from edgernn.hardware import frames
from edgernn.hardware.boards import find_board
from edgernn.hardware.firmware import build_firmware
from edgernn.hardware.frames import FrameReader, encode_frame
from edgernn.hardware.link import HEADER, REPLY, Command, Status
from tests.hardware.models import FEATURES, STEPS, export_model

SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Runs about as long as a COBS code can cover are the hard cases.
contents = st.lists(
    st.binary(max_size=8) | st.integers(248, 258).map(lambda size: b"\xff" * size), max_size=4
).map(b"".join)


def test_the_frame_in_the_protocol_page():
    assert (
        encode_frame(HEADER.pack(1, Command.HELLO, 0)).hex(" ")
        == "00 02 01 02 01 05 38 89 e3 80 00"
    )


@settings(deadline=None)
@given(st.lists(st.tuples(st.binary(), contents)), st.integers(1, 300))
def test_frames_come_through_any_rubbish_in_chunks_of_any_size(parts, chunk):
    stream = b"".join(rubbish + encode_frame(content) for rubbish, content in parts)
    reader = FrameReader()
    found = [f for i in range(0, len(stream), chunk) for f in reader.read(stream[i : i + chunk])]
    # Four zeros are the CRC of nothing, so simple rubbish can be an empty frame.
    assert [f for f in found if f] == [content for _, content in parts if content]


def test_no_flipped_bit_gives_other_content():
    content = HEADER.pack(7, Command.STEP, 0) + bytes(range(256)) + b"\0\0"
    frame = encode_frame(content)
    for bit in range(8 * len(frame)):
        damaged = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        assert set(FrameReader().read(damaged)) <= {None, content}


def test_a_line_that_never_ends_a_frame_is_not_stored(monkeypatch):
    monkeypatch.setattr(frames, "LONGEST_FRAME", 100)
    reader, frame = FrameReader(), encode_frame(b"\1" * 200)
    assert reader.read(frame[:-1]) + reader.read(b"\0" + encode_frame(b"next")) == [None, b"next"]


def hostile_stream(rng, largest_payload, count):
    """Requests that mostly count up, with any command and size, a third of them then damaged."""
    stream, number = bytearray(), 0
    for _ in range(count):
        command = rng.choice([*Command, *Command, rng.randrange(256)])
        number = (number + rng.choice([1] * 8 + [0, 7])) & 0xFFFF
        size = rng.choice([0, 4, largest_payload, rng.randrange(largest_payload + 300)])
        size = max(size + rng.choice([0, 0, 0, -1, 1, 4]), 0)
        payload = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size)])
        if command == Command.RUN and rng.randrange(2):
            payload = rng.randrange(STEPS + 3).to_bytes(4, "little") + payload[4:]
        content = HEADER.pack(number, command, rng.randrange(256)) + payload
        frame = bytearray(encode_frame(content if rng.randrange(30) else content[:3]))
        if not rng.randrange(3):
            start = rng.randrange(len(frame))
            frame[start : start + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        stream += frame
    return bytes(stream)


@pytest.mark.parametrize(
    ("kind", "largest_payload", "room"),
    [
        ({}, 2 * FEATURES, 4 * FEATURES),  # the buffer has room for a row of floats
        ({"both_ways": True}, 4 + 2 * FEATURES * STEPS, 124),
        ({"labels": ["yes", "no"]}, 640, 640),
    ],
)
def test_the_runner_parses_any_stream_as_the_host_does(tmp_path, kind, largest_payload, room):
    export = open_export(export_model(tmp_path / "net", **kind))
    runner = build_firmware(export, replace(find_board("host"), cpu_flags=SANITIZERS), tmp_path)
    stream = hostile_stream(random.Random(0), largest_payload, 20_000)
    done = subprocess.run([runner], input=stream, capture_output=True, check=False)
    assert (done.returncode, done.stderr.decode()) == (0, "")

    replies = (HEADER.unpack_from(reply) for reply in FrameReader().read(done.stdout))
    statuses = set()
    for request in FrameReader().read(stream):
        size = -1 if request is None else len(request) - HEADER.size
        fits = 0 <= size <= room
        if fits and request[2] & REPLY:
            continue
        number, command, status = next(replies)
        assert (status == Status.DAMAGED) == (not fits)
        assert number == (HEADER.unpack_from(request)[0] if fits else 0)
        assert command & REPLY
        statuses.add(status)
    assert next(replies, None) is None
    assert statuses == set(Status) - {Status.FAULT}
