"""Which cluster each of a fit's rows is in, as keys that agree from one partition to the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.caller import user_names
from rglm.data.table import Table
from rglm.design.bindings import Bindings, bind
from rglm.design.expansion import terms_of
from rglm.design.interpreter import Scope
from rglm.design.model_frame import Rows
from rglm.errors import ArgumentError, DataError
from rglm.rlang.formulaic_hooks import is_formulaic
from rglm.rlang.long_integers import is_long
from rglm.rlang.parser import formula_text, parse_formula
from rglm.rlang.state import State
from rglm.rlang.syntax import Infix, Literal, Name, Node, exact_text
from rglm.rlang.values import Factor, Time, Vector, missing_in, numbers, vector


@dataclass(frozen=True)
class Clusters:
    """Expressions of the data's columns, or else values."""

    nodes: tuple[Node, ...] = ()
    bindings: Bindings | None = None
    extras: Any = None
    values: tuple[Any, ...] = ()

    @staticmethod
    def of(given: Any, table: Table, is_partitioned: bool) -> Clusters:
        given = formula_text(given) if is_formulaic(given) else given
        is_list = isinstance(given, list | tuple) and 0 < len(given) < 6
        if isinstance(given, str) or (is_list and all(isinstance(item, str) and item in table for item in given)):
            if isinstance(given, str) and given not in table:
                nodes = _ways_in(given if "~" in given else "~" + given)
            else:
                nodes = tuple(map(Name, [given] if isinstance(given, str) else given))
            bindings, table = bind(Clusters(nodes).parts, table, user_names(), Bindings())
            return Clusters(nodes, bindings, table.extras)
        if is_partitioned or not hasattr(given, "__len__"):
            raise ArgumentError("cluster must be a column's name or, for data in memory, one value for each row.")
        if isinstance(given, pd.DataFrame):
            return Clusters(values=tuple(column for _, column in given.items()))
        return Clusters(values=tuple(given) if is_list and np.ndim(given[0]) else (given,))

    @property
    def ways(self) -> int:
        return len(self.nodes or self.values)

    @property
    def parts(self) -> list[Node]:
        return [part for node in self.nodes for part in _crossed(node)]

    @property
    def text(self) -> str:
        return "~ " + " + ".join(map(exact_text, self.nodes)) if self.nodes else ""

    @property
    def columns(self) -> frozenset[str]:
        return self.bindings.columns if self.bindings else frozenset()

    def keys(self, rows: Rows) -> list[Array]:
        if self.bindings:
            values = Scope(rows.table.with_extras(self.extras), self.bindings, State()).variables(self.parts)
            pairs = zip(values, self.parts, strict=True)
            keys = {part.text: _keys(vector(value), rows.kept, rows, part.text) for value, part in pairs}
            by_way = [[keys[part.text] for part in _crossed(node)] for node in self.nodes]
            return [self.crossed(own, range(len(own))) for own in by_way]
        return [_keys_of_values(given, rows) for given in self.values]

    @staticmethod
    def crossed(keys: Sequence[Array], way: Sequence[int]) -> Array:
        crossed = keys[way[0]]
        for place in way[1:]:
            crossed = pd.util.hash_array(crossed) * np.uint64(1_000_003) + pd.util.hash_array(keys[place])
        return crossed


def _ways_in(formula: str) -> tuple[Node, ...]:
    right = parse_formula(formula).right
    added = right.operands if isinstance(right, Infix) and set(right.symbols) == {"+"} else (right,)
    ways: list[Node] = []
    for node in added:
        terms = None if len(_crossed(node)) > 1 else terms_of("~" + exact_text(node), ())
        if terms and any(len(term) > 1 for term in terms.terms):
            raise ArgumentError(
                f"The clusters {formula} are ambiguous. Write a + b for two ways, or interaction(a, b) for cells."
            )
        ways += terms.variables if terms else [node]
    if not ways:
        raise ArgumentError(f"The clusters {formula} name no column. Write, for example, '~ id'.")
    return tuple({node.text: node for node in ways}.values())


def _crossed(node: Node) -> list[Node]:
    """fixest's `a^b` has a cluster for each combination."""
    if isinstance(node, Infix) and set(node.symbols) == {"^"} and not isinstance(node.operands[-1], Literal):
        return [part for operand in node.operands for part in _crossed(operand)]
    return [node]


def _keys_of_values(given: Any, rows: Rows) -> Array:
    """There may be one for each row of the data, or one for each row used."""
    if len(given) == len(rows.table) or not (len(given) == len(rows) or isinstance(given, pd.Series)):
        return _keys(vector(rows.table.per_row(given, "cluster")), rows.kept, rows, "cluster")
    used = Table(None, rows.index(padded=False))
    return _keys(vector(used.per_row(given, "cluster")), None, rows, "cluster")


def _keys(value: Vector, kept: Array | None, rows: Rows, name: str) -> Array:
    chosen = slice(None) if kept is None else kept
    if (missing := missing_in(value)[chosen]).any():
        raise DataError(
            f"'{name}' is missing in {rows.label(int(missing.argmax()))}, which the fit used. Give it a cluster."
        )
    if isinstance(value, Factor):
        return pd.util.hash_array(np.array(value.levels, object), categorize=False)[value.codes[chosen]]
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":  # an identifier may be too long for a float
        return value[chosen].astype(np.uint64)
    if is_long(value):
        return np.array([_long_key(number) for number in value[chosen]], np.uint64)
    return _float_keys((value.seconds if isinstance(value, Time) else numbers(value))[chosen])


def _float_keys(values: Array) -> Array:
    """A whole number has the key that it has as an integer, which it may be in another partition."""
    is_whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
    return np.where(is_whole, np.where(is_whole, values, 0).astype(np.int64).view(np.uint64), values.view(np.uint64))


def _long_key(number: int | float) -> int:
    if isinstance(number, int) and -(2**63) <= number < 2**64:
        return number % 2**64
    return int(pd.util.hash_array(np.array([str(number)], object))[0])
