"""The CSV file of a recording, which holds only whole rows at every moment."""

import csv
import io
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from edgernn.data.board_output.layout import SETTLED, choose_layout, row_count
from edgernn.data.board_output.rows import Rows
from edgernn.data.board_output.transcript import Transcript
from edgernn.formats.files import GrowingFile

# The layout is chosen again each time the transcript has grown by this factor. That stops at
# FIRM_LINES if most lines fit it, since the port is not read meanwhile.
GROWTH, FIRM_LINES = 1.25, 2000


class Recording:
    """Later lines may show that the table is another, and the file is then written again."""

    def __init__(self, folder: Path, most_rows: int | None, names: Sequence[str]) -> None:
        """`names` take the place of the board's, if there are as many as it has columns."""
        self.transcript, self.names = Transcript(), list(names)
        self.rows: Rows | None = None
        self.file = GrowingFile(folder, (f"{folder.name}_{number:03}.csv" for number in count(1)))
        self._most_rows, self._judged = most_rows, 0
        self._header = b""  # which is written with the first row

    @property
    def count(self) -> int:
        return self.rows.count if self.rows else 0

    @property
    def titles(self) -> Sequence[str]:
        assert self.rows
        layout = self.rows.layout
        return self.names if len(self.names) == len(layout.columns) else layout.titles

    def save_new_lines(self) -> None:
        lines = self.transcript.lines
        is_firm = self.rows and len(lines) > max(FIRM_LINES, 2 * len(self.rows.left_out))
        if len(lines) > GROWTH * self._judged and not is_firm:
            self._judged = len(lines)
            if choose_layout(self.transcript) != (self.rows.layout if self.rows else None):
                self.save_all(is_last=False)
        if self.rows and (ready := self.rows.catch_up(lines)):
            self.file.append(self._encoded(ready))

    def save_all(self, is_last: bool = True) -> None:
        layout = choose_layout(self.transcript)
        self.rows = Rows(layout, self._most_rows) if layout else None
        if not self.rows:
            self.file.rewrite(b"")
            return
        header = io.StringIO()
        if self.titles:
            csv.writer(header, lineterminator="\n").writerow(self.titles)
        self._header = header.getvalue().encode()
        ready = self.rows.catch_up(self.transcript.lines, is_last)
        self.file.rewrite(self._encoded(ready) if ready else b"")

    def has_enough(self, is_quiet: bool) -> bool:
        """A few lines may be the board's start, so they suffice only if no more come."""
        if not self.rows or not self._most_rows:
            return False
        has_one_more = is_quiet and self.rows.is_waiting_for_rare_names
        if (self.count + 1 if has_one_more else self.count) < self._most_rows:
            return False
        layout = self.rows.layout
        is_under_header = layout.form and layout.titles
        if not (is_under_header or is_quiet or row_count(layout, self.transcript.lines) >= SETTLED):
            return False
        self.save_all(is_last=has_one_more)
        return self.count >= self._most_rows

    def _encoded(self, rows: list[str]) -> bytes:
        header, self._header = self._header, b""
        return header + "".join(f"{row}\n" for row in rows).encode()
