"""What firmware on TFLite Micro needs: an arena that is large enough, and state carried rightly."""

from pathlib import Path

import numpy as np
import pytest

from edgernn.engines.interpreters import TfliteMicro
from edgernn.formats.export_folder import open_export
from edgernn.tflite.writer import build_tflite
from tests.engines.random_models import CASES, assert_same_steps, case, expected_steps, hard_rows
from tests.firmware_export.program import run
from tests.hardware.models import export_model
from tests.importers.checks import require_tflite_micro

HERE = Path(__file__).parent


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_the_stated_arena_is_enough(kind, seed):
    require_tflite_micro()
    model, rows = case(kind, seed)
    stage = model.graph.stages[0]
    file = build_tflite(model, stage)
    interpreter = TfliteMicro(file.to_bytes(), len(stage.state_sizes), file.arena_bytes)
    assert_same_steps(model, rows[:3], interpreter.steps(rows[:3]))


def test_the_cpp_example_carries_state_though_tensors_overlap(tmp_path):
    export = export_model(tmp_path / "net", units=9)
    run("cc", "-c", export / "src" / "net.c", export / "extras" / "net_tflite.c", cwd=tmp_path)
    includes = [
        f"-I{path}" for path in (export / "src", export / "extras", HERE / "micro_stand_in")
    ]
    sources = [HERE / "micro_example.cc", "net.o", "net_tflite.o"]
    run("c++", "-Wall", "-Wextra", "-Werror", "-DUNITS=9", *includes, *sources, cwd=tmp_path)
    model = open_export(export).model
    rows = hard_rows(model, 0)
    outputs = np.frombuffer(run(tmp_path / "a.out", input=rows.astype("i2").tobytes()), "i2")
    np.testing.assert_equal(outputs, np.ravel([step[0] for step in expected_steps(model, rows)]))
