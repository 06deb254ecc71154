"""Short headings for a table that has a column for every term, as MuMIn prints them."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

_WORD = re.compile(r"[^\W\d_][^\W_]*")
_FEWEST_LETTERS, _MOST_LETTERS = 3, 6


def abbreviated(labels: Sequence[str]) -> list[str]:
    """Every word is cut to one length, which is set by the term that has the least room."""
    labels = [re.sub(r"^I\((.*)\)$", r"\1", label) for label in labels]
    labels = [re.sub(r"\b(T)RUE\b|\b(F)ALSE\b|[\w.]+ = ", r"\1\2", label) for label in labels]
    rooms = (
        (_MOST_LETTERS + 1 - len(_WORD.sub("", label).replace(" ", ""))) // max(len(_WORD.findall(label)), 1)
        for label in labels
    )
    length = max(min([*rooms, _MOST_LETTERS]), _FEWEST_LETTERS)
    short = _distinct({word for label in labels for word in _WORD.findall(label)}, length)
    return [_WORD.sub(lambda word: short[word[0]], label).replace(" ", "") for label in labels]


def distinct_abbreviations(names: Sequence[str], length: int) -> list[str]:
    """R's `abbreviate`."""
    short = _distinct(names, length)
    return [short[name] for name in names]


def _distinct(words: Iterable[str], length: int) -> dict[str, str]:
    """Words that would look alike get more letters."""
    short, alike = dict[str, str](), list(words)
    for letters in itertools.count(length):
        short |= {word: _shortened(word, letters) for word in alike}
        counts = Counter(short.values())
        if not (alike := [word for word in short if counts[short[word]] > 1 and len(word) > letters]):
            break
    return short


def _shortened(word: str, length: int) -> str:
    """From the right, drop small vowels, then other small letters, then anything but a word's first, and spaces."""
    for is_dispensable in ("aeiou".__contains__, str.islower, str.strip):
        for place in range(len(word) - 1, 0, -1):
            if len(word.replace(" ", "")) > length and is_dispensable(word[place]) and word[place - 1] != " ":
                word = word[:place] + word[place + 1 :]
    while len(word) > length and " " in word:
        word = "".join(word.rsplit(" ", 1))
    return word
