"""The `edgernn_device` fixture. docs/testing.md shows it in use.

pytest loads this for every project in the environment, so it imports nothing heavy until a
test asks for the fixture.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pytest

import edgernn

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from edgernn.commands.bench import Benchmark
    from edgernn.commands.verify import Verdict
    from edgernn.data.arrays import ArrayData
    from edgernn.formats.files import AnyPath
    from edgernn.tasks.task import Evaluation


@dataclass(frozen=True)
class DeviceUnderTest:
    """Each method is edgernn's function of the same name, on the device that pytest was given."""

    _options: dict[str, Any]

    def verify(
        self, export: "AnyPath", inputs: "ArrayData | None" = None, **options: Any
    ) -> "Verdict":
        """Fails the test at the first value that differs from the reference's."""
        verdict: Verdict = self._call(edgernn.verify, export, inputs=inputs, **options)
        if verdict.mismatch:
            pytest.fail(verdict.mismatch.description, pytrace=False)
        return verdict

    def run(self, export: "AnyPath", inputs: "ArrayData", **options: Any) -> Any:
        """The outputs: an array, or arrays by name if there are several."""
        return self._call(edgernn.run, export, inputs, **options).outputs

    def spot(self, export: "AnyPath", audio: "AnyPath | ArrayLike", **options: Any) -> Any:
        """The detections in a file or an array, each with its label, score and time or rows."""
        return self._call(edgernn.spot, export, audio, **options).detections

    def bench(self, export: "AnyPath", **options: Any) -> "Benchmark":
        """Fails the test if the model is beyond a `max_` limit, or cannot keep up with `clock`."""
        return self._call(edgernn.bench, export, **options)

    def evaluate(self, export: "AnyPath", data: "AnyPath", **options: Any) -> "Evaluation":
        """Fails the test under `min_accuracy`. It runs on the reference, as the command does."""
        return _failing_the_test(edgernn.evaluate, export, data, **options)

    def _call(self, command: Any, export: "AnyPath", *arguments: Any, **options: Any) -> Any:
        from edgernn.formats.export_folder import open_export
        from edgernn.hardware.boards import default_board

        options |= self._options
        if "device" not in options:  # or run() and spot() would use the reference
            opened = _failing_the_test(open_export, export)
            options["device"] = default_board(opened, options.get("port"))
        return _failing_the_test(command, export, *arguments, **options)


def _failing_the_test(command: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return command(*arguments, **options)
    except edgernn.EdgernnError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("edgernn", "tests on an emulator or a board").addoption
    add("--edgernn-device", metavar="NAME", help="A name from `edgernn devices`, or a folder.")
    add("--edgernn-port", metavar="PORT", help="A flashed board's serial port, or a pyserial URL.")
    add("--edgernn-baud", metavar="RATE", type=int, help="The port's baud rate.")
    add("--edgernn-timeout", metavar="SECONDS", type=float, help="How long a reply may take.")


@pytest.fixture
def edgernn_device(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[DeviceUnderTest]:
    """The device that the --edgernn options name, with a method for each command.

    A test that parametrizes this fixture with `indirect=True` runs on those devices instead.
    """
    names = ("device", "port", "baud", "timeout")
    options = {name: request.config.getoption(f"edgernn_{name}") for name in names}
    if hasattr(request, "param"):
        options |= {"device": request.param, "port": None, "baud": None}
    with ExitStack() as turn:
        if port := options["port"]:
            from filelock import FileLock

            # xdist's workers share this folder, and take turns at the one board.
            shared = tmp_path_factory.getbasetemp().parent
            key = hashlib.sha256(os.fsencode(port)).hexdigest()[:16]
            turn.enter_context(FileLock(shared / f"edgernn-{key}.lock"))
        yield DeviceUnderTest({name: value for name, value in options.items() if value is not None})
