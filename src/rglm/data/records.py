"""Column types and constants as plain data, for saved models. What is read back is not trusted."""

from __future__ import annotations

from typing import Any

import numpy as np

from rglm.data.column_types import ColumnType
from rglm.rlang import limits
from rglm.rlang.decimals import FULL_WIDTH
from rglm.rlang.long_integers import is_long, packed
from rglm.rlang.times import UNITS
from rglm.rlang.values import Factor, Logical, Matrix, Time, Value, Vector, check_level_count, stored_numbers
from rglm.rlang.zones import checked_zone

Record = dict[str, Any]
_KINDS = {"numeric": "numeric", "logical": "logical", "text": "text", "factor": "a factor", "matrix": "a matrix"}
_KINDS |= {"time": "dates", "duration": "dates", "blank": "blank"}


def checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} stands where {kind} belongs")
    return value


def labels_from(record: Any, distinct: bool = True) -> tuple[str, ...]:
    check_level_count(len(checked(record, list)), limits.GROUPS)
    if distinct and len(set(record)) < len(record):
        raise ValueError("a level is repeated")
    return tuple(checked(label, str) for label in record)


def type_record(column: ColumnType) -> Record:
    name = "duration" if column.is_duration else next(name for name, kind in _KINDS.items() if kind == column.kind)
    record: Record = {"type": name}
    if name in ("factor", "matrix"):
        record["levels" if name == "factor" else "columns"] = list(column.levels)
    if column.is_ordered:
        record["ordered"] = True
    if column.kind == "dates":
        record["unit"] = next(word for word, seconds in UNITS.items() if seconds == column.unit)
    if column.zone:  # dateutil names a zone by its file, which another machine may keep elsewhere
        record["zone"] = column.zone.removeprefix("dateutil/").rpartition("zoneinfo/")[2]
        if record["zone"].startswith("/"):
            record["zone"] = column.zone
    if column.width < FULL_WIDTH:
        record["bits"] = column.width
    return record


def type_from(record: Record) -> ColumnType:
    name = record["type"]
    kind = _KINDS[name]
    levels = labels_from(record["levels"]) if name == "factor" else ()
    return ColumnType(
        kind,
        labels_from(record["columns"], distinct=False) if name == "matrix" else levels,
        is_ordered=checked(record.get("ordered", False), bool),
        unit=UNITS[record["unit"]] if kind == "dates" else 1,
        zone=checked_zone(checked(record["zone"], str)) if "zone" in record else None,
        is_duration=name == "duration",
        width={16: 16, 32: 32, None: FULL_WIDTH}[record.get("bits")],
    )


def value_record(value: Vector | Matrix) -> Record:
    """A constant's type, and its `values`: labels or None, seconds since 1970, a list for each column, or numbers."""
    values: list[Any]
    if isinstance(value, Matrix):
        values = value.columns.tolist()
    elif isinstance(value, Factor):
        values = [value.levels[code] if code >= 0 else None for code in value.codes.tolist()]
    else:
        values = (value.seconds if isinstance(value, Time) else stored_numbers(value)).tolist()
    return type_record(ColumnType.of(value)) | {"values": values}


def value_from(record: Record) -> Value:
    column, values = type_from(record), checked(record["values"], list)
    if column.kind in ("text", "a factor") or None in values:
        labels = column.levels or tuple(dict.fromkeys(checked(label, str) for label in values if label is not None))
        places = {label: place for place, label in enumerate(labels)} | {None: -1}
        codes = np.array([places[label] for label in values], np.intp)
        return Factor(codes, labels, column.is_ordered, is_text=column.kind != "a factor")
    if column.kind == "a matrix":
        return Matrix(np.array(values, float).reshape(len(column.levels), -1), column.levels)
    if column.kind == "dates":
        return Time(packed(values), column.unit, column.zone, column.is_duration)
    if column.kind == "logical":
        return Logical(packed(values))
    if is_long(exact := packed(values)):
        return exact
    return exact.astype(int if all(isinstance(number, int) for number in values) else f"float{column.width}")
