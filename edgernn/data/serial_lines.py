"""Turn what a board prints into the rows of a table."""

import re
from collections import Counter

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NAMED = re.compile(rf"([A-Za-z_][\w.]*)\s*[:=]\s*({NUMBER})")  # as for Arduino's serial plotter
AGREEING_LINES = 3  # of one width, after which that is the table's


class Rows:
    """Takes lines, and gives those of a CSV file. Text and lines of another width are left out."""

    def __init__(self) -> None:
        self.count = self.skipped = self.width = 0
        self.header: list[str] = []
        self._waiting: list[list[str]] = []
        self._titles: dict[int, list[str]] = {}  # the latest line of words, by its width

    def add(self, line: str) -> list[str]:
        """The lines that are now known to belong. An empty one, as between gestures, is kept."""
        if not line.strip():
            return [""] * bool(self.count)
        cells = self._cells(line)
        if (
            2 * sum(bool(re.fullmatch(NUMBER, cell)) for cell in cells) < len(cells)
            or "\ufffd" in line
        ):
            self.skipped += 1
            self._titles[len(cells)] = cells
            return []
        self._waiting.append(cells)
        widths = Counter(map(len, self._waiting))
        return self.rest() if self.width or max(widths.values()) == AGREEING_LINES else []

    def rest(self) -> list[str]:
        """The lines that were held back until the width was known."""
        if self._waiting and not self.width:
            self.width = Counter(map(len, self._waiting)).most_common(1)[0][0]
            self.header = self._titles.get(self.width, [])
        kept = [",".join(cells) for cells in self._waiting if len(cells) == self.width]
        self.count += len(kept)
        self.skipped += len(self._waiting) - len(kept)
        self._waiting = []
        return kept

    def _cells(self, line: str) -> list[str]:
        if (named := NAMED.findall(line)) and not NAMED.sub("", line).strip(" \t,;"):
            self._titles[len(named)] = [name for name, _ in named]
            return [value for _, value in named]
        separator = next((own for own in "\t;," if own in line.strip()), None)
        cells = [cell.strip() for cell in line.strip().rstrip(",;").split(separator)]
        return [cell.replace(",", ".") for cell in cells]  # a comma that is left is a decimal one
