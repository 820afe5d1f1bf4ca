"""The functions of NAME.h, called as firmware calls them."""

import subprocess

import numpy as np
import pytest

from edgernn.audio.detector import ReferenceSpotter
from edgernn.engines.encoding import decode_outputs, encode, finish
from edgernn.export_folder import open_export
from edgernn.graph.spotter import HOP, WINDOW
from tests.engines.random_models import Builder, case, expected_steps, hard_rows
from tests.firmware_export.program import RESET, WARNINGS, Order, Program, run, write_sources
from tests.hardware.models import export_model

LABELS = ['say "hi"', "*/ ??/", "멈춰 %s\\"]


@pytest.fixture(scope="module")
def keyword_model(tmp_path_factory):
    return open_export(export_model(tmp_path_factory.mktemp("c") / "kws", labels=LABELS)).model


def test_one_run_equals_many_steps_and_streams_do_not_mix(tmp_path):
    build = Builder(0)
    build.cell("lstm", 11, 7)
    build.dense(3, 9)
    model = build.model()
    a, b = hard_rows(model, 1), hard_rows(model, 2)
    wanted_a, wanted_b = ([step[0][0] for step in expected_steps(model, rows)] for rows in (a, b))
    program = Program(model, tmp_path, rows=len(a))

    _, (status, outputs) = program.call([RESET, (Order.RUN, len(a), a)])
    assert status == 0
    np.testing.assert_equal(outputs, np.ravel(wanted_a))

    turns = [
        (Order.STEP, stream, rows[t]) for t in range(len(a)) for stream, rows in enumerate((a, b))
    ]
    answers = program.call([RESET, (Order.RESET, 1, np.zeros(0)), *turns])[2:]
    np.testing.assert_equal([output for output, _ in answers[0::2]], wanted_a)
    np.testing.assert_equal([output for output, _ in answers[1::2]], wanted_b)

    headless = [(Order.SKIP_HEAD, 0, row) for row in a[:-1]]
    last = program.call([RESET, *headless, (Order.STEP, 0, a[-1])])[-1]
    np.testing.assert_equal(last[0], wanted_a[-1])


@pytest.mark.parametrize("device", ["host", "qemu-m4"])
def test_quantize_and_dequantize_equal_numpy(keyword_model, device, tmp_path):
    rng, (x,), (y,) = (
        np.random.default_rng(0),
        keyword_model.graph.inputs,
        keyword_model.graph.outputs,
    )
    encoding = keyword_model.encodings[x.name]
    steps = rng.integers(-40_000, 40_000, (50, x.width)) / 2  # half of them ties
    values = (steps * encoding.scale + encoding.offset).astype(np.float32)
    logits = rng.integers(-32768, 32768, (20, 1, y.width)).astype(np.int16)
    answers = Program(keyword_model, tmp_path, device, labels=LABELS).call(
        [*((Order.QUANTIZE, 0, row) for row in values), *((Order.DEQUANTIZE, 0, q) for q in logits)]
    )
    for row, (clipped, integers) in zip(values, answers, strict=False):
        np.testing.assert_equal((integers, clipped[0]), encode(encoding, row))
    expected = finish(y, decode_outputs(keyword_model, {y.name: logits})[y.name])
    np.testing.assert_allclose([answer[0] for answer in answers[50:]], expected, atol=1e-5)


@pytest.mark.parametrize("device", ["host", "qemu-m0", "qemu-m4", "qemu-m55"])
def test_audio_in_chunks_of_any_length_gives_the_same_frames(keyword_model, device, tmp_path):
    program = Program(keyword_model, tmp_path, device, labels=LABELS)
    noise = np.random.default_rng(0).integers(-32768, 32768, WINDOW + 5 * HOP + 1).astype(np.int16)
    noise[WINDOW:] >>= 6
    orders, expected, lasts = [], [], []
    for samples in (noise, noise[:-1], noise[:-2]):
        reference = ReferenceSpotter(keyword_model)
        detections = [tuple(vars(found).values()) for found in reference.feed(samples)]
        assert detections
        for chunk in (1, 7, 1000):
            pieces = np.split(samples, range(chunk, len(samples), chunk))
            orders += [RESET, *((Order.FEED, 0, piece) for piece in pieces)]
            expected.append((detections, reference.features, reference.scores))
            lasts.append(len(orders))
    answers = program.call(orders)
    for first, last, wanted in zip([0, *lasts], lasts, expected, strict=False):
        heard = [found[0].item() for count, found, *_ in answers[first + 1 : last] if count]
        np.testing.assert_equal((heard, *answers[last - 1][2:]), wanted)


def test_labels_stay_text(keyword_model, tmp_path):
    source = write_sources(keyword_model, tmp_path, labels=LABELS)
    main = '#include <stdio.h>\n#include "net.h"\n'
    main += "int main(void) { for (int i = 0; i < NET_LABEL_COUNT; i++) puts(net_labels[i]); }\n"
    (source.parent / "main.c").write_text(main)
    run("gcc", *WARNINGS, "-trigraphs", source, "main.c", "-o", "labels", cwd=source.parent)
    assert subprocess.check_output([source.parent / "labels"]).decode().splitlines() == LABELS


def test_portable_c_compiles_for_risc_v_with_no_mutable_globals(keyword_model, tmp_path):
    for model, labels in ((case("every_node", 0)[0], ()), (keyword_model, LABELS)):
        source = write_sources(model, tmp_path, labels=labels)
        target = ["--target=riscv32-unknown-elf", "-march=rv32imc", "-ffreestanding"]
        run("clang", *target, *WARNINGS, "-O1", "-c", source, cwd=tmp_path)
        kinds = {line.split()[1] for line in run("nm", "-P", tmp_path / "net.o").splitlines()}
        assert b"T" in kinds and not kinds & {b"b", b"B", b"d", b"D", b"C"}
