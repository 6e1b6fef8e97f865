"""Matching names, labels and categories that were typed or saved in slightly different ways."""

import contextlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation

UNKNOWN = -1


def tidy(word: str) -> str:
    """Without the differences that cannot be seen."""
    return unicodedata.normalize("NFC", word).strip(" \t\n\xa0\0")


def loose(word: str) -> str | Decimal:
    """Without letter case, a final full stop, a formula's guard, or how a number is written."""
    word = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
    word = word[1:] if word.startswith(("'=", "'+", "'-", "'@")) else word
    with contextlib.suppress(InvalidOperation):
        if (number := Decimal(word.replace(",", "."))).is_finite():
            return number
    return word


class Lexicon:
    """Finds a word among known ones: spelt exactly, or else loosely if that leaves no doubt."""

    def __init__(self, known: Sequence[str]) -> None:
        self.repeated = {word for word, count in Counter(known).items() if count > 1}
        self._exact = {word: position for position, word in enumerate(known)}
        keys = {loose(word): position for word, position in self._exact.items()}
        counts = Counter(map(loose, self._exact))
        self._near = {key: position for key, position in keys.items() if counts[key] == 1}

    def position(self, word: str) -> int:
        return self._exact[word] if word in self._exact else self._near.get(loose(word), UNKNOWN)


def positions(words: Iterable[str], known: Sequence[str]) -> list[int]:
    return list(map(Lexicon(known).position, words))


def listed(words: Iterable[object], most: int = 12) -> str:
    """The first few words for a message, with control characters made visible."""
    shown = [printable(str(word)) for word in words]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def printable(word: str) -> str:
    """A user's text as it can be put on a terminal."""
    return word if word.isprintable() and word else repr(word)
