"""Run a program that must not outlive this one."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

# Its input is a pipe from this process, which ends however this process does, even by SIGKILL.
# It then kills its own process group, which holds only itself and the program.
WATCHDOG = ("/bin/sh", "-c", "read line; kill -KILL 0")
TIME_TO_STOP = 10  # seconds


@contextmanager
def running(
    command: Sequence[str], terminal: int, log: IO[str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """The program has the terminal as its standard input and output. `options` are Popen's."""
    with subprocess.Popen(WATCHDOG, stdin=subprocess.PIPE, process_group=0) as watchdog:
        streams: dict[str, Any] = {"stdin": terminal, "stdout": terminal, "stderr": log}
        program = subprocess.Popen(command, process_group=watchdog.pid, **streams | options)
        try:
            yield program
        finally:
            program.terminate()  # lets QEMU finish writing a trace
            try:
                program.wait(TIME_TO_STOP)
            except subprocess.TimeoutExpired:
                program.kill()
                program.wait()
