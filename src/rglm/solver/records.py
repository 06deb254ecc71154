"""A solution as plain data, for a saved model. docs/saving.md describes the fields."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.effects import AbsorbedEffects, GroupEffects
from rglm.blocks.layout import Layout
from rglm.solver.aliasing import NullSpace
from rglm.solver.existence.divergence import Divergence
from rglm.solver.existence.separation import Separation
from rglm.solver.mixed.effects import RandomEffects
from rglm.solver.solution import Solution


def solution_to_record(solution: Solution) -> dict[str, Any]:
    record = {
        "centred": solution.beta,
        "covariance_root": solution.covariance_root,
        "is_ill_conditioned": bool(solution.is_ill_conditioned),
        "is_nearly_separated": bool(solution.is_unresolved),
        "aliasing": solution.null and _null_to_record(solution.null),
    }
    divergence = solution.divergence
    record |= {"group_effects": solution.effects.to_record()} if solution.effects else {}
    return record | {
        "divergence": divergence
        and _null_to_record(divergence.null)
        | {"push": divergence.push.direction, "push_noise": float(divergence.push.noise)}
        | {"whitening": divergence.whitening, "constraints": divergence.constraints, "inside": divergence.inside}
    }


def solution_from_record(record: dict[str, Any], layout: Layout) -> Solution:
    width, divergence = layout.width, None
    if diverging := record["divergence"]:
        null = _null_from_record(diverging, width)
        count = len(null.columns)
        divergence = Divergence(
            Separation(_shaped(diverging["push"], width), float(diverging["push_noise"])),
            null,
            _shaped(diverging["whitening"], count, count),
            _shaped(diverging["constraints"], len(diverging["constraints"]), count),
            _shaped(diverging["inside"], count),
        )
    return Solution(
        layout,
        _shaped(record["centred"], width),
        _shaped(record["covariance_root"], width, np.shape(record["covariance_root"])[1]),
        math.nan,
        null=record["aliasing"] and _null_from_record(record["aliasing"], width),
        divergence=divergence,
        is_ill_conditioned=bool(record["is_ill_conditioned"]),
        is_unresolved=bool(record["is_nearly_separated"]),
        effects=_effects_from_record(record["group_effects"], width) if "group_effects" in record else None,
    )


def _effects_from_record(record: dict[str, Any], width: int) -> GroupEffects:
    values = tuple(np.asarray(each, float) for each in record["values"])
    if record["kind"] == "random":
        return RandomEffects.from_record(GroupEffects(values, tuple(map(bool, record["intercepts"]))), record)
    free = [_shaped(own, each.size) for own, each in zip(record["free_effects"], values, strict=True)]
    return AbsorbedEffects.of(values, _shaped(record["free_columns"], width), free)


def _null_to_record(null: NullSpace) -> dict[str, Any]:
    return {"columns": null.columns.tolist(), "directions": null.directions, "noise": null.noise}


def _null_from_record(record: dict[str, Any], width: int) -> NullSpace:
    columns = np.arange(width)[record["columns"]]
    return NullSpace(
        columns, _shaped(record["directions"], width, len(columns)), _shaped(record["noise"], len(columns))
    )


def _shaped(values: Any, *shape: int) -> Array:
    if np.shape(values) != shape:
        raise ValueError(f"an array has the shape {np.shape(values)}, and not {shape}")
    return np.asarray(values, float)
