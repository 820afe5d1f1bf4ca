"""Find a user's files in a folder, and name those that are passed over."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from edgernn.data.foreign_files import Wanted, description
from edgernn.messages import listed, warn

LITTER = ("__macosx", "thumbs.db", "desktop.ini")  # what systems leave, beside hidden files
NOTES = ("readme", "license", "licence", "copying")  # no data, and so no warning
LABELS_FILE = "info.labels"  # Edge Impulse's, which is read with the recordings that it names


def all_files(folder: Path) -> list[Path]:
    """In a fixed order, and through links. A link that leads nowhere counts as a file."""
    return sorted(_walk(folder, ()))


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    if not folder.is_dir() or real in above:  # a link back up
        return
    for entry in visible_entries(folder):
        yield from _walk(entry, (*above, real)) if entry.is_dir() else [entry]


def visible_entries(folder: Path) -> list[Path]:
    shown = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(entry for entry in shown if entry.name.casefold() not in LITTER)


def visible_files(folder: Path, suffixes: set[str]) -> list[Path]:
    return [path for path in all_files(folder) if path.suffix.lower() in suffixes]


def name_the_rest(folder: Path, used: Sequence[Path], kind: str, wanted: Wanted) -> None:
    """Warns of each file and each subfolder that gave nothing. `kind` is what was looked for."""
    known = set(used)
    rest = [p for p in all_files(folder) if p not in known and p.stem.casefold() not in NOTES]
    rest = [path for path in rest if path.name != LABELS_FILE]
    if rest:
        names = listed([str(path.relative_to(folder)) for path in rest])
        foreign = next(filter(None, (description(path, wanted) for path in rest)), "")
        warn(f"Left out of {folder}, as not {kind}: {names}. {foreign}".rstrip())
    fruitful = {path.relative_to(folder).parts[0] for path in used}
    barren = [e.name for e in visible_entries(folder) if e.is_dir() and e.name not in fruitful]
    if barren:
        warn(f"These folders of {folder} hold no {kind}, and are left out: {listed(barren)}.")
