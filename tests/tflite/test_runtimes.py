"""The .tflite computes the reference's bits on every runtime."""

import os
import pickle
import subprocess

import pytest

from edgernn.engines.interpreters import LiteRt, TfliteMicro
from edgernn.tflite.writer import build_tflite
from tests.engines.random_models import CASES, assert_same_steps, case
from tests.importers.checks import require_tflite_micro

# Runs in the other environment, which has an older numpy, so arrays travel as lists.
OLD_RUNTIME_SCRIPT = """
import pickle, sys
import numpy as np
from tflite_runtime.interpreter import Interpreter

results = []
for flatbuffer, rows in pickle.load(sys.stdin.buffer):
    runtime = Interpreter(model_content=flatbuffer)
    runtime.allocate_tensors()
    inputs, outputs = runtime.get_input_details(), runtime.get_output_details()
    tensors, steps = [np.zeros(i["shape"], i["dtype"]) for i in inputs], []
    for row in rows:
        for details, tensor in zip(inputs, [np.array([row], inputs[0]["dtype"]), *tensors[1:]]):
            runtime.set_tensor(details["index"], tensor)
        runtime.invoke()
        tensors = [runtime.get_tensor(details["index"]) for details in outputs]
        steps.append(tensors)
    results.append(steps)
pickle.dump(results, sys.stdout.buffer)
"""


@pytest.mark.parametrize("runtime", ["litert", "litert reference kernels", "tflite micro"])
@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_same_bits_as_the_reference(kind, seed, runtime):
    model, rows = case(kind, seed)
    stage = model.graph.stages[0]
    flatbuffer = build_tflite(model, stage).to_bytes()
    if runtime == "tflite micro":
        require_tflite_micro()
        interpreter = TfliteMicro(flatbuffer, len(stage.state_sizes))
    else:
        interpreter = LiteRt(flatbuffer, reference_kernels="reference" in runtime)
    assert_same_steps(model, rows, interpreter.steps(rows))


def test_same_bits_on_tflite_runtime_2_14():
    python = os.environ.get("EDGERNN_OLD_RUNTIME_PYTHON")
    if not python:
        pytest.skip("EDGERNN_OLD_RUNTIME_PYTHON names no Python with tflite-runtime 2.14")
    cases = [case(kind, seed) for kind, seed in CASES]
    jobs = [
        (build_tflite(model, model.graph.stages[0]).to_bytes(), rows.tolist())
        for model, rows in cases
    ]
    done = subprocess.run(
        [python, "-c", OLD_RUNTIME_SCRIPT], input=pickle.dumps(jobs), capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    for (model, rows), steps in zip(cases, pickle.loads(done.stdout), strict=True):
        assert_same_steps(model, rows, steps)
