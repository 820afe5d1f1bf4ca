"""Find the files of a data set and parse each one once, for `guess` and `read` to share."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from edgernn.data.arrays import read_arrays
from edgernn.data.folders import NOTES, all_files, name_the_rest, visible_files
from edgernn.data.foreign_files import refuse_any_foreign
from edgernn.data.names import plain
from edgernn.data.splits import (
    ARRAY_SUFFIXES,
    PART_WORDS,
    InnerSplit,
    Part,
    part_of,
    parts_by_name,
    parts_of,
)
from edgernn.data.tables.parsing import GivenDecimal, read_table
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.messages import progress

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".tab"}
ARRAY_NAMES = {
    "x": ("x", "inputs", "tokens"),
    "y": ("y", "labels", "targets"),
    "lengths": ("lengths", "length", "lens", "seq_len", "seq_lens", "sequence_lengths"),
    "groups": ("groups", "group", "subjects", "subject"),
}


@dataclass(frozen=True)
class Files:
    """The training, validation or test part of a data set: either tables or arrays."""

    path: Path
    tables: list[Table] = field(default_factory=list)
    arrays: Arrays = field(default_factory=dict)  # under the keys of ARRAY_NAMES
    split: list[Part] = field(default_factory=list)  # all the parts, if the data came in several
    inner_split: InnerSplit = field(default_factory=lambda: InnerSplit({}))
    may_lack_values: bool = False  # as an alarm's later data may, where each is read as NaN

    @cached_property
    def folders(self) -> dict[Table, list[str]]:
        """The folders that each table is in, without any that all share or that name a part."""
        if not self.is_folder:
            return {table: [] for table in self.tables}
        paths = [self._names_of(table)[:-1] for table in self.tables]
        while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):  # such as data/
            paths = [path[1:] for path in paths]
        return dict(zip(self.tables, paths, strict=True))

    def stem_of(self, table: Table) -> str:
        """Its file's name, without the suffix or a word that names its part."""
        return self._names_of(table)[-1] if self.is_folder else table.path.stem

    def _names_of(self, table: Table) -> list[str]:
        names = table.path.relative_to(self.path).with_suffix("").parts
        return self.inner_split.without_parts(names)

    @cached_property
    def is_folder(self) -> bool:
        return self.path.is_dir()


def open_training_files(
    path: Path, decimal: GivenDecimal | None = None
) -> tuple[Files, Files | None]:
    """The training part, and the validation part if the data has one."""
    training = open_files(path, "train", decimal)
    if "validation" not in training.split:
        return training, None
    return training, open_files(path, "validation", decimal)


def open_files(
    path: Path, part: Part, decimal: GivenDecimal | None = None, keeps_empty_rows: bool = False
) -> Files:
    """Data that is not split serves as any part. `keeps_empty_rows` is as for `read_table`."""
    outer, place = parts_of(path), part_of(path, part)
    if place.suffix.lower() in ARRAY_SUFFIXES:
        files = _open_arrays(place, part)
    else:
        files = _open_tables(place, part, decimal, len(outer) > 1, keeps_empty_rows)
    return replace(files, split=list(outer)) if len(outer) > 1 else files


def _open_arrays(path: Path, part: Part) -> Files:
    """Under their usual names, or as x_train, val_x and so on."""
    arrays = {name.lower(): array for name, array in read_arrays(path).items()}

    def named(role: str, suffixes: frozenset[str]) -> list[str]:
        names = ARRAY_NAMES[role]
        spellings = [
            key for n in names for s in sorted(suffixes) for key in (f"{n}_{s}", f"{s}_{n}")
        ]
        return [key for key in spellings if key in arrays]

    split = [known for known, words in PART_WORDS.items() if named("x", words)]
    if part == "test" and "test" not in split and "validation" in split:
        part = "validation"
    found = {}
    for role, names in ARRAY_NAMES.items():
        plain_names = [name for name in names if name in arrays]
        is_for_another_part = part != "train" and part in split
        if keys := named(role, PART_WORDS[part]) or ([] if is_for_another_part else plain_names):
            found[role] = arrays[keys[0]]
    if split and "train" not in split:
        split.insert(0, "train")
    return Files(path, arrays=found, split=split if len(split) > 1 else [])


def _open_tables(
    path: Path, part: Part, decimal: GivenDecimal | None, is_a_part: bool, keeps_empty_rows: bool
) -> Files:
    if not path.is_dir():
        return Files(path, [read_table(path, decimal, keeps_empty_rows)])
    candidates = _table_paths(path)
    inner = InnerSplit({"train": candidates}) if is_a_part else parts_by_name(path, candidates)
    if part == "test" and "test" not in inner.parts:
        part = "validation"
    chosen = inner.parts.get(part, inner.parts["train"])
    tables = _read_alike(chosen, decimal, keeps_empty_rows)
    other_parts = set(candidates) - set(chosen)
    used = [*(table.path for table in tables), *other_parts]
    name_the_rest(path, used, "recordings with the same columns", "tables")
    split = list(inner.parts) if len(inner.parts) > 1 else []
    return Files(path, tables, split=split, inner_split=inner)


def _table_paths(folder: Path) -> list[Path]:
    """Files directly beside folders of tables are left out."""
    paths = [p for p in visible_files(folder, TABLE_SUFFIXES) if p.stem.casefold() not in NOTES]
    paths = paths or visible_files(folder, {".json"})
    if not paths:
        refuse_any_foreign(all_files(folder), "tables")
        raise InputError(
            f"{folder} holds no audio and no tables. It needs a folder of recordings for each "
            "label, such as yes/alice_1.wav or walking/bob.csv."
        )
    return [path for path in paths if path.parent != folder] or paths


def _read_alike(
    paths: list[Path], decimal: GivenDecimal | None, keeps_empty_rows: bool
) -> list[Table]:
    """Beside CSV files, other text may be notes. It counts only if it has the same columns."""
    csv_paths = [path for path in paths if path.suffix.lower() == ".csv"]
    sure = csv_paths or paths
    read = partial(read_table, decimal=decimal, keeps_empty_rows=keeps_empty_rows)
    tables = {path: read(path) for path in progress(sure, "Reading tables")}
    names = set(map(plain, tables[sure[0]].names))
    for path in progress([path for path in paths if path not in tables], "Reading tables"):
        try:
            table = read_table(path, decimal or GivenDecimal("."))
        except InputError:
            continue
        if set(map(plain, table.names)) == names and any(map(table.holds_numbers, table.names)):
            tables[path] = read(path)
    return [tables[path] for path in paths if path in tables]
