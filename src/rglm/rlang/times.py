"""Dates, times and durations: reading them, bringing them to one footing, and R's arithmetic on them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError
from rglm.rlang.state import Learner
from rglm.rlang.values import DAY, Factor, Time, Value, Vector, numbers
from rglm.rlang.zones import from_the_clock, seconds_of, zone_name

UNITS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}
_OFFSET = re.compile(r"(\d[T ]\d[\d:.]*) ?(?:Z|[-+]\d\d(?::?\d\d)?)\s*$")


def read_durations(series: pd.Series) -> Time:
    seconds = pd.to_timedelta(series).dt.total_seconds().to_numpy(float, na_value=np.nan)
    return Time(seconds, _unit_of(seconds), is_duration=True)


def read_times(series: pd.Series) -> Time:
    if series.dtype.kind == "M":
        zones = {zone_name(series.dt.tz)}
    else:
        zones = {zone_name(getattr(item, "tzinfo", None)) for item in series.dropna()}
    if None in zones and len(zones) > 1:
        raise DataError("some of its times have a time zone and others have none. Give them all one.")
    zone = zones.pop() if len(zones) == 1 else "UTC"
    seconds = seconds_of(pd.DatetimeIndex(pd.to_datetime(series, utc=True)))
    return Time(seconds, _unit_of(seconds) if zone in (None, "UTC") else 1, zone)


def _unit_of(seconds: Array) -> int:
    return 1 if (seconds % DAY > 0).any() else DAY


def parse_times(text: Factor, zone: str | None = None, heeds_offsets: bool = True) -> Time:
    """Text is on the clocks of the zone, unless it ends in an offset of its own."""
    labels = pd.Series([label if heeds_offsets else _OFFSET.sub(r"\1", label) for label in text.levels], dtype=object)
    stamps = pd.to_datetime(labels, format="ISO8601", utc=True, errors="coerce")
    if stamps.hasnans:
        raise DataError(
            f"'{text.levels[stamps.isna().argmax()]}' is not a date. Write it as 2020-12-31, or give as.Date its "
            'format, such as "%d/%m/%Y".'
        )
    seconds, has_offset = seconds_of(pd.DatetimeIndex(stamps)), [bool(_OFFSET.search(label)) for label in labels]
    return Time(text.by_level(np.where(has_offset, seconds, from_the_clock(seconds, zone))), 1, zone)


def in_zone(value: Time | Factor, zone: str | None) -> Time:
    """A time that has no zone is read on the clocks of this one."""
    if isinstance(value, Factor):
        return parse_times(value, zone)
    seconds = value.seconds if value.zone else from_the_clock(value.seconds, zone)
    return replace(value, seconds=seconds, zone=zone)


def alike(values: Sequence[Value]) -> list[Time] | None:
    """Times, and any text beside them, in one zone and one unit. None if these are not all times."""
    times = [value for value in values if isinstance(value, Time)]
    readable = [value for value in values if isinstance(value, Time | Factor)]
    if not times or len(readable) < len(values):
        return None
    if 0 < sum(time.is_duration for time in times) < len(values):
        raise DataError('a duration cannot be set against a date or text. Write as.numeric(..., units = "days").')
    zone, unit = next(filter(None, (time.zone for time in times)), None), min(time.unit for time in times)
    return [replace(in_zone(value, zone), unit=unit) for value in readable]


def difference(later: Time, earlier: Time, learn: Learner) -> Time:
    """R counts a difference of times in the largest unit, up to days, that the smallest difference fills."""
    seconds = later.seconds - earlier.seconds
    unit = learn("unit", lambda: float(np.fmin.reduce(np.abs(seconds), initial=np.inf)), min, _unit_filled_by)
    return Time(seconds, unit, is_duration=True)


def _unit_filled_by(seconds: float) -> int:
    return max(unit for unit in UNITS.values() if unit <= min(max(seconds, 1), DAY))


def time_arithmetic(symbol: str, apply: Callable[..., Array], left: Vector, right: Vector, learn: Learner) -> Vector:
    """One side or both is a time. Where R would not keep it one, it counts as a number in its unit."""
    if not (isinstance(left, Time) and isinstance(right, Time)):
        time = left if isinstance(left, Time) else right
        assert isinstance(time, Time)
        is_shift = symbol == "+" or (symbol == "-" and (time is left or time.is_duration))
        if is_shift or (time.is_duration and (symbol == "*" or (symbol == "/" and time is left))):
            scale = time.unit if is_shift else 1
            sides = (time.seconds if side is time else numbers(side) * scale for side in (left, right))
            return replace(time, seconds=apply(*sides))
    elif left.is_duration and right.is_duration:
        if symbol in ("/", "%/%"):
            return apply(left.seconds, right.seconds)
        if symbol in ("+", "-", "%%"):
            return Time(apply(left.seconds, right.seconds), left.unit if left.unit == right.unit else 1, None, True)
    elif left.is_duration or right.is_duration:
        if symbol == "+" or (symbol == "-" and right.is_duration):
            date, span = (right, left) if left.is_duration else (left, right)
            return Time(apply(left.seconds, right.seconds), date.unit if span.unit >= DAY else 1, date.zone)
    elif symbol == "-" and (times := alike([left, right])):
        later, earlier = times
        if later.unit == DAY:
            return Time(later.seconds - earlier.seconds, DAY, is_duration=True)
        return difference(later, earlier, learn)
    return apply(numbers(left), numbers(right))


def counted(value: Value) -> Value:
    """A duration as the number that R would show, and anything else as it is."""
    return numbers(value) if isinstance(value, Time) and value.is_duration else value
