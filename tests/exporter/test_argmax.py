"""A model that ends in an argmax gives indices, and is measured on its scores."""

import json
from dataclasses import replace
from shutil import copytree

import numpy as np
import pytest

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.graph.structure import Feed, Graph, Length, Port, Result, Stage, whole
from tests.exporter.hand_built import dense, export_graph, leaky_sum, leaky_sums
from tests.firmware_export.program import WARNINGS, run

WIDTH, CLASSES, STEPS = 4, 5, 6
X = np.random.default_rng(0).uniform(-1, 1, (48, STEPS, WIDTH)).astype(np.float32)
# Rows of unlike sizes, which would each get a scale of their own if the output were plain.
WEIGHTS = np.random.default_rng(1).normal(size=(CLASSES, WIDTH)) * [[1], [0.3], [3], [1], [2]]
WEIGHTS[3] = WEIGHTS[0]  # so these two scores are always equal
SCORES = leaky_sums(X) @ WEIGHTS.T
LAST, EVERY = Port("word", CLASSES, None, argmax=True), Port("word", CLASSES, Length(), argmax=True)


def classifier(*ports):
    """Each port gets the same scores."""
    memory = leaky_sum("memory", whole("frame", WIDTH))
    head = dense("head", memory.output, WEIGHTS)
    results = [Result(p.name, head.output, CLASSES, Length(), last=not p.length) for p in ports]
    stage = Stage((Feed("frame", "x", WIDTH, Length()),), (memory, head), tuple(results))
    return Graph((Port("x", WIDTH, Length()),), ports, (stage,), STEPS)


@pytest.fixture(scope="module")
def last(tmp_path_factory):
    return export_graph(classifier(LAST), X, tmp_path_factory.mktemp("last") / "net")


@pytest.fixture(scope="module")
def every(tmp_path_factory):
    return export_graph(classifier(EVERY), X, tmp_path_factory.mktemp("every") / "net", "int8")


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    ports = Port("scores", CLASSES, None), LAST, replace(LAST, name="Best!", softmax=True)
    return export_graph(classifier(*ports), X, tmp_path_factory.mktemp("several") / "net")


@pytest.fixture(params=["last", "every"])
def exported(request):
    """A folder, and the scores that it should compute."""
    scores = SCORES[:, -1] if request.param == "last" else SCORES
    return request.getfixturevalue(request.param), scores


def test_run_gives_the_index_of_the_first_largest_score(exported):
    folder, scores = exported
    expected = scores.argmax(axis=-1)
    assert (expected == 0).any()  # which is a tie with class 3
    np.testing.assert_array_equal(
        edgernn.run(folder, X, engine="float").outputs, expected, strict=True
    )

    indices, raw = edgernn.run(folder, X).outputs, edgernn.run(folder, X, raw=True).outputs
    np.testing.assert_array_equal(indices, raw.argmax(axis=-1), strict=True)
    chosen = np.take_along_axis(scores, indices[..., None], axis=-1)[..., 0]
    assert (scores.max(axis=-1) - chosen).max() < 0.05 * scores.std()


def test_the_distance_is_that_of_the_scores(exported):
    folder, scores = exported
    manifest = open_export(folder).manifest
    (port,) = manifest.outputs
    assert port.argmax and len(set(port.scale)) == len(set(port.offset)) == 1
    errors = edgernn.run(folder, X, raw=True).outputs * port.scale + port.offset - scores
    measured = np.sqrt(np.mean(errors**2)) / scores.std()
    assert 0.9 * measured <= manifest.distance_from_float <= 2 * measured


def test_evaluate_scores_it_as_a_classifier(exported, tmp_path):
    folder, scores = exported
    y = scores.argmax(axis=-1)
    y[:12] = (y[:12] + 1) % CLASSES
    np.savez(tmp_path / "test.npz", x=X, y=y.astype(np.float32))
    evaluation = edgernn.evaluate(folder, tmp_path / "test.npz")
    assert evaluation.float_accuracy == 0.75
    assert evaluation.accuracy == pytest.approx(np.mean(edgernn.run(folder, X).outputs == y))


def test_indices_are_written_as_whole_numbers(exported, several, tmp_path):
    indices = edgernn.run(exported[0], X, out=tmp_path / "y.csv").outputs
    np.testing.assert_equal(np.loadtxt(tmp_path / "y.csv", int, delimiter=","), indices)

    outputs = edgernn.run(several, X, out=tmp_path / "all.csv").outputs
    first = [*outputs["scores"][0], outputs["word"][0], outputs["Best!"][0]]
    assert (tmp_path / "all.csv").read_text().splitlines()[1] == ",".join(map(str, first))


def test_a_program_gets_each_index_from_the_c(several, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "net.h"
        int main(void)
        {
            const net_output_t row[] = {9, 0, 0, 0, 0,  -7, -3, -2, -2, -9,  1, 0, 0, 0, 2};
            return printf("[%d, %d]", net_word_argmax(row), net_best_argmax(row)) < 0;
        }
    """)
    sources = several / "src" / "net.c", tmp_path / "main.c"
    run("gcc", *WARNINGS, f"-I{several / 'src'}", *sources, "-o", tmp_path / "main")
    assert json.loads(run(tmp_path / "main")) == [2, 4]


def test_verify_holds_the_c_to_the_first_of_equal_scores(every, several, tmp_path):
    assert edgernn.verify(every, device="qemu-m0").passed
    assert edgernn.verify(several, device="host").passed
    source = copytree(every, tmp_path / "net") / "src" / "net.c"
    source.write_text(source.read_text().replace("scores[i] > ", "scores[i] >= "))
    assert edgernn.verify(tmp_path / "net", device="host").mismatch.what == "net_argmax"


def test_the_report_has_its_cost_and_its_confusion_matrix(last, tmp_path):
    np.savez(tmp_path / "test.npz", x=X, y=SCORES[:, -1].argmax(axis=-1))
    edgernn.report(last, tmp_path / "test.npz", device="qemu-m4", out=tmp_path / "report.html")
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()
