"""Telling a real factor from text that only slipped in: numbers with a stray cell, dates, or variant spellings."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache

from rglm.errors import DataError, about_cells, listing
from rglm.rlang.values import TRUTHS, number_in

Counts = Callable[[], Counter[str]]  # asked only if the labels raise a doubt, since on Dask it costs a pass

_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}([ T].*)?")
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_BLEMISHED = re.compile(r"\s*[-+\u2212]?\d[\d,.' \u00a0]*\s*")
_WITH_UNIT = re.compile(r"\s*[<>]?[-+]?[$€£]?\s?\d[\d,.]*\s?[%€]?\s*|\d+[.,]\d+ ?[a-zA-Zµ°/]{1,6}")
_ACCOUNTING = re.compile(r"\s*(\([$€£]?\d[\d,.]*\)|\d[\d,.]*-)\s*")  # a negative, in brackets or with its sign last
_MEANS_MISSING = {"", "n/a", "n.a.", "na", "nan", "null", "?", "-", "--", ".", "#n/a", "#value!", "#div/0!", "<na>"}
_HEDGED = re.compile(
    r"(about|approx\w*\.?|around|roughly|circa|ca?\. ?|maybe|probably|[~≈?]) ?-?[\d.]+|-?[\d.]+ ?\?+", re.I
)
_RANGE = re.compile(
    r"([<>]=?|[≤≥]|under|over|below|above|up to|at least|at most|(less|fewer|more) than) ?[\d.]+"
    r"|[\d.]+ ?(\+|plus|(or|and|&) \w+|(-|\u2013|to) ?[\d.]+)",
    re.I,
)
# Spaces, closing marks, and dots or dashes within a word. A sign stays, as in the grades A+ and A-.
_DECORATION = re.compile(r"\s|[.,;:!?]+\s*$|(?<=[^\W\d])\.|(?<=[^\W\d])[-_](?=[^\W\d])|^['\"]|\"$")
_INVISIBLE = "[\u200b\ufeff\u00ad]"
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")
_RARER_BY = 5  # a spelling that is this many times rarer than another is a slip
_FEW_CELLS, _FEW_SHARE = 2, 0.02  # so few words among numbers are slips, and more are a category


def refuse_stray_cells(
    name: str, levels: tuple[str, ...], rows: int, counts: Counts, whole: Sequence[str] = ()
) -> None:
    """`whole` has the labels of the rows that are left out too, such as a row of totals."""
    if any(map(_DIGIT.search, levels)):
        _refuse_numbers_read_as_text(name, levels, rows, counts, whole)
    refuse_other_spellings(name, levels, counts)
    truths = [level for level in levels if len(level) > 1 and level in TRUTHS]
    if len(truths) > 1 and (words := [w for w in levels if w not in truths]) and _are_few(words, truths, counts()):
        raise DataError(
            f"it looks logical, but it is text because of the cells {listing(words, 6)}. Correct them, or write "
            f"as.logical({name}), which makes them missing. If you do want them as levels, write factor({name})."
        )


def _refuse_numbers_read_as_text(
    name: str, levels: Sequence[str], rows: int, counts: Counts, whole: Sequence[str]
) -> None:
    """One stray cell makes a whole column text. A few codes such as 0, 1, 2 and 3+ are a real factor, though."""
    clean = [level for level in levels if _NUMBER.fullmatch(level)]
    strays = [level for level in levels if not _NUMBER.fullmatch(level)]
    slips = [level for level in strays if _BLEMISHED.fullmatch(level) or level.strip().lower() in _MEANS_MISSING]
    slips += [level for level in strays if clean and _ACCOUNTING.fullmatch(level)]
    numeric = len(clean) + sum(
        any(form.fullmatch(level) for form in (_BLEMISHED, _WITH_UNIT, _ACCOUNTING)) for level in strays
    )
    has_decimals = any(not number_in(level).is_integer() for level in clean if math.isfinite(number_in(level)))
    if strays:
        is_measured = numeric > 12 or (len(clean) >= 4 and (has_decimals or len(levels) > rows / 2))
        is_suspect = (numeric >= 2 and len(slips) == len(strays)) or (is_measured and numeric >= 2 / 3 * len(levels))
    else:
        is_suspect = numeric > 20
    if not is_suspect and clean and (words := [level for level in strays if not _RANGE.fullmatch(level.strip())]):
        is_suspect = any(_HEDGED.fullmatch(word.strip()) for word in words) or _are_few(words, clean, counts())
        strays = words
    if is_suspect:
        strays = strays or [label for label in whole if not _NUMBER.fullmatch(label)]
        cause = f"because of the cells {listing(strays, 6)}. Correct them" if strays else "throughout. Convert it"
        message = (
            f"it looks numeric, but it is text {cause}, or write as.numeric({name}), which makes any cell that is "
            f"not a number missing. If you do want its {len(levels):,} values as levels, write factor({name})."
        )
        raise about_cells(DataError(message), strays)


def _are_few(words: Sequence[str], others: Sequence[str], counts: Counter[str]) -> bool:
    few, many = (sum(counts[level] for level in levels) for levels in (words, others))
    return many >= _RARER_BY * few and few <= max(_FEW_CELLS, _FEW_SHARE * many)


def refuse_other_spellings(name: str, levels: tuple[str, ...], counts: Counts) -> None:
    for spellings in _alike(levels):
        found = counts()
        usual, *_, other = sorted(spellings, key=lambda level: -found[level])
        is_rare = found[usual] >= _RARER_BY * found[other] or (found[other] == 1 and found[usual] > 2)
        if is_rare or not _may_be_codes(spellings):
            raise DataError(
                f"it has {other!r} in {found[other]:,} row{'s' * (found[other] != 1)} and {usual!r} in "
                f"{found[usual]:,}, which would count as different levels. Correct the spelling, or write "
                f"factor({name}) if both are meant."
            )


@lru_cache(maxsize=64)
def _alike(levels: tuple[str, ...]) -> list[list[str]]:
    """Groups of levels that differ only in case, accents, spacing, punctuation or the way a number is written."""
    groups: dict[str | Decimal, list[str]] = defaultdict(list)
    for level in levels:
        plain = _DECORATION.sub("", level.casefold() if level.isascii() else _unaccented(level))
        is_number = len(level) < 40 and _NUMBER.fullmatch(level.strip()) and "e" not in plain
        groups[Decimal(level) if is_number else plain or level].append(level)
    return [group for group in groups.values() if len(group) > 1 and not _are_genotypes(group)]


def _unaccented(text: str) -> str:
    """Only Latin accents go, and the marks that cannot be seen. In other scripts a mark makes another letter."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return re.sub(f"(?<=[a-z])[\u0300-\u036f]+|{_INVISIBLE}", "", letters)


def _are_genotypes(spellings: Sequence[str]) -> bool:
    """AA, Aa and aa are real however rare one of them is."""
    is_mixed = any(not (level.islower() or level.isupper()) for level in spellings)
    return is_mixed and all(_GENOTYPE.fullmatch(level.lower()) for level in spellings)


def _may_be_codes(spellings: Sequence[str]) -> bool:
    """Case tells apart short codes, such as A and a, but not words. So may accents, inner marks and trailing zeros."""
    for first, second in itertools.combinations(spellings[:20], 2):
        if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second):
            continue
        if first.casefold() == second.casefold():
            if len(first) > 2 and all(s in (s.lower(), s.upper(), s.title(), s.capitalize()) for s in spellings):
                return False
        elif _core(first) == _core(second):
            return False
    return True


def _core(text: str) -> str:
    """Without what cannot be seen, or merely ends it."""
    visible = re.sub(_INVISIBLE, "", unicodedata.normalize("NFKC", text))
    return " ".join(visible.casefold().split()).rstrip(" .,;")


def doubt_about(name: str, levels: Sequence[str]) -> str | None:
    """This is a valid factor, and R's, but seldom what was meant."""
    if len(levels) > 20 and sum(bool(_DATE.fullmatch(level)) for level in levels) > max(20, len(levels) / 2):
        return (
            f"'{name}' holds dates as text, so each of its {len(levels)} values is a level. "
            f"Write as.Date({name}) for a trend, or factor({name}) if levels are meant."
        )
    return None
