"""The version of Keras that saved a model, whose behaviour the model was trained with."""

import re
from dataclasses import dataclass
from typing import Self

Version = tuple[int, ...]  # major, minor and patch


@dataclass(frozen=True)
class Saver:
    version: Version
    is_standalone: bool = False  # Keras 2.0 to 2.3, as apart from TensorFlow's copy of them
    hdf5_backend: str | None = None  # None for an archive, which does not say

    @classmethod
    def named(cls, text: str, hdf5_backend: str | None = None) -> Self:
        """From such as "2.2.4", "2.2.4-tf" or "3.16.0.dev1"."""
        version = tuple(map(int, re.findall(r"\d+", text)[:3]))
        major, minor = version[:2]
        is_standalone = (major, minor) < (2, 4) and "tf" not in text
        return cls(version, is_standalone, hdf5_backend)

    @property
    def is_keras_2(self) -> bool:
        return self.version < (3, 0)

    def __str__(self) -> str:
        is_tensorflows = self.version < (2, 4) and not self.is_standalone
        return ".".join(map(str, self.version)) + ("-tf" if is_tensorflows else "")
