"""Read all the tables of a data set, and tell the user how they were read."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from edgernn.data.folders import NOTES, all_files, name_the_rest, visible_files
from edgernn.data.foreign_files import refuse_any_foreign
from edgernn.data.tables.columns import unused_because
from edgernn.data.tables.table import SUFFIXES, Table, plain, read_table
from edgernn.data.tables.times import in_time_order
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe
from edgernn.messages import listed, note, progress


def table_files(path: Path, decimal: str | None = None) -> list[Path]:
    """Not files directly beside folders of tables, nor text beside CSV that has other columns."""
    if not path.is_dir():
        return [path]
    files = [file for file in visible_files(path, SUFFIXES) if file.stem.casefold() not in NOTES]
    files = files or visible_files(path, {".json"})
    files = [file for file in files if file.parent != path] or files
    if not files:
        refuse_any_foreign(all_files(path), "tables")
        raise InputError(
            f"{path} holds no audio and no tables. It needs a folder of recordings for each label, "
            "such as yes/alice_1.wav or walking/bob.csv."
        )
    sure = [file for file in files if file.suffix.lower() == ".csv"]
    if len(sure) in (0, len(files)):
        return files
    names = set(map(plain, read_table(sure[0], decimal).names))
    return [file for file in files if file in sure or _has_columns(file, names)]


def _has_columns(file: Path, names: set[str]) -> bool:
    try:
        table = read_table(file, ".")
    except InputError:
        return False
    return set(map(plain, table.names)) == names and any(map(table.holds_numbers, table.names))


class Account:
    """Reads tables, and notes what it did with each."""

    def __init__(self, path: Path, recipe: Recipe, is_new: bool = False) -> None:
        """`is_new` says that these are the files that the user's options were given for."""
        self._path, self._recipe, self._is_new = path, recipe, is_new
        self.files = table_files(path, recipe.decimal)
        self._rows, self._orders, self._left_out = 0, Counter[str](), Counter[str]()
        self._reasons: dict[str, str] = {}  # by column, for each that has been met

    def tables(self) -> Iterator[Table]:
        """Each in time order, unless its rows are whole sequences."""
        recipe, width = self._recipe, None
        for file in progress(self.files, "Reading tables"):
            table = read_table(file, recipe.decimal)
            if not table.dialect.header:
                width = width or len(table.names)
            if not table.dialect.header and len(table.names) != width:
                raise InputError(
                    f"{file} has {len(table.names)} columns, where the files before it have "
                    f"{width}, and no header to say which they are. Give the files headers."
                )
            if recipe.layout != "lines":
                known = {plain(name) for name in recipe.named_columns}
                data = [name for name in table.names if plain(name) in known]
                table = in_time_order(table, recipe.order, data, dates_decide=not self._is_new)
                self._orders[table.order] += 1
                new = [name for name in table.names if name not in self._reasons]
                self._reasons |= {name: unused_because(table, name) for name in new}
            self._rows += len(table.cells)
            self._left_out.update(
                {
                    "lines above the data": table.dialect.skipped_lines
                    - bool(table.dialect.header),
                    "empty rows": table.empty_rows,
                    "serial monitor times": len(table.cells) * table.has_arrival_times,
                }
            )
            yield table

    def tell(self, recipe: Recipe) -> None:
        """`recipe` has the columns that were taken."""
        count = len(self.files)
        note(
            f"Read {self._rows:,} rows from {self._path}"
            + f", in {count:,} files" * (count > 1)
            + "."
        )
        if recipe.layout == "lines":
            note("  Each row is one sequence, after its label.")
        else:
            role = "to forecast" if recipe.layout == "forecast" else "of labels"
            target = f"; the column {role} is {recipe.target}" if recipe.target else ""
            target += f"; to estimate: {listed(recipe.outputs)}" if recipe.outputs else ""
            note(f"  Input columns: {listed(recipe.columns, 40)}{target}.")
        for order, files in self._orders.most_common():
            note(f"  Order{f' of {files:,} files' if files < count else ''}: {order}.")
        used = {plain(name) for name in recipe.named_columns}
        if unused := [name for name in self._reasons if plain(name) not in used]:
            reasons = [f"{name} ({self._reasons[name] or 'not chosen'})" for name in unused]
            note(f"  Columns left out: {listed(reasons, 40)}. To choose, train with --columns.")
        if others := [f"{what} ({n:,})" for what, n in self._left_out.items() if n]:
            note(f"  Also left out: {', '.join(others)}.")
        if self._path.is_dir():
            name_the_rest(self._path, self.files, "recordings with the same columns", "tables")
