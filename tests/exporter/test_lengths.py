"""Buffers whose lengths stop at a limit, or grow faster than the input's, on every engine."""

import json
from dataclasses import replace

import numpy as np
import pytest

import edgernn
from edgernn.engines.encoding import encode_inputs
from edgernn.formats.export_folder import open_export
from edgernn.graph.floating import Elementwise
from edgernn.graph.structure import Feed, Graph, Length, Port, Result, Stage, whole
from tests.exporter.hand_built import dense, export_graph, leaky_sum, leaky_sums
from tests.firmware_export.program import Order, Program

WIDTH, CAP, LONGEST = 8, 5, 12
LENGTHS = (2, CAP - 1, CAP, CAP + 1, 2 * CAP + 1, LONGEST)
ALL, CAPPED, TWICE = Length(), Length(most=CAP), Length(times=2)
MIXING = np.random.default_rng(0).normal(size=(WIDTH, WIDTH))


def summing(feed, length, **how):
    """A stage that puts the leaky sums of its feed into the buffer that is named as the feed is."""
    node = leaky_sum(f"{feed.name}_sums", whole(feed.name, feed.width))
    return Stage((feed,), (node,), (Result(feed.name, node.output, feed.width, length, **how),))


def graph_of(stages, outputs):
    """The first stage puts `x` times MIXING into the buffer `mixed`."""
    mix = dense("mix", whole("frame", WIDTH), MIXING)
    feed, result = Feed("frame", "x", WIDTH, ALL), Result("mixed", mix.output, WIDTH, ALL)
    stages = (Stage((feed,), (mix,), (result,)), *stages)
    inputs = (Port("x", WIDTH, ALL, padded=True),)
    return Graph(inputs, tuple(outputs), stages, LONGEST, whole_sequence_reason="it is a test")


def sliced():
    """The first frames, the last ones, the first ones backwards, and the last of the first."""
    stages = [
        summing(Feed("first", "x", WIDTH, ALL), CAPPED),
        summing(Feed("end", "mixed", WIDTH, ALL, reverse=True), CAPPED, reverse=True),
        summing(Feed("last", "end", WIDTH, CAPPED), CAPPED),
        summing(Feed("backwards", "mixed", WIDTH, CAPPED, reverse=True), CAPPED),
        summing(Feed("final", "mixed", WIDTH, ALL), CAPPED.then(-1), skip=1, last=True),
    ]
    outputs = [Port(name, WIDTH, CAPPED) for name in ("first", "last", "backwards")]
    return graph_of(stages, [*outputs, Port("final", WIDTH, None)])


def sliced_in_numpy(x):
    mixed = x @ MIXING.T
    return {
        "first": leaky_sums(x[:, :CAP]),
        "last": leaky_sums(leaky_sums(mixed[:, -CAP:][:, ::-1])[:, ::-1]),
        "backwards": leaky_sums(mixed[:, :CAP][:, ::-1]),
        "final": leaky_sums(mixed[:, :CAP])[:, -1],
    }


def lengthened():
    """Frames read as halves and as pairs, each frame made twice, and a join in time."""
    pairs, frame = Length(divisor=2), whole("copy", WIDTH)
    repeating = Stage(
        (Feed("copy", "mixed", WIDTH, ALL),), (), (Result("repeated", frame * 2, WIDTH, TWICE),)
    )
    # To join two sequences, the second is moved to the end of a buffer of zeros, and then added.
    moving = Stage(
        (Feed("late", "mixed", WIDTH, ALL, reverse=True),),
        (),
        (Result("moved", whole("late", WIDTH), WIDTH, TWICE, reverse=True),),
    )
    feeds = Feed("a", "x", WIDTH, ALL), Feed("b", "moved", WIDTH, TWICE)
    add = Elementwise("join", "join", WIDTH, (whole("a", WIDTH), whole("b", WIDTH)), "add")
    stages = [
        summing(Feed("halves", "mixed", WIDTH // 2, TWICE), TWICE),
        summing(Feed("pairs", "mixed", 2 * WIDTH, pairs), pairs),
        repeating,
        moving,
        Stage(feeds, (add,), (Result("joined", add.output, WIDTH, TWICE),)),
    ]
    outputs = [Port("halves", WIDTH // 2, TWICE), Port("pairs", 2 * WIDTH, pairs)]
    outputs += [Port("repeated", WIDTH, TWICE), Port("joined", WIDTH, TWICE)]
    return graph_of(stages, outputs)


def lengthened_in_numpy(x):
    mixed, even = x @ MIXING.T, x.shape[1] // 2 * 2
    return {
        "halves": leaky_sums(mixed.reshape(len(x), -1, WIDTH // 2)),
        "pairs": leaky_sums(mixed[:, :even].reshape(len(x), -1, 2 * WIDTH)),
        "repeated": mixed.repeat(2, axis=1),
        "joined": np.concatenate([x, mixed], axis=1),
    }


def sequences(count, length):
    return np.random.default_rng(length).uniform(-1, 2, (count, length, WIDTH)).astype(np.float32)


@pytest.fixture(
    scope="module",
    params=[(sliced, sliced_in_numpy, "int16"), (lengthened, lengthened_in_numpy, "int8")],
    ids=["sliced", "lengthened"],
)
def exported(request, tmp_path_factory):
    """The folder, and a function that gives what it should compute."""
    make, in_numpy, io = request.param
    folder = tmp_path_factory.mktemp("lengths") / "net"
    return export_graph(make(), sequences(64, LONGEST), folder, io), in_numpy


@pytest.mark.parametrize("length", LENGTHS)
def test_the_float_engine_and_the_reference_compute_what_numpy_does(exported, length):
    folder, in_numpy = exported
    x = sequences(4, length)
    for engine, error in (("float", 1e-5), ("reference", 0.05)):
        outputs = edgernn.run(folder, x, engine=engine).outputs
        for name, expected in in_numpy(x).items():
            assert outputs[name].shape == expected.shape
            np.testing.assert_allclose(outputs[name], expected, atol=error * expected.std() * 2)


@pytest.mark.parametrize("device", ["host", "qemu-m4"])
def test_the_c_gives_the_references_bits_and_writes_no_other_rows(exported, device, tmp_path):
    export = open_export(exported[0])
    model, ports = export.model, export.manifest.outputs
    rows = max(LONGEST, *(port.shape[0] for port in ports if len(port.shape) == 2))
    inputs = [sequences(1, length) for length in LENGTHS]
    encoded = [encode_inputs(model, {"x": x})[0]["x"].astype(model.io) for x in inputs]
    program = Program(model, tmp_path, device, rows=rows)
    answers = program.call([(Order.RUN, q.shape[1], q) for q in encoded])
    for x, (status, written) in zip(inputs, answers, strict=True):
        outputs = edgernn.run(export.folder, x, raw=True).outputs
        table = np.zeros_like(written).reshape(rows, -1)
        for port in ports:
            frames = outputs[port.name].reshape(-1, port.row_size)
            table[: len(frames), port.row_offset :][:, : port.row_size] = frames
        assert status == 0
        np.testing.assert_equal(written, table.ravel())


def test_the_runner_and_the_tflite_files_follow_a_shorter_sequence(exported):
    assert edgernn.verify(exported[0], device="host", inputs=sequences(2, CAP - 2)).passed


def test_the_folder_states_a_limit_and_spends_nothing_beyond_it(tmp_path):
    """One sequence of calibration is cut in time, into parts on both sides of the limit."""
    stages = [
        summing(Feed("kept", "x", WIDTH, ALL), CAPPED),
        summing(Feed("y", "kept", WIDTH, CAPPED), CAPPED),
    ]
    graph = replace(graph_of([], [Port("y", WIDTH, CAPPED)]), stages=tuple(stages), length=16)
    x = np.tile(sequences(1, 4), (1, 4, 1))
    folder = export_graph(graph, x, tmp_path / "net")
    manifest = json.loads((folder / "edgernn.json").read_text())
    assert manifest["outputs"][0]["shape"] == [CAP, WIDTH]
    assert manifest["stages"][1]["results"][0]["length"]["most"] == CAP
    header = (folder / "src" / "net.h").read_text()
    assert f"NET_OUTPUT_ROWS {CAP}\n" in header and "NET_INPUT_ROWS 16\n" in header
    assert f"memory[{(CAP + 2) * WIDTH}]" in header  # the buffer, and a step's input and output
    assert edgernn.bench(folder).steps_per_run == 16


@pytest.mark.parametrize(
    ("length", "shortest"),
    [(Length(2, -4), 3), (Length(2, -3), 2), (Length(3, -2, 4), 2), (CAPPED.then(-3), 4)],
)
def test_the_shortest_input_is_the_first_that_gives_a_frame(length, shortest):
    assert length.of(shortest - 1) < 1 <= length.of(shortest)
    result = summing(Feed("y", "mixed", WIDTH, ALL), length)
    feed = summing(Feed("y", "mixed", WIDTH, length), ALL)
    assert graph_of([result], []).shortest_length == shortest
    assert graph_of([feed], []).shortest_length == shortest
