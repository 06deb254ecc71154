"""A built-in family as plain data, for a saved model."""

from __future__ import annotations

from typing import Any

import numpy as np

from rglm.errors import ArgumentError
from rglm.families.catalogue import FAMILIES, estimated_negative_binomial, negative_binomial
from rglm.families.family import Family
from rglm.families.links import power
from rglm.families.vector.classes import Cumulative, Multinomial
from rglm.families.vector.family import VectorFamily
from rglm.families.vector.zeros import Hurdle, ZeroInflated

_MAKERS = FAMILIES | {make.__name__: make for make in (negative_binomial, estimated_negative_binomial)}


_VECTORS: dict[str, Any] = {each.family: each for each in (Multinomial, Cumulative, ZeroInflated, Hurdle)}


def family_to_record(family: Family) -> dict[str, Any]:
    if isinstance(family, VectorFamily):
        if type(family) not in _VECTORS.values():
            raise ArgumentError(f"The {family.family} family is your own, and a saved model holds no code. Use pickle.")
        return dict(family.recipe)
    record, link = dict(family.recipe), family.link
    if "link_power" not in record:
        record["link"] = link.name if link.is_built_in else link.exponent
    if not (family.recipe and record.get("link", "") is not None and _are_alike(family, family_from_record(record))):
        raise ArgumentError(
            f"The {family.family} family with the {link.name} link has functions of your own, and a saved model "
            "holds no code. Use pickle, or a built-in family and link."
        )
    return record


def family_from_record(record: dict[str, Any]) -> Family:
    arguments = {name: value for name, value in record.items() if name != "name"}
    if record["name"] in _VECTORS:
        return _VECTORS[record["name"]](**arguments)
    if not isinstance(arguments.get("link", ""), str):
        arguments["link"] = power(arguments["link"])
    return _MAKERS[record["name"]](**arguments)


def _are_alike(family: Family, built_in: Family) -> bool:
    """A copy of a built-in family keeps its recipe, whatever else was changed."""
    means = np.array([0.2, 0.7])
    values = [[*each.variance(means), *each.linkfun(means)] for each in (family, built_in)]
    return values[0] == values[1] and (family.family, family.dispersion) == (built_in.family, built_in.dispersion)
