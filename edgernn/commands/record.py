"""edgernn record"""

import re
import time
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, count
from pathlib import Path

import serial

from edgernn.commands.record_audio import RecordedClips, record_audio
from edgernn.data.board_output.cells import separator_of, split_log_prefix
from edgernn.data.board_output.earlier_names import earlier_names
from edgernn.data.board_output.headers import COLUMN_NAME
from edgernn.data.board_output.layout import SETTLED
from edgernn.data.board_output.lines import DAMAGE, LineCutter
from edgernn.data.board_output.number_marks import without_thousands
from edgernn.data.board_output.recording import Recording
from edgernn.data.board_output.rows import Rows
from edgernn.data.board_output.transcript import Line
from edgernn.data.board_output.turns import Turns
from edgernn.errors import InputError, ToolError
from edgernn.formats.files import AnyPath, add_file, check_writable
from edgernn.formats.options import names_in
from edgernn.formats.record import Record
from edgernn.hardware.connect import BAUD
from edgernn.hardware.ports import open_port
from edgernn.messages import listed, note, warn

STANDARD_INPUT = "-"
JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
MID_LINE = 0.02  # seconds; a line that is under way this soon after opening has lost its start
QUIET = 2.0  # seconds with no line, which is longer than a step of a countdown
SHOWN_EVERY = 1.0  # seconds
SHOWN_CHARACTERS = 100  # of a line
SHOWN_LINES = 3  # in one message


class Recorded(Record):
    out: str
    label: str
    rows: int
    columns: int
    seconds: float
    rate: float | None  # rows a second
    skipped_lines: int


def record(
    *,
    port: str,
    label: str,
    out: AnyPath = "recordings",
    baud: int | None = None,
    seconds: float | None = None,
    rows: int | None = None,
    columns: str | Sequence[str] | None = None,
    speaker: str | None = None,
) -> Recorded | RecordedClips:
    """Save the lines that a board prints as a new CSV file in the folder `out`/`label`.

    It ends after `seconds` or `rows`, at Ctrl-C, or when the board goes, and keeps all that came.
    `columns` names the values, for a board that does not.
    With "-" as the port it takes audio from standard input, and saves a clip for each utterance.
    """
    # Many scripts need marks on their letters, or joiners between them, which \w does not match.
    letters = "".join(c for c in label if c not in JOINERS and unicodedata.category(c)[0] != "M")
    if not re.fullmatch(r"\w[\w .,!'+-]{0,63}(?<![ .])", letters):
        raise InputError(
            f"--label names a folder, so {label!r} will not do. Use letters and digits."
        )
    if any(limit is not None and not limit > 0 for limit in (seconds, rows)):
        raise InputError("--seconds and --rows must be above 0.")
    folder, names = Path(out, label), names_in(columns)
    if port == STANDARD_INPUT:
        if rows is not None:
            raise InputError("--rows is for a board's lines. To limit audio, give --seconds.")
        if baud is not None:
            raise InputError("--baud is for a board's port, and not for piped audio.")
        if names:
            raise InputError("--columns is for a board's lines, and not for audio.")
        return record_audio(folder, "speaker" if speaker is None else speaker, seconds)
    if speaker is not None:
        raise InputError("--speaker is for audio, which comes from standard input with --port -.")
    if not all(map(COLUMN_NAME.fullmatch, names)):
        raise InputError("--columns needs names that begin with a letter, as ax,ay,az.")
    check_writable(folder / f"{label}_001.csv")

    recording, cutter = Recording(folder, rows, names), LineCutter()
    with closing(open_port(port, BAUD if baud is None else baud)) as connection:
        try:
            note(f"Recording {label} from {port}. Ctrl-C ends it.")
            _listen(connection, cutter, recording, seconds)
        except KeyboardInterrupt:
            pass
        except SystemExit:  # as at SIGTERM
            recording.save_all()
            raise
    recording.save_all()
    table, path = recording.rows, recording.file.path
    if table is None or path is None:
        raise _no_rows(port, recording.transcript.lines, cutter.unfinished)
    _complete_names(recording, path, port)
    _report_header(recording, table)
    _report_turns(table.layout.turns)
    _report_losses(recording, table, path)
    return Recorded(
        out=str(path),
        label=label,
        rows=table.count,
        columns=len(table.layout.columns),
        seconds=round(table.last_time - table.first_time, 3),
        rate=_rate(table),
        skipped_lines=len(table.left_out),
    )


def _listen(
    connection: serial.Serial, cutter: LineCutter, recording: Recording, seconds: float | None
) -> None:
    started = shown = heard = time.monotonic()
    is_cut: bool | None = None  # whether the line under way had begun before the port opened
    while seconds is None or time.monotonic() - started < seconds:
        try:
            data = connection.read(max(connection.in_waiting, 1))
        except OSError:
            warn("The board has gone. What came so far is kept.")
            return
        now = time.monotonic()
        if is_cut is None and data:
            is_cut = now - started < MID_LINE and data[:1] in b"0123456789+-.,; \t"
        for text in cutter.feed(data):
            recording.transcript.add(text, now, is_whole=not is_cut)
            is_cut, heard = False, now
        recording.save_new_lines()
        if recording.has_enough(is_quiet=now - heard > QUIET):
            return
        if now - shown > SHOWN_EVERY:
            shown = now
            note(_status(recording))


def _status(recording: Recording) -> str:
    if recording.rows and recording.count:
        rate = _rate(recording.rows)
        return f"{recording.count:,} rows" + (f", {rate:.1f} a second" if rate else "")
    lines = recording.transcript.lines
    return f"0 rows. The last line was {_quoted(lines[-1].text)}." if lines else "0 rows"


def _rate(table: Rows) -> float | None:
    seconds = table.last_time - table.first_time
    return round((table.count - 1) / seconds, 2) if seconds > 0.1 else None


def _quoted(text: str) -> str:
    """Escaped, so that a board's bytes cannot drive the terminal."""
    return repr(text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}...")


def _no_rows(port: str, lines: list[Line], unfinished: str) -> ToolError:
    texts = [line.text for line in lines if line.text]
    if not texts and not unfinished:
        return ToolError(f"Nothing came from {port}. Check --baud, and that the board is printing.")
    last = texts[-1] if texts else unfinished
    if DAMAGE in last:
        cure = "Check --baud."
    elif not texts:
        cure = "It has no line end. Have the board print one after each reading."
    else:
        cure = (
            "Have the board print a line such as 0.1,0.2 or ax:0.1 ay:0.2 for each reading. Check "
            "--baud only if the line looks garbled."
        )
    return ToolError(
        f"No rows of numbers came from {port}. Its last line was {_quoted(last)}. {cure}"
    )


def _complete_names(recording: Recording, path: Path, port: str) -> None:
    assert recording.rows
    width = len(recording.rows.layout.columns)
    if recording.names and len(recording.names) != width:
        warn(f"The rows have {width} values, so the names of --columns were not used.")
    elif recording.titles:
        return
    elif found := earlier_names(path, port):
        source, recording.names = found
        recording.save_all()
        note(
            f"The board printed no header. Its values are like those of {source}, so they have "
            f"the same names: {listed(recording.names)}. If that is wrong, edit the first line."
        )
    else:
        note("The board printed no header, so the columns have no names. --columns gives them.")


def _report_header(recording: Recording, table: Rows) -> None:
    """Says which line named the columns, where another could have."""
    form, names = table.layout.form, {column.name for column in table.layout.columns}
    if not form or recording.titles is recording.names:
        return
    rivals = {
        header: _quoted(line)
        for header, line in recording.transcript.headers.candidates.items()
        if len(header) == form.width and (separator_of(line).strip() or not form.separator.strip())
    }
    taken = [line for header, line in rivals.items() if names.issuperset(header)]
    others = [line for line in rivals.values() if line not in taken][:SHOWN_LINES]
    if others:
        warn(
            f"{listed(taken) if taken else 'No line'} was taken as the header. Taken as a message: "
            f"{listed(others)}. If that is wrong, edit the file, or give --columns next time."
        )


def _report_turns(turns: Turns) -> None:
    cure = "Have the board give each quantity its own name, as in ax:0.1 gx:50."
    if turns.cycles:
        warn(
            "Lines with the same names, or none, alternate between unlike ranges, so each turn "
            f"has its own columns. The first line that came counts as the first turn. {cure}"
        )
    if turns.doubtful:
        warn(
            f"Some values go round every {len(turns.doubtful)} lines, as in "
            f"{listed([_quoted(text) for text in turns.doubtful[:SHOWN_LINES]])}. If these are "
            f"different quantities, they share a column. {cure}"
        )


def _report_losses(recording: Recording, table: Rows, path: Path) -> None:
    titles = recording.titles or [str(place + 1) for place in range(len(table.layout.columns))]
    if gaps := [
        f"{title} in {table.gaps[column]:,}"
        for title, column in zip(titles, table.layout.columns, strict=True)
        if table.gaps[column]
    ]:
        warn(f"Of {table.count:,} rows, some lack a value and have nan there: {listed(gaps)}.")
    before, among = table.left_out[: table.lines_before], table.left_out[table.lines_before :]
    if among:
        warn(f"Lines left out among the rows: {len(among):,}, such as {_quoted(among[0].text)}.")
    if numbers := [line for line in before if re.search(r"\d", line.text)]:
        note(
            f"Lines left out before the rows: {len(before):,}, such as {_quoted(numbers[-1].text)}."
        )
    shapes = Counter(line.shape for line in table.left_out if line.has_numbers)
    messages = (split_log_prefix(line.text)[1] for line in table.left_out)
    unclear = sum(without_thousands(message) is None for message in messages)
    if max(unclear, *shapes.values(), 0) >= SETTLED:
        text = "".join(f"{line.text}\n" for line in recording.transcript.lines)
        names = chain([f"{path.stem}.log"], (f"{path.stem}_{n}.log" for n in count(2)))
        log = add_file(path.parent, names, text.encode())
        warn(f"The board also printed readings of another kind. {log} has every line.")
