"""The sketches, built on a mock of Arduino's core and run on this computer."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import edgernn
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import open_export
from edgernn.formats.notes import Notes, add_notes, read_notes
from edgernn.signal.detector import RunningDetector
from edgernn.signal.front_end import RunningFrontEnd
from tests.hardware.cable import cable_to_image
from tests.hardware.models import FEATURES, STEPS, export_model

MOCK = Path(__file__).parent / "arduino"
STRICT = ("-Os", "-Wall", "-Wextra", "-Werror")


def with_compilers(export, sketch, folder):
    """Compiles what Arduino would: the sketch, the C beside it, and all of src/."""
    core = MOCK / "cores" / "mock"
    flags = [
        *STRICT,
        f"-I{core}",
        f"-I{export / 'src'}",
        *(f"-I{own}" for own in MOCK.glob("libraries/*")),
    ]
    sources = [*(export / "src").rglob("*.c"), *sketch.parent.glob("*.c")]
    subprocess.run(["cc", *flags, "-c", *sources], cwd=folder, check=True)
    sources = [*folder.glob("*.o"), "-include", "Arduino.h", core / "main.cpp", "-xc++", sketch]
    subprocess.run(["c++", "-std=gnu++11", *flags, *sources, "-o", folder / "program"], check=True)


def with_arduino_builder(export, sketch, folder):
    """Arduino's own tool also reads library.properties, finds the library and adds prototypes."""
    if not shutil.which("arduino-builder"):
        pytest.skip("arduino-builder is not installed")
    hardware = folder.with_name("hardware")
    shutil.copytree(MOCK, hardware / "edgernn" / "mock")
    command = ["arduino-builder", "-fqbn", "edgernn:mock:computer", "-build-path", folder]
    command += [
        "-hardware",
        hardware,
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        hardware,
    ]
    done = subprocess.run(
        [*command, "-libraries", export.parent, sketch], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")  # it warns of bad properties


@pytest.fixture(params=[with_compilers, with_arduino_builder])
def build(request, tmp_path):
    """Exports a model as a library, builds one of its examples, and gives both."""

    def build_example(name, **kind):
        export, folder = export_model(tmp_path / "my libraries" / "net", **kind), tmp_path / "build"
        folder.mkdir()
        request.param(export, export / "examples" / name / f"{name}.ino", folder)
        return export, folder / "program"

    return build_example


@pytest.mark.parametrize("both_ways", [False, True])
def test_basic_prints_the_first_output(build, both_ways):
    export, program = build("Basic", both_ways=both_ways)
    zeros = np.zeros((1, STEPS if both_ways else 1, FEATURES))
    expected = edgernn.run(export, zeros)["outputs"][0, 0]
    assert float(subprocess.check_output([program])) == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_model_trained_on_windows_is_reset_before_each(tmp_path):
    model = export_model(tmp_path / "net").with_suffix(".keras")
    columns = ["ax", "flow rate (l/s)", "*/ count", "ay", "az"]
    recipe = {"layout": "folders", "columns": columns, "window": STEPS}
    add_notes(model, Notes(table=recipe), read_notes(model)[1])
    export = Path(edgernn.export(model, out=tmp_path / "net")["out"])
    header, readme = ((export / name).read_text() for name in ("src/net.h", "README.md"))
    assert f"#define NET_WINDOW_STEPS {STEPS}" in header and '"ax"' in header and '"ax"' in readme
    assert "for (;;) {\n    net_reset(&state);" in readme

    sketch = export / "examples" / "Basic" / "Basic.ino"
    twice = "static int n; if (n++) delay(100);"  # the mock's delay ends the program
    sketch.write_text(sketch.read_text().replace("delay(100);", twice))
    with_compilers(export, sketch, tmp_path)
    expected = edgernn.run(export, np.zeros((1, STEPS, FEATURES)))["outputs"][0, 0]
    printed = subprocess.check_output([tmp_path / "program"]).split()
    assert list(map(float, printed)) == pytest.approx([expected] * 2, abs=1e-6)


def test_verify_answers_edgernn_verify(build):
    export, program = build("Verify")
    with cable_to_image(program, "host") as port:
        assert edgernn.verify(export, port=port, timeout=120)["passed"]


def test_microphone_prints_each_keyword(build):
    labels = ["yes", "no"]
    export, program = build("Microphone", labels=labels)
    audio = np.random.default_rng(0).normal(0, 3000, 48_000).astype("<i2")
    printed = subprocess.check_output([program], input=audio.tobytes()).decode()
    heard = re.findall(r"(\w+), at ([\d.]+) s, score ([\d.]+)\n", printed)
    model = open_export(export).model
    steps = RunningFrontEnd(model.spotter.framing).completed_steps(audio)
    expected = RunningDetector(model, Reference(model.graph.stages[0])).detect(steps)
    assert len(expected) > 2
    assert [(label, round(float(t) * 1000), round(float(s) * 32768)) for label, t, s in heard] == [
        (labels[found.label], found.milliseconds, found.score) for found in expected
    ]


@pytest.fixture(scope="module")
def keyword_export(tmp_path_factory):
    return export_model(tmp_path_factory.mktemp("kws") / "net", labels=["yes", "no"], units=1)


# In place of the model: prints the samples that it is fed.
ECHO = """#include <net.h>
#include <stdio.h>
#define net_spotter_reset(spotter) (void)(spotter)
#define net_spotter_feed(s, samples, count, handler, context) \\
    ((void)handler, fwrite(samples, 2, count, stdout))
const char *const net_labels[NET_LABEL_COUNT] = {};
"""


@pytest.mark.parametrize(
    "board",
    [
        *("ARDUINO_ARCH_NRF52840", "ARDUINO_ARCH_NRF52", "ARDUINO_ARCH_RP2040"),
        *("ARDUINO_NICLA_VISION", "ARDUINO_GIGA", "TARGET_PORTENTA_H7"),
    ],
)
def test_microphone_amplifies_by_24_db_on_every_board_and_clips(board, keyword_export, tmp_path):
    (tmp_path / "net_edgernn.h").write_text(ECHO)
    core, program = MOCK / "cores" / "mock", tmp_path / "program"
    includes = (tmp_path, keyword_export / "src", core, MOCK / "libraries" / "PDM")
    flags = [*STRICT, f"-D{board}", *(f"-I{folder}" for folder in includes)]
    sources = [core / "main.cpp", "-xc++", keyword_export / "examples/Microphone/Microphone.ino"]
    subprocess.run(["c++", *flags, *sources, "-o", program], check=True)
    fed = subprocess.check_output([program], input=np.int16([100, 5000, -5000]).tobytes())
    quiet, *loud = np.frombuffer(fed, np.int16)
    assert 20 * np.log10(quiet / 100) == pytest.approx(24, abs=1)
    assert loud == [32767, -32768]


def test_library_properties_has_every_field_that_arduino_requires(keyword_export):
    lines = (keyword_export / "library.properties").read_text().splitlines()
    fields = dict(line.split("=", 1) for line in lines)
    assert all(fields.values())
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph"} <= set(fields)
    assert re.fullmatch(r"https://\S+", fields["url"])
