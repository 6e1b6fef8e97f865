"""Matching names, labels and categories that were typed or saved in slightly different ways."""

from __future__ import annotations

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
    """Without letter case, a final full stop, or the way a number is written."""
    word = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
    with contextlib.suppress(InvalidOperation):
        if (number := Decimal(word.replace(",", "."))).is_finite():
            return number
    return word


def positions(words: Iterable[str], known: Sequence[str]) -> list[int]:
    """Where each word is in `known`: spelt exactly, or else loosely if that leaves no doubt."""
    exact = {word: position for position, word in enumerate(known)}
    keys = list(map(loose, known))
    counts = Counter(keys)
    near = {key: position for position, key in enumerate(keys) if counts[key] == 1}
    return [exact[word] if word in exact else near.get(loose(word), UNKNOWN) for word in words]


def listed(words: Iterable[object], most: int = 12) -> str:
    """The first few words for a message, with control characters made visible."""
    shown = [printable(str(word)) for word in words]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def printable(word: str) -> str:
    """A user's text as it can be put on a terminal."""
    return word if word.isprintable() and word else repr(word)
