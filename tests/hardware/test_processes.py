"""However edgernn ends, the emulator ends too."""

import os
import select
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.hardware.models import after_each_step, export_model

# A shell's background jobs ignore SIGINT, and pass that on, so this asks for it back.
EDGERNN = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    "from edgernn.cli.main import main; main()"
)


def next_from(pipe):
    assert select.select([pipe], [], [], 120)[0]
    return pipe.read(100)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_no_emulator_is_left(tmp_path, ending):
    export = after_each_step(export_model(tmp_path / "net"), "for (;;) {}")
    # The emulator holds this pipe open, so the pipe ends when the emulator does.
    life, scratch, wrapper = (tmp_path / name for name in ("life", "scratch", "qemu-system-arm"))
    os.mkfifo(life)
    scratch.mkdir()
    wrapper.write_text(
        f"#!/bin/sh\nexec 9>{shlex.quote(str(life))}\necho started >&9\n"
        f'exec {shlex.quote(shutil.which(wrapper.name))} "$@"\n'
    )
    wrapper.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(scratch)}
    command = [sys.executable, "-c", EDGERNN, "verify", export, "--timeout", "150"]
    with (
        os.fdopen(os.open(life, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe,
        subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as edgernn,
    ):
        assert next_from(pipe) == b"started\n"
        edgernn.send_signal(ending)
        assert "Traceback" not in edgernn.stderr.read()
        assert next_from(pipe) == b""
    assert edgernn.returncode not in (0, 1)
    assert ending == signal.SIGKILL or not any(scratch.iterdir())
