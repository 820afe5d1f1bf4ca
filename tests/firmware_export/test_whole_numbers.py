"""NAME_quantize_int32 and the labels' macros: firmware needs no floats and no magic numbers."""

from dataclasses import replace

import numpy as np
import pytest

from edgernn.engines.encoding import encode
from edgernn.graph import floating
from edgernn.graph.model import Encoding
from firmware_export.interface import label_macros
from tests.firmware_export.program import WARNINGS, Order, Program, run, write_sources
from tests.quantizer.graphs import Sketch, quantized

WIDTH = 48


def model_with(encoding, mask_value=None):
    sketch, rng = Sketch(WIDTH), np.random.default_rng(0)
    y = sketch.add(floating.Dense, "y", 2, [sketch.x], rng.normal(size=(2, WIDTH)), np.zeros(2))
    model = quantized(sketch.graph(y), rng.normal(size=(2, 9, WIDTH))).model
    model = replace(model, encodings=model.encodings | {"x": encoding})
    if mask_value is None:
        return model
    port = replace(model.graph.inputs[0], width=WIDTH - 1, mask_value=mask_value)
    return replace(model, graph=replace(model.graph, inputs=(port,)))


def varied_encoding(low=-16384, high=16383):
    """Powers of two make ties, and large offsets make float32 round the readings."""
    rng = np.random.default_rng(0)
    scale = 2 ** rng.uniform(-10, 18, WIDTH)
    scale[::3] = 2 ** np.rint(np.log2(scale[::3]))
    offset = rng.normal(size=WIDTH) * scale * 2 ** rng.uniform(0, 18, WIDTH)
    offset[::6] = np.rint(offset[::6])
    offset[:4], scale[:4] = [0, 1e-12, 1e15, -(2**31)], [2, 1e-15, 1e12, 100]
    return Encoding(scale.astype(np.float32), offset.astype(np.float32), low, high)


def both_ways(program, readings):
    """For each function, the counts of clipped values and the rows."""
    return [
        [np.array(field) for field in zip(*program.call(orders), strict=True)]
        for orders in (
            [(Order.QUANTIZE_INT32, 0, row.astype(np.int32)) for row in readings],
            [(Order.QUANTIZE, 0, row.astype(np.float32)) for row in readings],
        )
    ]


COUNTS = Encoding(np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32), -32768, 32767)


@pytest.mark.parametrize(
    ("encoding", "build"),
    [
        (varied_encoding(), {}),
        (varied_encoding(), {"device": "qemu-m0", "compiler": "gcc 8", "cpp": True}),
        (varied_encoding(-128, 127), {"device": "qemu-m4", "compiler": "clang"}),
        (COUNTS, {}),
    ],
    ids=["host", "m0", "narrow", "counts"],
)
def test_whole_readings_give_the_bits_that_floats_do(encoding, build, tmp_path):
    rng = np.random.default_rng(1)
    steps = rng.uniform(1.1 * encoding.low, 1.1 * encoding.high, (1500, WIDTH))
    steps[:200] = rng.choice([encoding.low - 0.5, encoding.high + 0.5], (200, WIDTH))
    readings = np.rint(steps * encoding.scale + encoding.offset) + rng.integers(-1, 2, steps.shape)
    readings[:5] = np.array([0, 1, -1, -(2**31), 2**31 - 1])[:, None]
    readings = readings.clip(-(2**31), 2**31 - 1).astype(np.int64)
    whole, real = both_ways(Program(model_with(encoding), tmp_path, **build), readings)
    np.testing.assert_equal(whole, real)
    rows, clipped = encode(encoding, readings)
    np.testing.assert_equal((whole[0].sum(), whole[1]), (clipped, rows))


@pytest.mark.parametrize(("mask_value", "used"), [(-7.0, [0, 1, 1]), (0.5, [1, 1, 1])])
def test_whole_readings_are_masked_as_floats_are(mask_value, used, tmp_path):
    readings = np.array([-7, -7, 0]).repeat(WIDTH - 1).reshape(3, -1)
    readings[1, -1] = 3
    program = Program(model_with(varied_encoding(), mask_value), tmp_path)
    whole, real = both_ways(program, readings)
    np.testing.assert_equal(whole, real)
    assert whole[1][:, -1].tolist() == used


def test_whole_readings_link_no_floating_point(tmp_path):
    source = write_sources(model_with(varied_encoding()), tmp_path)

    def routines_for(entry):
        flags = ["-mcpu=cortex-m0", "-O2", "-ffunction-sections", "-nostartfiles"]
        linking = [f"-Wl,--gc-sections,-e,{entry}", "-o", tmp_path / "image"]
        run("arm-none-eabi-gcc", *flags, source, *linking)
        return run("arm-none-eabi-nm", tmp_path / "image")

    assert b"__aeabi_fmul" in routines_for("net_quantize")
    assert b"__aeabi_f" not in routines_for("net_quantize_int32")


MACROS = {
    "walk": ["walk", "WALK"],
    "COUNT": ["COUNT_1"],
    "count": ["count"],
    "sit down": ["sit_down_3", "SIT_DOWN_3"],
    "sit_down": ["sit_down", "SIT_DOWN"],
    "Café": ["Cafe", "CAFE"],
    "멈춰": ["6_6"],
    "6": ["6"],
    "*/ up\n#error": ["up_error", "UP_ERROR"],
    "run": ["run"],
    "Run": ["Run"],
}


def test_each_label_has_a_macro_whatever_its_text(tmp_path):
    assert label_macros(list(MACROS)) == list(MACROS.values())
    source = write_sources(model_with(COUNTS), tmp_path, labels=list(MACROS))
    checks = [f"NET_LABEL_{m} == {n}" for n, macros in enumerate(MACROS.values()) for m in macros]
    checks.append(f"NET_LABEL_COUNT == {len(MACROS)}")
    main = f'#include "net.h"\nint main(void) {{ return !({" && ".join(checks)}); }}\n'
    (source.parent / "main.c").write_text(main)
    run("gcc", *WARNINGS, "main.c", "-o", "labels", cwd=source.parent)
    run(source.parent / "labels")
