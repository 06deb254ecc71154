"""Telling a real factor from text that only slipped in: numbers with a stray cell, dates, or variant spellings."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence

from rglm.design.values import number_in
from rglm.errors import DataError, listing

_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}([ T].*)?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_BLEMISHED = re.compile(r"\s*[-+\u2212]?\d[\d,.' \u00a0]*\s*")
_WITH_UNIT = re.compile(r"\s*[<>]?[-+]?[$€£]?\s?\d[\d,.]*\s?[%€]?\s*")
_MEANS_MISSING = {"", "n/a", "n.a.", "na", "nan", "null", "?", "-", "--", ".", "#n/a", "#value!", "#div/0!", "<na>"}


def refuse_numbers_read_as_text(name: str, levels: Sequence[str], rows: int) -> None:
    """One stray cell makes a whole column text. A few codes such as 0, 1, 2 and 3+ are a real factor, though."""
    clean = [level for level in levels if _NUMBER.fullmatch(level)]
    strays = [level for level in levels if not _NUMBER.fullmatch(level)]
    slips = [level for level in strays if _BLEMISHED.fullmatch(level) or level.strip().lower() in _MEANS_MISSING]
    numeric = len(clean) + sum(bool(_BLEMISHED.fullmatch(level) or _WITH_UNIT.fullmatch(level)) for level in strays)
    has_decimals = any(not number_in(level).is_integer() for level in clean if math.isfinite(number_in(level)))
    if strays:
        is_measured = numeric > 12 or (len(clean) >= 4 and (has_decimals or len(levels) > rows / 2))
        is_suspect = (numeric >= 2 and len(slips) == len(strays)) or (is_measured and numeric >= 2 / 3 * len(levels))
    else:
        is_suspect = numeric > 20
    if is_suspect:
        cause = f"because of the cells {listing(strays, 6)}. Correct them" if strays else "throughout. Convert it"
        raise DataError(
            f"it looks numeric, but it is text {cause}, or write as.numeric({name}), which makes any cell that is "
            f"not a number missing. If you do want its {len(levels):,} values as levels, write factor({name})."
        )


def doubt_about(name: str, levels: Sequence[str]) -> str | None:
    """These are valid factors, and R's, but seldom what was meant. Short codes such as Aa and AA often are."""
    if len(levels) > 20 and all(_DATE.fullmatch(level) for level in levels):
        return (
            f"'{name}' holds dates as text, so each of its {len(levels)} values is a level. "
            f"Write as.Date({name}) for a trend, or factor({name}) if levels are meant."
        )
    spellings: dict[str, str] = {}
    for level in levels:
        plain = unicodedata.normalize("NFKC", level).casefold().strip(" .\t")
        if (len(plain) > 2 or level != level.strip()) and spellings.setdefault(plain, level) != level:
            return (
                f"'{name}' has both '{spellings[plain]}' and '{level}', which count as different levels. "
                f"Correct one, or write factor({name}) if both are meant."
            )
        spellings.setdefault(plain, level)
    return None
