"""`edgernn record`, with a pty for the board."""

import os
import signal
import subprocess
import sys
import time
import tty

import pytest

from edgernn.data.serial_lines import Rows

LINES = [f"{n},0.5,-1e-2" for n in range(20)]


def recording(folder, text, *options, ending=None):
    """Runs the command, prints the text to it, and ends it by a signal or by hanging up."""
    board, port = os.openpty()
    tty.setraw(port)
    command = [sys.executable, "-m", "edgernn", "record", "--port", os.ttyname(port)]
    with subprocess.Popen(
        [*command, "--label", "punch", "--out", folder, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as process:
        assert "Recording punch" in process.stderr.readline()
        time.sleep(0.2)
        os.write(board, text.encode())
        if ending:
            while "20 rows" not in process.stderr.readline():
                assert process.poll() is None
            process.send_signal(signal.SIGINT) if ending == "Ctrl-C" else os.close(board)
        printed = "".join(process.communicate(timeout=60))
    for end in (port, *[board] * (ending != "cable")):
        os.close(end)
    return process.returncode, printed


def test_what_came_is_kept_and_no_file_is_overwritten(tmp_path):
    body = "".join(f"{line}\r\n" for line in LINES)
    for ending, start in (("Ctrl-C", "Booting\nn,x,y\n"), ("cable", "")):
        status, printed = recording(tmp_path, f"{start}{body}20,0.5,-1", ending=ending)
        assert status == 0 and "20 rows of 3 columns" in printed
    files = sorted((tmp_path / "punch").iterdir())
    assert [file.name for file in files] == ["punch_001.csv", "punch_002.csv"]
    assert [file.read_text().split() for file in files] == [["n,x,y", *LINES]] * 2


def test_a_board_that_prints_no_numbers_leaves_no_file(tmp_path):
    status, printed = recording(tmp_path, "hello\n", "--seconds", "0.6")
    assert status and "Check --baud" in printed and not list(tmp_path.rglob("*.csv"))


def test_a_label_cannot_lead_out_of_the_folder(cli, tmp_path):
    done = cli("record", "--port", "loop://", "--label", "../up", "--out", tmp_path, status=2)
    assert "names a folder" in done.stderr


@pytest.mark.parametrize(
    "line", ["{},2.5", "{}\t2.5", "{} 2.5", "{};2,5", "{}, 2.5,", "a:{} b:2.5", "a={}, b=2.5"]
)
def test_each_way_of_printing_gives_the_same_rows(line):
    rows = Rows()
    lines = ["5", *map(line.format, range(4)), "1,2,3", "overflow!", "\ufffd,2"]
    assert [own for text in lines for own in rows.add(text)] == [f"{n},2.5" for n in range(4)]
    assert (rows.count, rows.skipped, rows.header) == (4, 4, ["a", "b"] * ("a" in line))
