"""Which of a user's data trains, validates and tests."""

import re
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edgernn.data.folders import visible_entries
from edgernn.data.foreign_files import format_of
from edgernn.data.names import plain, vocabulary, words_in
from edgernn.errors import InputError

VALIDATION_SHARE = 0.15
ARRAY_SUFFIXES = (".npz", ".npy")

Part = Literal["train", "validation", "test"]

PART_WORDS: dict[Part, frozenset[str]] = {
    "train": vocabulary(
        "train training trainset trainingset traindata trainingdata trainingsdaten trn "
        "entrenamiento entraînement apprentissage treino treinamento addestramento trening "
        "обучение 训练 训练集 学習 訓練"
    ),
    "validation": vocabulary(
        "val valid validation validate valset validset validationset valdata dev devel devset "
        "development validierung validación validação validazione validatie walidacja "
        "валидация 验证 验证集 検証"
    ),
    "test": vocabulary(
        "test tests testing testset testdata testdaten tst eval evaluation holdout heldout "
        "prueba pruebas teste essai тест 测试 测试集 テスト"
    ),
}


def part_named(name: str) -> Part | None:
    """The part that a name such as `train_data`, `ECG_TEST` or `Validierung` stands for."""
    words = words_in(name)
    if "list" in words:  # such as testing_list.txt, which names clips
        return None
    return next((part for part, known in PART_WORDS.items() if words & known), None)


def without_part(name: str) -> str:
    """`walk_train` is `walk`."""
    words = re.split(r"[\W_]+", name)
    return "_".join(word for word in words if not part_named(word)) if part_named(name) else name


def parts_of(path: Path) -> dict[Part, Path]:
    """The one folder or file for each part, as in train/ and val/. Unsplit data is all "train".

    A folder `train` beside `bus` and `car` is a label, so a split needs a second part.
    """
    entries = visible_entries(path) if path.is_dir() else []
    named: dict[Part, list[Path]] = {}
    for entry in entries:
        if part := part_named(entry.name if entry.is_dir() else entry.stem):
            named.setdefault(part, []).append(entry)
    candidates = {part: _most_likely(found) for part, found in named.items()}
    parts = {part: candidates[part][0] for part in PART_WORDS if part in candidates}
    others = [entry for entry in entries if entry.is_dir() and entry not in parts.values()]
    if len(others) == 1 and not parts:  # such as data/, which holds the parts
        inner = parts_of(others[0])
        return inner if len(inner) > 1 else {"train": path}
    if len(others) == 1 and "train" not in parts and _hold_alike(others[0], *parts.values()):
        parts = {"train": others.pop(), **parts}  # such as learn/ beside test/
    is_split = "train" in parts and (len(parts) > 1 or len(entries) == 1)
    # Beside other folders, strength_training and walk_test are labels.
    are_labels = others and len({plain(without_part(p.stem)) for p in parts.values()}) > 1
    if not is_split or are_labels or any(len(found) > 1 for found in candidates.values()):
        return {"train": path}
    return parts


def _hold_alike(*folders: Path) -> bool:
    """Whether they have several folders in common."""
    if not all(folder.is_dir() for folder in folders):
        return False
    inner = ({plain(e.name) for e in visible_entries(folder) if e.is_dir()} for folder in folders)
    return len(set.intersection(*inner)) > 1


def _most_likely(entries: list[Path]) -> list[Path]:
    """Folders before files such as train.log, and x_TRAIN.txt before its copy x_TRAIN.arff."""
    folders = [entry for entry in entries if entry.is_dir()]
    return folders or [entry for entry in entries if not format_of(entry)] or entries


def part_of(path: Path, part: Part) -> Path:
    """Without a test part, the validation part tests. Unsplit data serves as every part."""
    parts = parts_of(path)
    if part == "test" and "test" not in parts:
        part = "validation"
    return parts.get(part, parts["train"])


@dataclass(frozen=True)
class InnerSplit:
    """A split further in, as in walk/train/ or walk_test.csv."""

    parts: dict[Part, list[Path]]
    level: int | None = None  # the place of the name that tells a file's part; -1 is the stem

    def without_parts(self, names: Sequence[str]) -> list[str]:
        """`names` are a file's folders and its stem. A folder that only names a part goes."""
        rest = list(names)
        if self.level is not None:
            rest[self.level] = without_part(rest[self.level])
        return [*filter(None, rest[:-1]), rest[-1]]


def parts_by_name(root: Path, files: Sequence[Path]) -> InnerSplit:
    """Every file must name its part at the same level, since a label may be called `train`."""
    names = [file.relative_to(root).with_suffix("").parts for file in files]
    for level in [*range(min(map(len, names)) - 1), -1]:
        found = _parts_named([path[level] for path in names])
        if "train" in found and len(set(found)) > 1 and None not in found:
            pairs = list(zip(files, found, strict=True))
            parts = {part: [file for file, its in pairs if its == part] for part in PART_WORDS}
            return InnerSplit({part: chosen for part, chosen in parts.items() if chosen}, level)
    if max(map(len, names)) == 1 and {"train", "test"} <= set(found):
        raise InputError(
            f"Some files in {root} are named as training or test data, but "
            f"{files[found.index(None)].name} is not. Put the files in the folders train and test, "
            "or in a folder for each label."
        )
    return InnerSplit({"train": list(files)})


def _parts_named(names: list[str]) -> list[Part | None]:
    """A word that all the names have, as in bus_test and train_test, tells none apart."""
    words = list(map(words_in, names))
    shared = set.intersection(*words)
    return [part_named(" ".join(sorted(of_name - shared))) for of_name in words]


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
            taken.update(offered)
            held.add(group)
    return [group in held for group in groups]
