"""Updatable C computes the reference's bits with any update, and no blob can harm it."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest

from edgernn.graph.front_ends import HOP
from firmware_export import blob as blobs
from firmware_export.interface import Usage
from firmware_export.kernels import PORTABLE, TARGETS
from firmware_export.numbers import numbers_of
from tests.engines.random_models import SEEDS, assert_same_steps, hard_rows
from tests.firmware_export.program import RESET, SELF_TEST, Order, Program
from tests.updates import random_updates
from tests.updates.random_updates import blob_of, updatable, using, with_other_numbers

ACCEPTED, ADDRESS, FORMAT, SIZE, CHECKSUM, SHAPE, CORE, RANGE = range(8)
FIRST_NUMBER = blobs.HEADER.size + blobs.SECTION_HEADER.size + blobs.LEADING_WORDS.size
EXTREMES = np.array([0, 1, 31, 32, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800000], np.uint32)
FLOAT_CHECKS = ["-fsanitize=float-cast-overflow"]


@pytest.fixture(scope="module")
def on_host(tmp_path_factory):
    return Program(random_updates.network(), tmp_path_factory.mktemp("host"), flags=FLOAT_CHECKS)


def sealed(data):
    """With a valid checksum in its last four bytes."""
    return bytes(data[:-4]) + struct.pack("<I", zlib.crc32(data[:-4]))


def with_word(data, offset, word):
    return sealed(data[:offset] + struct.pack("<I", word % 2**32) + data[offset + 4 :])


def numbers_in(answers):
    return [int(field[0]) for answer in answers for field in answer]


def assert_computes_updates(program, kernel):
    rows = hard_rows(program.model, 0, steps=12)
    assert_same_steps(program.model, rows, program.steps(rows))
    for seed in range(6 * len(SEEDS)):
        new = with_other_numbers(program.model, seed)
        first = [using(blob_of(new, kernel).to_bytes())]
        assert_same_steps(new, rows, program.steps(rows, first))


def test_the_portable_c_computes_the_references_bits_with_each_update(on_host):
    assert_computes_updates(on_host, PORTABLE)


@pytest.mark.parametrize(
    ("device", "target", "build"),
    [
        ("qemu-m0", "cortex-m0", {"compiler": "gcc 8", "flags": ["-Os"]}),
        ("qemu-m4", "cortex-m4", {"compiler": "clang", "cpp": True}),
        ("qemu-m55", "cortex-m55", {}),
    ],
)
def test_so_does_each_core_which_takes_no_other_steps_through_memory(
    device, target, build, tmp_path
):
    model, (kernel,) = random_updates.network(), TARGETS[target]
    program = Program(model, tmp_path, device, target=target, **build)
    assert_computes_updates(program, kernel)

    # The last word of a filter is how far its kernel moves on, or else a shift.
    data = blob_of(model, kernel).to_bytes()
    assert program.call([using(with_word(data, len(data) - 8, 4096))])[0][0] == RANGE


def test_each_doubt_has_its_status_and_brings_back_the_built_in_weights(on_host):
    built_in, new = on_host.model, with_other_numbers(on_host.model, 0)
    blob, other_kernels = blob_of(new, PORTABLE), TARGETS["cortex-m"]
    good = blob.to_bytes()
    shorter = replace(blob, sections={"portable": blob.sections["portable"][:-4]})
    cases = [
        (ADDRESS, good, 2),
        (FORMAT, b"\xff" * len(good)),
        (FORMAT, with_word(good, 4, 2)),
        (SIZE, b""),
        (SIZE, good[:-1]),
        (SIZE, with_word(good, 8, 0)),
        (SIZE, with_word(good, 8, -4)),
        (SIZE, with_word(good, 36, -4)),
        (SIZE, shorter.to_bytes()),
        (CHECKSUM, good[:500] + bytes([good[500] ^ 1]) + good[501:]),
        (SHAPE, replace(blob, fingerprint="0123456789abcdee").to_bytes()),
        (CORE, blob_of(new, *other_kernels).to_bytes()),
        (RANGE, with_word(good, FIRST_NUMBER, 31)),
    ]
    built_in_id = blob_of(built_in, PORTABLE).id
    for status, *order in cases:
        answers = numbers_in(on_host.call([using(good), using(*order), SELF_TEST]))
        assert answers == [ACCEPTED, blob.id, status, built_in_id, 0]

    # A file for several cores, in a slot of flash that has room to spare.
    in_slot = blob_of(new, other_kernels[0], PORTABLE, other_kernels[1]).to_bytes() + b"\xff" * 99
    assert numbers_in(on_host.call([using(in_slot), SELF_TEST])) == [ACCEPTED, blob.id, 0]


def forgeries(model, count, rng):
    """Blobs with valid checksums. Some have a few odd words anywhere, and some are all noise."""
    good = blob_of(model, PORTABLE).to_bytes()
    checks = blobs.word_checks(blobs.in_stored_order(numbers_of(model)), PORTABLE)
    start = (blobs.HEADER.size + blobs.SECTION_HEADER.size) // 4
    for turn in range(count):
        words = np.frombuffer(good, "<u4").copy()
        noise = rng.integers(0, 2**32, len(words), np.uint32)
        odd = np.where(
            rng.random(len(words)) < turn % 3 / 2, rng.choice(EXTREMES, len(words)), noise
        )
        if turn % 2:  # it passes every check
            words[start:] = odd[start:]
            for check in checks:
                places = start + check.first + check.stride * np.arange(check.count)
                words.view("<i4")[places] = rng.choice(check.limits, check.count)
        else:
            places = rng.integers(0, rng.choice([start, start + 6, len(words)]), 2)
            words[places] = odd[places]
        size = len(good) if rng.random() < 0.9 else int(rng.integers(4, len(good)))
        yield sealed(words.tobytes()[:size])


def assert_survives_forgeries(program):
    """The self-test runs the whole pipeline, on whatever it finds in use."""
    model, rng = program.model, np.random.default_rng(0)
    row, outputs = hard_rows(model, 0)[11], model.graph.outputs[0].width
    uses = [
        *(RESET, (Order.STEP, 0, row), (Order.STEP, 0, ~row), SELF_TEST),
        (Order.QUANTIZE, 0, row.astype(np.float32)),
        (Order.QUANTIZE_INT32, 0, row.astype(np.int32) * 65536),
        (Order.DEQUANTIZE, 0, rng.integers(-32768, 32768, outputs).astype(np.int16)),
    ]
    forged = forgeries(model, 200 * len(SEEDS), rng)
    answers = program.call([order for data in forged for order in (using(data), *uses)])
    statuses = {int(answer[0][0]) for answer in answers[:: 1 + len(uses)]}
    assert statuses >= {ACCEPTED, FORMAT, SIZE, SHAPE, RANGE}


def test_no_blob_makes_a_network_meet_undefined_behaviour(on_host):
    assert_survives_forgeries(on_host)


@pytest.mark.parametrize("kind", ["keyword_spotter", "row_classifier", "alarm"])
def test_a_spotter_follows_each_update_and_survives_any_blob(kind, tmp_path):
    model = updatable(getattr(random_updates, kind)())
    labels, usage = () if kind == "alarm" else ["a", "b", "c"], Usage(columns=["x", "y", "z"])
    program = Program(model, tmp_path, flags=FLOAT_CHECKS, labels=labels, usage=usage)
    for seed in range(4):
        update = using(blob_of(with_other_numbers(model, seed), PORTABLE).to_bytes())
        assert [answer[0] for answer in program.call([update, SELF_TEST])] == [ACCEPTED, 0]
    assert_survives_forgeries(program)

    if model.spotter:  # which was reset before the update came, with the old thresholds
        never = replace(model.spotter, thresholds=np.full(3, 65535))
        update = using(blob_of(replace(model, spotter=never), PORTABLE).to_bytes())
        samples = np.random.default_rng(0).normal(0, 3000, (8, 2 * HOP)).astype(np.int16)
        feeds = [(Order.FEED, 0, chunk) for chunk in samples]
        for first, fires in (([RESET], True), ([RESET, update], False)):
            assert any(answer[0] for answer in program.call(first + feeds)[len(first) :]) == fires
