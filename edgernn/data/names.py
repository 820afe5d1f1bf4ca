"""Compare the names of columns, files and labels as people write them."""

import re
import unicodedata

_PIECE = re.compile(r"[^\W\d_]+|\d+")
# The signs in such names as +x, A- and c#, which no separator can be.
_SIGN = re.compile(r"(?<![^\W_])[+-](?=[^\W\d_])|(?<=[^\W\d_])[+#-](?![^\W_])")


def plain(name: str) -> str:
    """A name without what differs from one saving of a file to the next."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def without_accents(text: str) -> str:
    letters = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))


def pieces_of(name: str) -> list[str]:
    """Words and numbers as they are spelt: `bo_JumpingJacks2` is bo, Jumping, Jacks and 2."""
    name = unicodedata.normalize("NFC", name)
    return _PIECE.findall(re.sub("(?<=[a-zß-ÿа-я])(?=[A-ZÀ-ÞА-Я])", " ", name))


def signs_in(name: str) -> str:
    return "".join(_SIGN.findall(name))


def words_in(name: str) -> set[str]:
    """In lower case, with no accents and no numbers."""
    return {without_accents(plain(piece)) for piece in pieces_of(name) if not piece.isdigit()}


def vocabulary(text: str) -> frozenset[str]:
    """Words to compare with those of `words_in`."""
    return frozenset(without_accents(plain(text)).split())
