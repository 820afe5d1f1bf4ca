"""Which of a user's data trains, validates and tests."""

import re
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Literal

from edgernn.data.foreign_files import format_of

VALIDATION_SHARE = 0.15
ARRAY_SUFFIXES = (".npz", ".npy")

Part = Literal["train", "test"]


def part_of(path: Path, part: Part) -> Path:
    """Of a folder that holds train/ and test/, or x_TRAIN.txt and x_TEST.txt, the one wanted."""
    if not path.is_dir():
        return path
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    train, test = _named(entries, "train"), _named(entries, "test")
    is_split = len(train) == len(test) == 1
    return path if not is_split else train[0] if part == "train" else test[0]


def _named(entries: list[Path], part: Part) -> list[Path]:
    """A copy in a format that cannot be read, as x_TRAIN.ts is, counts only if it is alone."""
    pattern = re.compile(rf"(.*[-_ ])?{part}(ing)?", re.IGNORECASE)
    named = [entry for entry in entries if pattern.fullmatch(entry.stem)]
    return [entry for entry in named if not format_of(entry)] or named


def hold_out(labels: Sequence[Hashable], groups: Sequence[str]) -> list[bool]:
    """Whole groups for validation, until each label has its share, but never all of a label.

    The order is that of the names' checksums, so the split is the same for every seed.
    """
    members: dict[str, Counter[Hashable]] = {}
    for label, group in zip(labels, groups, strict=True):
        members.setdefault(group, Counter())[label] += 1
    total, taken, held = Counter(labels), Counter[Hashable](), set()
    for group in sorted(members, key=lambda name: zlib.crc32(name.encode(errors="replace"))):
        offered = members[group]
        wanted = sum(
            n for label, n in offered.items() if taken[label] < VALIDATION_SHARE * total[label]
        )
        leaves_some = all(taken[label] + n < total[label] for label, n in offered.items())
        if 2 * wanted > offered.total() and leaves_some:
            taken += offered
            held.add(group)
    return [group in held for group in groups]
