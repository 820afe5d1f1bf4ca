"""Loops and shared memory change no bit, and the plan knows what they cost."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import edgernn
from edgernn.graph.structure import join, whole
from edgernn.importers import ops
from edgernn.quantizer.calibration import calibrate
from edgernn.quantizer.inputs import plan_input
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.translate import translate
from firmware_export.costs import footprint
from firmware_export.kernels import TUNED
from firmware_export.lower import make_plan
from tests.engines.random_models import SEEDS, Builder, assert_same_steps, case, hard_rows
from tests.firmware_export.program import Program
from tests.hardware.models import export_pooled
from tests.importers.programs import float_graph_of
from tests.quantizer.graphs import data_of


def many_frames(seed):
    """Convolutions, scalings, skips and pooling at odd widths, with gains and residuals."""

    features = np.random.default_rng(seed).integers(1, 10)

    def model(x):
        rng, x = np.random.default_rng(seed), ops.swap_axes(x, 1, 2)
        is_warm = True  # no convolution has yet had to wait for its first window
        for index, stride in enumerate(rng.permutation([1, 1, 1, 2, 3, int(rng.integers(2, 5))])):
            x.graph.layer, taps, stride = f"layer {index}", int(rng.integers(1, 6)), int(stride)
            if stride > 1 and rng.random() < 0.7:
                x = ops.pool(x, [ops.Window(stride, stride)], rng.random() < 0.5)
                continue
            width = x.shape[1] if rng.random() < 0.3 else int(rng.integers(2, 20))
            kernel = rng.normal(size=(width, x.shape[1], taps)) * rng.lognormal(
                0, 1, (x.shape[1], 1)
            )
            kernel /= np.sqrt((kernel**2).sum(axis=(1, 2), keepdims=True))
            dilation = int(rng.integers(1, 4)) if stride == 1 else 1
            is_causal = stride == 1 and is_warm
            window = ops.Window(taps, stride, dilation, (taps - 1) * dilation if is_causal else 0)
            y = ops.convolve(x, kernel, rng.normal(size=width), [window])
            y = ops.function(rng.choice(["relu", "tanh", "linear"]), y)
            y = ops.scale(y, rng.uniform(0.5, 2, (width, 1)), rng.normal(size=(width, 1)))
            x = ops.arithmetic("add", x, y) if is_causal and width == x.shape[1] else y
            is_warm = is_warm and (is_causal or taps <= stride)
        return ops.swap_axes(x, 1, 2)

    graph = float_graph_of(model, steps=2400, features=int(features))
    rng = np.random.default_rng(seed)
    x = {"x": rng.normal(size=(2, 2400, graph.inputs[0].width)).astype(np.float32)}
    io = rng.choice(["int16", "int8"])
    plans = {"x": plan_input(graph, graph.inputs[0], data_of(x), io, 0)}
    choice = FormatChoice({node.layer: Precision(rng.integers(1, 4)) for node in graph.nodes})
    return translate(graph, calibrate(graph, x), plans, io, choice)


@pytest.mark.parametrize("device", ["host", "qemu-m0", "qemu-m4", "qemu-m55"])
@pytest.mark.parametrize("seed", range(4 * len(SEEDS)))
def test_steps_of_many_frames_give_the_references_bits(seed, device, tmp_path):
    model = many_frames(seed)
    rows = hard_rows(model, seed, steps=16)
    assert_same_steps(model, rows, Program(model, tmp_path, device).steps(rows))


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    return [export_pooled(tmp_path_factory.mktemp("pool") / "net", count) for count in (2, 12)]


@pytest.mark.parametrize("core", ["m0", "m3", "m4", "m55"])
def test_cost_hardly_grows_with_the_frames_in_a_step_and_is_as_estimated(core, pooled):
    few, many = reports = [edgernn.bench(export, device=f"qemu-{core}") for export in pooled]
    assert many.code_bytes <= 1.15 * few.code_bytes and many.ram_bytes <= 2 * few.ram_bytes
    for export, report in zip(pooled, reports, strict=True):
        stated = json.loads((export / "edgernn.json").read_text())
        estimate = stated["estimated_instructions_per_step"][f"cortex-{core}"]
        assert estimate == pytest.approx(report.instructions_per_step, rel=0.1)
        assert report.ram_bytes <= stated["ram_bytes"]


def test_the_c_is_in_the_users_own_names(pooled):
    text = (pooled[1] / "src" / "net.c").read_text()
    assert "conv_2_layer(state, work);" in text and ".weights = conv_2_weights" in text
    assert "state->gru_hidden_state" in text and "state->conv_2_history" in text
    assert not re.search(r"(dense|activate|elementwise|delay|gru|lstm)\d", text)


@pytest.mark.parametrize("cpp", [False, True])
def test_any_names_of_layers_give_c_that_compiles(cpp, tmp_path):
    names = [
        "int",
        "",
        "/*",
        "2",
        "edgernn_dense",
        "net",
        "층",
        "a b",
        "a_b",
        "A-B",
        "x" * 300,
        "\\\n",
    ]
    model, rows = case("every_node", 0)
    (stage,) = model.graph.stages
    nodes = [replace(n, layer=names[i % len(names)]) for i, n in enumerate(stage.nodes)]
    model = replace(model, graph=model.graph.with_stages([replace(stage, nodes=tuple(nodes))]))
    assert_same_steps(model, rows, Program(model, tmp_path, "qemu-m4", cpp=cpp).steps(rows))


def test_a_history_is_a_ring_only_where_that_saves_copying():
    build = Builder(0, input_size=96)
    for frames, width in [(2, 16), (20, 96)]:
        build.dense(4, (frames + 1) * width, x=join(build.history(frames, build.vector(width))))
    assert list(make_plan(build.model()).ring_widths.values()) == [96]


def test_a_matrix_of_one_row_is_not_padded():
    build = Builder(0, input_size=400)
    build.dense(1, 400, x=whole("x", 400))
    assert footprint(make_plan(build.model()), TUNED).weights_bytes == 2 * 400
