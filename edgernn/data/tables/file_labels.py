"""Each recording's label: its folder's name, or in a flat folder part of its own."""

import math
import re
from pathlib import Path

from edgernn.data.tables.edge_impulse import stated_labels
from edgernn.data.tables.table import plain
from edgernn.errors import InputError
from edgernn.messages import listed


def labels_of(root: Path, files: list[Path], known: list[str] | None) -> list[str]:
    """`known` are a model's labels. A single file may stand for `root`."""
    if root.is_dir() and files[0].parent != root:
        return [file.relative_to(root).parts[0] for file in files]
    stated = stated_labels(files[0].parent)
    rest = [file for file in files if file.name not in stated]
    if known:
        stated |= {file.name: _known_label(file, known) for file in rest}
    elif rest:
        stated |= zip([file.name for file in rest], _varying_words(root, rest), strict=True)
    return [stated[file.name] for file in files]


def names_give_labels(root: Path, files: list[Path]) -> bool:
    return bool(stated_labels(root)) or len({plain(" ".join(_words(f))) for f in files}) > 1


def _words(file: Path) -> list[str]:
    """Without numbers, as in walk_01.csv, walk2.csv and walk.4tgf3ijs.json."""
    stem = next((part for part in file.stem.split(".") if not part.isdigit()), "")
    words = (word.rstrip("0123456789") for word in re.split(r"[\W_]+", stem))
    return [word for word in words if word]


def _varying_words(root: Path, files: list[Path]) -> list[str]:
    names = list(map(_words, files))
    shared = set.intersection(*({plain(word) for word in words} for words in names))
    varying = [[word for word in words if plain(word) not in shared] for words in names]
    if not all(varying):  # as for walk and walk_fast
        varying = names
    choices = [set(map(plain, words)) for words in zip(*varying, strict=False)]
    labels = ["_".join(words) for words in varying]
    is_crossed = len(choices) > 1 and math.prod(map(len, choices)) == len(set(map(plain, labels)))
    if is_crossed or not all(labels):
        raise InputError(
            f"The names in {root} do not show which part is the label: "
            f"{listed([file.name for file in files], 4)}. Put each label's files in a folder."
        )
    return labels


def _known_label(file: Path, known: list[str]) -> str:
    name = f"_{plain('_'.join(_words(file)))}_"
    found = [label for label in known if f"_{plain(label).replace(' ', '_')}_" in name]
    if not found and plain(file.parent.name) in map(plain, known):
        return file.parent.name
    if not found:
        raise InputError(
            f"The name of {file} has none of the model's labels, {listed(known)}. Put each "
            "recording in a folder with its label's name."
        )
    return max(found, key=len)
