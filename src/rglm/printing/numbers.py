"""Numbers as R writes them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from rglm.arrays import EPS


def format_numbers(values: Iterable[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """One common format that shows every value to `digits` significant digits: fixed, unless scientific is narrower."""
    numbers = [float(value) + 0.0 for value in values]
    finite = [number for number in numbers if math.isfinite(number)]
    style = _common_style(finite, digits) if finite else ""
    return [format(number, style) if math.isfinite(number) else _special(number, missing) for number in numbers]


def format_number(value: float, digits: int = 7, missing: str = "NA") -> str:
    return format_numbers([value], digits, missing)[0]


def number_label(value: float) -> str:
    """A number as a factor level or inside a term's name."""
    return str(value) if isinstance(value, int) else format_number(value, 15)


def _special(number: float, missing: str) -> str:
    return missing if math.isnan(number) else "Inf" if number > 0 else "-Inf"


def _common_style(numbers: list[float], digits: int) -> str:
    significant, decimals = 1, 0
    for number in numbers:
        mantissa, exponent = f"{abs(number):.{digits - 1}e}".split("e")
        needed = max(len(mantissa.replace(".", "").rstrip("0")), 1)
        significant, decimals = max(significant, needed), max(decimals, needed - int(exponent) - 1)
    fixed, scientific = f".{decimals}f", f".{significant - 1}e"
    fixed_width = max(len(format(number, fixed)) for number in (min(numbers), max(numbers)))
    scientific_width = (min(numbers) < 0) + max(len(format(abs(number), scientific)) for number in numbers)
    return fixed if fixed_width <= scientific_width else scientific


def rounded(values: Iterable[float], decimals: int) -> list[float]:
    return [round(float(value), decimals) if math.isfinite(value) else value for value in values]


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits - 1}e}")


def zap_small(values: Iterable[float], digits: int) -> list[float]:
    """Round so that values which are negligible beside the largest become zero."""
    numbers = list(values)
    largest = min(max((abs(number) for number in numbers if not math.isnan(number)), default=0), 1e300)
    return rounded(numbers, max(0, math.floor(digits - math.log10(largest) + 0.5)) if largest else digits)


def format_p_values(values: Iterable[float], digits: int) -> list[str]:
    """Ordinary and tiny p-values each share a format, and those below machine precision print as a bound."""
    p_values = list(values)
    smallest_fixed = 1e-4 if digits > 1 else 1e-3
    shown: dict[float, str] = {}
    for group in ([p for p in p_values if p >= smallest_fixed], [p for p in p_values if EPS <= p < smallest_fixed]):
        shown.update(zip(group, format_numbers(group, digits), strict=True))
    bound = _precision_bound(max(1, digits - 2), max(map(len, shown.values()), default=None))
    return [shown.get(p, "NA" if math.isnan(p) else bound) for p in p_values]


def _precision_bound(digits: int, room: int | None) -> str:
    if room is not None and digits + 6 > room:
        digits = max(1, min(digits, room - 7))
    is_tight = digits == 1 and (room is None or room <= 6)
    return ("<" if is_tight else "< ") + format_number(EPS, digits)


def percent_labels(level: float) -> list[str]:
    """The headings of an interval's limits, such as `2.5 %` and `97.5 %`."""
    tail = 50 * (1 - level)
    decimals = max(len(f"{significant(p, 3):.12f}".rstrip("0").partition(".")[2]) for p in (tail, 100 - tail))
    return [f"{p:.{decimals}f} %" for p in (tail, 100 - tail)]
