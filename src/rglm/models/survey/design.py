"""`svydesign`: reading and checking the clusters, strata and weights of a sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.data.columns import to_pandas
from rglm.data.table import Table, as_table
from rglm.design.expansion import terms_of
from rglm.design.expression import Expression
from rglm.errors import ArgumentError, DataError, DataWarning, choose, warn
from rglm.models.survey.sample import SurveyDesign
from rglm.models.survey.stages import LONELY, Stage, by_group, codes_of
from rglm.rlang.blame import blaming
from rglm.rlang.formulaic_hooks import is_formulaic
from rglm.rlang.parser import formula_text, parse_expression
from rglm.rlang.syntax import Call, Node, exact_text, names_in, quote_name
from rglm.rlang.values import Vector, missing_in, numbers, vector
from rglm.sources.opening import is_dask


class _Column(NamedTuple):
    name: str
    values: Vector

    @property
    def codes(self) -> Array:
        return pd.factorize(to_pandas(self.values))[0]

    def at(self, rows: Array) -> list[str]:
        return [f"{self.name} = {value}" for value in to_pandas(self.values).iloc[rows]]


@public
def svydesign(
    ids: Any = None,
    probs: Any = None,
    strata: Any = None,
    *,
    fpc: Any = None,
    data: Any = None,
    nest: bool = False,
    weights: Any = None,
    lonely_psu: str = "fail",
    id: Any = None,
) -> SurveyDesign:
    """Describe how a sample was drawn. In R: `survey::svydesign`.

    Each part is a formula such as `"~ district + school"` with a term for each stage, a column's name, or values.

    Args:
        ids: The clusters, from the largest down, or `"~1"` for none.
        probs: Each row's chance of being drawn. Several are multiplied.
        strata: The strata.
        fpc: For sampling without replacement, the number of units in each stratum's population, or the share drawn.
        data: A frame in memory, with every row of the sample.
        nest: Whether the clusters' labels are used again in other strata.
        weights: The sampling weights, in place of `probs`. Without either they follow from `fpc`.
        lonely_psu: For a stratum with one cluster: `"fail"`, `"adjust"` to measure it from the overall mean,
            `"average"` to give it the other strata's mean variance, or `"certainty"` or `"remove"` to give it none.
        id: How most R scripts spell `ids`.

    Returns:
        The design, for `svyglm`. Its `subset` method gives a domain.

    Examples:
        >>> svydesign("~age", weights="~lwt", data=births)
        1 - level Cluster Sampling design (with replacement)
        With (24) clusters.
        svydesign(ids = ~age, weights = ~lwt)
    """
    lonely = choose("lonely_psu", lonely_psu, LONELY)
    refuse_idle("together with weights", probs=probs is not None and weights is not None)
    if data is None or is_dask(data):
        raise ArgumentError("svydesign needs data=, as a frame in memory. Of a Dask frame, call compute() first.")
    refuse_idle("together with ids", id=id is not None and ids is not None)
    if (ids := id if ids is None else ids) is None:
        raise ArgumentError("ids must name the clusters, as in '~ psu', or be '~1' if there are none.")
    if not len(table := as_table(data)):
        raise DataError("The data have no rows.")
    table = table.take(rows := np.arange(len(table)))  # a copy of its own, since every later fit reads it
    given = {"ids": ids, "probs": probs, "strata": strata, "weights": weights, "fpc": fpc}
    columns = {argument: _columns(value, argument, table) for argument, value in given.items()}
    stages = _stages(columns["ids"] or [_Column("row", rows)], columns["strata"], columns["fpc"], nest, table)
    shown = {name: _as_typed(value) for name, value in given.items() if value is not None}
    shown |= {"nest": "TRUE"} if nest else {}
    shown |= {"lonely.psu": f'"{lonely}"'} if lonely != "fail" else {}
    call = f"svydesign({', '.join(f'{name} = {text}' for name, text in shown.items())})"
    if weights is None and probs is None and not columns["fpc"]:
        warn("There are no weights, probs or fpc, so every row is taken to have had the same chance.", DataWarning)
    own = (
        _weights(columns, table)
        if weights is not None or probs is not None
        else _implied_weights(stages, columns["fpc"])
    )
    return SurveyDesign(table, own, rows, stages, lonely, bool(columns["strata"]), call, _rule(given, columns, table))


def _rule(given: dict[str, Any], columns: dict[str, list[_Column]], table: Table) -> Node | None:
    """The weights as arithmetic on the columns. Any function might depend on which rows it is given."""
    argument = "weights" if columns["weights"] else "probs"
    if not columns[argument]:
        return None if columns["fpc"] else parse_expression("1")
    if not (isinstance(given[argument], str) or is_formulaic(given[argument])):
        return None
    product = " * ".join(quote_name(name) if name in table else f"({name})" for name, _ in columns[argument])
    node = parse_expression(product if argument == "weights" else f"1 / ({product})")
    is_arithmetic = all(part.function == "I" for part in node.walk() if isinstance(part, Call))
    return node if is_arithmetic and all(name in table for name in names_in(node)) else None


def _as_typed(given: Any) -> str:
    text = formula_text(given) if is_formulaic(given) else given
    return "~" + text.strip().removeprefix("~").strip() if isinstance(text, str) else "..."


def _columns(given: Any, argument: str, table: Table) -> list[_Column]:
    given = formula_text(given) if is_formulaic(given) else given
    if given is None:
        return []
    if isinstance(given, str):
        texts = [given] if given in table or (argument != "ids" and "~" not in given) else _terms_in(given, argument)
        values = {text: Expression.of(text, table).values(table) for text in texts}
    else:
        parts = given.items() if isinstance(given, pd.DataFrame) else [(argument, given)]
        values = {str(name): table.per_row(part, argument) for name, part in parts}
    columns = []
    for name, value in values.items():
        with blaming(name):
            columns.append(_Column(name, vector(value)))
        if (missing := missing_in(value)).any():
            raise DataError(
                f"'{name}' is missing in row {table.index[missing.argmax()]}. Every row needs its {argument}."
            )
    return columns


def _terms_in(text: str, argument: str) -> list[str]:
    terms = terms_of(text if "~" in text else "~" + text, ())
    if terms.response or terms.offsets or any(len(term) > 1 for term in terms.terms):
        raise ArgumentError(
            f"{argument} must be like '~ a' or, for two stages, '~ a + b', but it is {text!r}. "
            "Write interaction(a, b) for cells, and I(...) for arithmetic."
        )
    return [exact_text(terms.variables[variable]) for (variable,) in terms.terms]


def _numbers(column: _Column, table: Table, least: float, most: float, rule: str) -> Array:
    with blaming(column.name):
        values = numbers(column.values)
    if (is_outside := (values < least) | (values > most)).any():
        first = is_outside.argmax()
        raise DataError(f"'{column.name}' is {values[first]:g} in row {table.index[first]}. {rule}")
    return values


def _weights(columns: dict[str, list[_Column]], table: Table) -> Array:
    weights, limits = np.ones(len(table)), np.finfo(float)
    for column in columns["weights"]:
        weights *= _numbers(column, table, 0, limits.max, "A weight must be finite, and 0 or more.")
    for column in columns["probs"]:
        weights /= _numbers(
            column, table, limits.tiny, 1, "A chance is above 0 and at most 1. For weights, use weights=."
        )
    if not weights.any():
        raise DataError("No rows are left, because every weight is zero.")
    return weights


def _implied_weights(stages: Sequence[Stage], fpc: Sequence[_Column]) -> Array:
    chances = np.ones(len(stages[0].units))
    for stage in stages[: len(fpc)]:
        chances *= stage.fractions[stage.strata[stage.units]]
    if not chances.all():
        raise DataError("An infinite population in fpc gives no weight. Give weights= too.")
    return 1 / chances


def _stages(
    ids: Sequence[_Column], strata: Sequence[_Column], fpc: Sequence[_Column], nest: bool, table: Table
) -> list[Stage]:
    for argument, columns in (("strata", strata), ("fpc", fpc)):
        if len(columns) > len(ids):
            raise ArgumentError(
                f"{argument} has a term for each of {len(columns)} stages, but ids has {len(ids)}. "
                "For strata that cross two columns, write interaction(a, b)."
            )
    stages, parents = [], np.zeros(len(table), np.intp)
    for number, clusters in enumerate(ids):
        layer = strata[number : number + 1]
        groups, own = codes_of(parents, *(column.codes for column in layer)), clusters.codes
        if not (number or nest) and (is_astray := by_group(own, groups)[own] != groups).any():
            raise DataError(
                f"The cluster {clusters.at(is_astray.argmax(keepdims=True))[0]} is in more than one stratum. "
                "If each stratum numbers its own clusters, give nest=True."
            )
        units, members = codes_of(groups, own), by_group(groups, np.arange(len(table)))
        names = [column.at(members) for column in (*strata[: number + 1], *ids[:number])] or [["the sample"]]
        labels, of_units = list(map(" and ".join, zip(*names, strict=True))), by_group(units, groups)
        sampled = np.bincount(of_units)
        if number < len(fpc):
            fractions = _fractions(fpc[number], groups, sampled, labels, table)
        else:  # as in R, the stages after those in fpc are taken to be complete
            fractions = np.full(len(sampled), float(number > 0))
        stages.append(Stage(units, of_units, parents[members], labels, sampled, fractions))
        parents = units
    return stages


def _fractions(fpc: _Column, strata: Array, sampled: Array, labels: Sequence[str], table: Table) -> Array:
    values = _numbers(fpc, table, 0, np.inf, "fpc is the size of a population, or the share of it that was drawn.")
    shared = by_group(strata, values)
    if (differs := ~np.isclose(shared[strata], values, rtol=1e-9, atol=0)).any():
        raise DataError(f"'{fpc.name}' varies within {labels[strata[differs.argmax()]]}. Give each stratum one fpc.")
    if shared.max() <= 1:
        return shared
    if (is_short := shared < sampled).any():
        first = int(is_short.argmax())
        raise DataError(
            f"'{fpc.name}' gives {labels[first]} a population of {shared[first]:g}, but {sampled[first]} units were "
            "drawn from it. Give either sizes or shares throughout."
        )
    return sampled / shared
