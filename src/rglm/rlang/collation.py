"""The order of text in R under an English locale: `apple`, `Banana`, `cherry`."""

from __future__ import annotations

import unicodedata

_MARKS = "\t\n\r _-\u2013\u2014,;:!?.'\u2018\u2019\"\u201c\u201d()[]{}@*/\\&#%`^°+±<=>|~≤≥$£¥€"
_MARK_RANKS = {mark: chr(1 + rank) for rank, mark in enumerate(_MARKS)}
_AFTER_MARKS = 0x100
_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "ß": "ss", "ł": "l", "đ": "d", "ð": "d"}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304"


def _rank(letter: str) -> str:
    return _MARK_RANKS.get(letter) or chr(min(ord(letter) + _AFTER_MARKS, 0x10FFFF) if letter.isalnum() else 0xFF)


_ASCII_RANKS = [_rank(chr(code).lower()) for code in range(128)]
_ASCII_CAPITALS = bytes(chr(code).isupper() for code in range(128)).ljust(256)


def collation_key(text: str) -> tuple[str, bytes, bytes, str]:
    """Letters decide first, then accents, then case, with lower case first."""
    if text.isascii():
        return text.translate(_ASCII_RANKS), bytes(len(text)), text.encode().translate(_ASCII_CAPITALS), text
    letters: list[str] = []
    accents, capitals = bytearray(), bytearray()
    for character in unicodedata.normalize("NFKD", text):
        lower = character.lower()
        if unicodedata.combining(character) and accents:
            accents[-1] = 1 + _ACCENTS.find(character) % (len(_ACCENTS) + 1)
            continue
        for letter in _LETTERS.get(lower, lower):
            letters.append(_rank(letter))
            accents.append(99 * (lower in _LETTERS))
            capitals.append(character != lower)
    return "".join(letters), bytes(accents), bytes(capitals), text
