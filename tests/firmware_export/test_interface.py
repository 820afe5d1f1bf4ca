"""The functions of NAME.h, called as firmware calls them."""

import subprocess

import numpy as np
import pytest

import edgernn
from edgernn.engines.encoding import decode_outputs, encode, finish
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import open_export
from edgernn.graph.front_ends import HOP, LOG_MEL_1, LOG_MEL_2, WINDOW
from edgernn.graph.spotter import Framing
from edgernn.signal.detector import RunningDetector
from edgernn.signal.front_end import RunningFrontEnd
from tests.engines.random_models import Builder, case, expected_steps, hard_rows
from tests.firmware_export.program import RESET, WARNINGS, Order, Program, run, write_sources
from tests.hardware.models import OUTPUTS, STEPS, USUAL_FRAMING, export_model, random_inputs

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
    expected = finish(y, decode_outputs(keyword_model, {y.name: logits})[y.name])[:, 0]
    np.testing.assert_allclose([answer[0] for answer in answers[50:]], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("framing", "build"),
    [
        *((USUAL_FRAMING, {"device": f"qemu-{core}"}) for core in ("m0", "m4", "m55")),
        (Framing(LOG_MEL_2, 3), {"device": "host"}),
        (Framing(LOG_MEL_2, 1), {"device": "qemu-m3"}),
        (Framing(LOG_MEL_2, 4), {"device": "qemu-m55", "flags": ["-O0"]}),
        (USUAL_FRAMING, {"device": "qemu-m4", "compiler": "gcc 8", "cpp": True}),
        (USUAL_FRAMING, {"device": "qemu-m0", "compiler": "clang", "cpp": True, "flags": ["-O0"]}),
        (Framing(LOG_MEL_1), {"device": "qemu-m0"}),
        (USUAL_FRAMING, {"device": "qemu-rv32"}),
        (Framing(LOG_MEL_1), {"device": "qemu-rv32", "compiler": "clang", "flags": ["-Os"]}),
        (
            Framing(LOG_MEL_1, 2),
            {"device": "qemu-m4", "compiler": "gcc 8", "flags": ["-Os", "-fstack-protector-all"]},
        ),
    ],
    ids=lambda x: f"{x.frames_per_step} of {x.front_end.name}" if type(x) is Framing else str(x),
)
def test_audio_in_chunks_of_any_length_gives_the_same_frames(framing, build, tmp_path):
    export = export_model(tmp_path / "kws", labels=LABELS, framing=framing, gate=True)
    keyword_model = open_export(export).model
    program = Program(keyword_model, tmp_path, labels=LABELS, **build)
    noise = np.random.default_rng(0).integers(-32768, 32768, WINDOW + 11 * HOP + 1).astype(np.int16)
    noise[: WINDOW + 3 * HOP] = 0  # the gate is shut for these four frames
    noise[-3 * HOP :] >>= 6
    orders, expected, lasts = [], [], []
    for samples, chunks in ((noise, (1, 1000)), (noise[:-1], (7, 1000)), (noise[:-2], (1000,))):
        front_end = RunningFrontEnd(framing)
        detector = RunningDetector(keyword_model, Reference(keyword_model.graph.stages[0]))
        found = detector.detect(front_end.completed_steps(samples))
        detections = [tuple(vars(detection).values()) for detection in found]
        assert detections
        for chunk in chunks:
            pieces = np.split(samples, range(chunk, len(samples), chunk))
            orders += [RESET, *((Order.FEED, 0, piece) for piece in pieces)]
            expected.append((detections, front_end.features, detector.scores))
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


@pytest.mark.parametrize("build", [{"compiler": "gcc 8", "cpp": True}, {"flags": ["-O0"]}], ids=str)
def test_a_whole_sequence_from_other_builds(build, tmp_path):
    export, x = export_model(tmp_path / "net", both_ways=True, io="int8"), random_inputs(1)
    model = open_export(export).model
    program = Program(model, tmp_path, "qemu-m4", rows=STEPS, **build)
    rows = encode(model.encodings["input"], x[0])[0].astype(np.int8)
    ((status, outputs),) = program.call([(Order.RUN, STEPS, rows)])
    assert status == 0
    np.testing.assert_equal(outputs[:OUTPUTS], edgernn.run(export, x, raw=True)["outputs"][0])


def test_a_saved_state_goes_on_where_it_stopped(tmp_path):
    """As across a sleep that loses RAM: one program saves the state, and another restores it."""
    export = export_model(tmp_path / "net")
    main = """#include <stdio.h>
        #include "net.h"
        int main(void) {
            static net_state state;
            net_input_t input[NET_INPUT_SIZE] = {900, -700};
            net_reset(&state);
            (void)!fread(&state, sizeof state, 1, stdin);
            for (int step = 0; step < STEPS; step++) net_step(&state, input, NULL);
            return !fwrite(&state, sizeof state, 1, stdout);
        }"""
    (export / "src" / "main.c").write_text(main)
    for steps in (3, 6):
        run(
            "gcc",
            f"-DSTEPS={steps}",
            "main.c",
            "net.c",
            "-o",
            tmp_path / str(steps),
            cwd=export / "src",
        )
    saved = run(tmp_path / "3", input=b"")
    assert run(tmp_path / "3", input=saved) == run(tmp_path / "6", input=b"") != saved
