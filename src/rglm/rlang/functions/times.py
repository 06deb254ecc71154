"""Functions that make dates and durations."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError, about_cells, choose
from rglm.rlang.functions.registry import function
from rglm.rlang.state import Learner
from rglm.rlang.times import UNITS, alike, difference, in_zone, parse_times
from rglm.rlang.values import DAY, Factor, Time, Value, common_length, labelled, numbers, word
from rglm.rlang.zones import checked_zone, on_the_clock

_EPOCH = datetime(1970, 1, 1)
_MOST_DAYS = 3_000_000  # past the year 9999


def unit_named(units: Value) -> int:
    return UNITS[choose("units", word(units, ""), UNITS)]


@function("as.Date")
def as_date(x: Value, tz: Value = None, format: Value = None, origin: Value = None) -> Time:
    """The day on the time's own clocks, or on those of `tz`."""
    if format is None and "%" in word(tz, ""):  # for text, that is R's second argument
        tz, format = None, tz
    zone = None if tz is None else checked_zone(word(tz, ""))
    if (format is not None and isinstance(x, Time)) or (origin is not None and isinstance(x, Time | Factor)):
        raise FormulaError("format is for text, and origin for numbers. Leave it out.")
    if format is not None:
        time = _by_format(x, word(format, "").replace("%F", "%Y-%m-%d"))
    elif isinstance(x, Factor):
        time = parse_times(x, zone, heeds_offsets=zone is not None)
    elif isinstance(x, Time):
        time = _moment(x) if zone is None else in_zone(_moment(x), zone)
    else:
        time = _from_days(numbers(x), origin)
    return Time(on_the_clock(time.seconds, time.zone) // DAY * DAY, DAY)


def _by_format(x: Value, spelling: str) -> Time:
    """R makes a date that does not fit missing, and gives one with no year that of today."""
    if "%y" not in spelling.lower():
        raise DataError(f"the format {spelling} has no year. Add one to the dates, and write %Y for it.")
    text, width = labelled(x), 0 if isinstance(x, Factor) else len(_EPOCH.strftime(spelling))

    def seconds(label: str) -> float:
        for own in (spelling, spelling.replace("%b", "%B"), spelling.replace("%B", "%b")):
            with suppress(ValueError):  # as a number, 01022020 has lost its zero
                return (
                    datetime.strptime(label.strip().zfill(width), own).replace(tzinfo=None) - _EPOCH
                ).total_seconds()
        raise about_cells(DataError(f"'{label}' is not a date as {spelling}. Correct one of them."), [label])

    present = set(text.present())
    return Time(text.by_level([seconds(label) if label in present else np.nan for label in text.levels]), DAY)


def _from_days(days: Array, origin: Value) -> Time:
    if len(far := days[np.isfinite(days) & (np.abs(days) > _MOST_DAYS)]):
        raise DataError(f'{far[0]:.15g} is no count of days. For 20201231, give format = "%Y%m%d".')
    start = 0 if origin is None else (parse_times(origin) if isinstance(origin, Factor) else _moment(origin)).seconds
    return Time(days * DAY + start, DAY)


@function("difftime", by_row=2)
def difftime(time1: Value, time2: Value, tz: Value = None, units: Value = None, *, learn: Learner) -> Time:
    sides = [side if isinstance(side, Factor) else _moment(side) for side in (time1, time2)]
    common_length(*sides)
    zone = None if tz is None else checked_zone(word(tz, ""))
    later, earlier = (zone is None and alike(sides)) or [in_zone(side, zone) for side in sides]
    if word(units, "auto") == "auto":
        return difference(later, earlier, learn)
    return Time(later.seconds - earlier.seconds, unit_named(units), is_duration=True)


@function("as.difftime")
def as_difftime(tim: Value, *, units: Value) -> Time:
    if isinstance(tim, Time) and tim.is_duration:
        return Time(tim.seconds, unit_named(units), is_duration=True)
    return Time(numbers(tim) * unit_named(units), unit_named(units), is_duration=True)


def _moment(value: Value) -> Time:
    if not isinstance(value, Time) or value.is_duration:
        raise DataError('a date or a time is needed here, or text such as "2020-12-31".')
    return value
