"""`edgernn record`, with a pty for the board."""

import os
import re
import resource
import signal
import subprocess
import sys
import time
import tty
from importlib import import_module
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import edgernn
from edgernn import InputError
from edgernn.formats.notes import read_notes
from edgernn.hardware.ports import open_port

record_module = import_module("edgernn.commands.record")
LINES = [f"{n},0.5,-1e-2" for n in range(20)]


def recording(folder, text, *options, ending=None, largest_file=None):
    """Runs the command, prints the text to it, and ends it by a signal or by hanging up."""

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
        if largest_file:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    board, port = os.openpty()
    tty.setraw(port)
    command = [sys.executable, "-m", "edgernn", "record", "--port", os.ttyname(port)]
    with subprocess.Popen(
        [*command, "--label", "punch", "--out", folder, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=prepare,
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


def test_a_board_at_another_speed_leaves_no_file(tmp_path):
    status, printed = recording(tmp_path, "x\ufffd\ufffd\n", "--seconds", "0.6")
    assert status and "Check --baud" in printed and not list(tmp_path.rglob("*.csv"))


def test_a_label_cannot_lead_out_of_the_folder(cli, tmp_path):
    done = cli("record", "--port", "loop://", "--label", "../up", "--out", tmp_path, status=2)
    assert "names a folder" in done.stderr


def test_a_line_that_is_not_understood_is_shown(tmp_path):
    status, printed = recording(tmp_path, "0x1F,0x20\n" * 9, "--seconds", "0.6")
    assert status == 3 and "'0x1F,0x20'" in printed
    assert not list(tmp_path.rglob("*.csv"))


def test_a_full_disk_leaves_only_whole_rows(tmp_path):
    text = "t,pressure\n" + "21.5,1013.25\n" * 200
    status, printed = recording(tmp_path, text, "--rows", "200", largest_file=1009)
    assert status == 2 and "Cannot write more" in printed
    assert (tmp_path / "punch/punch_001.csv").read_text() == text[: 11 + 13 * 76]


@pytest.fixture
def board(monkeypatch):
    """Plugs in a board, which prints its text once the port is open. Gives the port's name."""
    ends, texts = {}, {}

    def plug_in(text, name=None):
        if name is None:
            end, port = os.openpty()
            tty.setraw(port)
            name = os.ttyname(port)
            ends[name] = (end, port)
        texts[name] = text
        return name

    def opened(name, baud):
        connection = open_port(name, baud)
        os.write(ends[name][0], f"\n{texts[name]}".encode())
        return connection

    monkeypatch.setattr(record_module, "open_port", opened)
    yield plug_in
    for end in chain(*ends.values()):
        os.close(end)


def waves(form, count=60, pace=0.3):
    return "".join(form.format(*np.sin(n * pace + np.arange(3)).round(2)) for n in range(count))


def recorded(port, folder, label="punch", rows=60, **options):
    report = edgernn.record(port=port, label=label, out=folder, rows=rows, seconds=20, **options)
    return Path(report.out).read_text().splitlines()


def test_few_rows_are_not_taken_from_what_a_board_prints_as_it_starts(board, tmp_path, monkeypatch):
    monkeypatch.setattr("serial.Serial.in_waiting", 1)  # byte by byte
    port = board("3\n2\n1\n0 104\n0 105\n" + waves("{},{},{}\n"))
    assert recorded(port, tmp_path, rows=2) == waves("{},{},{}\n", 2).split()


def test_only_the_same_boards_header_is_taken(board, tmp_path):
    rows = waves("{},{},{}\n")
    port = board(f"ax,ay,az\n{rows}")
    recorded(port, tmp_path)
    assert recorded(board(rows, port), tmp_path, "flex")[0] == "ax,ay,az"
    assert recorded(board("21.5,40,1013\n" * 60, port), tmp_path)[0] == "21.5,40,1013"
    time.sleep(0.05)  # longer than a tick of the clock that dates files
    assert recorded(board(rows), tmp_path, "wave") == rows.split()
    assert recorded(board(rows), tmp_path, "wave", columns="gx,gy,gz")[0] == "gx,gy,gz"


def test_readings_of_a_second_kind_are_kept_in_a_log(board, tmp_path, capsys):
    recorded(board(waves("{0},{1},{2}\n{0},7\n")), tmp_path)
    assert "such as '0.0,7'" in capsys.readouterr().err
    assert (tmp_path / "punch/punch_001.log").read_text().count(",7\n") >= 59


def test_train_reads_what_was_recorded_and_names_a_gap(board, tmp_path, capsys):
    for label, pace in (("slow", 0.3), ("fast", 1.2)):
        text = waves(">ax:{}\n>ay:{}\n>az:{}\n", 20, pace) + ">battery:3.7\n"
        for _ in range(2):
            recorded(board(text * 5), tmp_path / "data", label, rows=90)
    model = tmp_path / "model.keras"
    edgernn.train(tmp_path / "data", window=8, units=4, filters=0, epochs=1, out=model)
    assert read_notes(model)[0].table.columns == ["ax", "ay", "az"]
    assert re.search("battery +left out +mostly empty", capsys.readouterr().err)

    rows = waves("{},{},{}\n", 30)
    text = "ax,ay,az\n" + rows + "nan,nan,nan\n" * 20 + rows
    recorded(board(text), tmp_path / "data", "fast", rows=80)
    assert "ax in 20" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"fast_003\.csv, row 32"):
        edgernn.train(tmp_path / "data", window=8, out=model)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "weight\nTare\n" + waves("{}\n"),
            "'weight' was taken as the header. Taken as a message: 'Tare'",
        ),
        ("Tare\n" + waves("{}\n"), "No line was taken as the header. Taken as a message: 'Tare'"),
        (waves("x:{0} y:{1}\nx:50 y:60\n"), "each turn has its own columns"),
        (waves("{0},{1},20\n{0},{1},90\n"), "go round every 2 lines"),
        (waves("{0} 2\n{0} (3.0)\n"), "punch_001.log has every line"),
    ],
    ids=["rival", "no header", "turns", "doubt", "unclear"],
)
def test_what_cannot_be_told_for_sure_is_said(board, tmp_path, capsys, text, said):
    recorded(board(text), tmp_path)
    assert said in capsys.readouterr().err


def test_a_far_wider_motion_is_another_sensors(board, tmp_path):
    recorded(board("ax,ay,az\n" + waves("{},{},{}\n")), tmp_path)
    assert recorded(board(waves("{}e2,{}e2,{}e2\n")), tmp_path)[0] != "ax,ay,az"
