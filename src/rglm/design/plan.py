"""R's columns for a set of terms, and how a block stores them."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arrays import Array
from rglm.blocks.layout import Layout, Piece
from rglm.design import limits
from rglm.design.contrasts import Contrast
from rglm.design.formulaic_hooks import term_columns
from rglm.design.terms import Terms
from rglm.errors import LimitError

Product = tuple[tuple[int, int], ...]  # numeric variables, each with one of its columns

_GROUP_CELLS = 128  # small factors share a code up to here, so that fewer pairs of codes must be crossed
_SINGLE_GROUP_CELLS = 4096  # with just one code there are no pairs at all
_DENSE_CODING = 2**16
_SMALL_MATRIX = 30_000  # below this many entries, calls cost more than arithmetic and dummies are faster than codes


class Variable(NamedTuple):
    """A factor, which has levels and a contrast, or else numeric columns."""

    label: str
    suffixes: tuple[str, ...]  # the levels, or the names of the columns
    contrast: Contrast | None = None
    is_logical: bool = False


class DenseColumn(NamedTuple):
    numbers: Product
    factors: tuple[int, ...] = ()
    by_cell: Array | None = None


class Column(NamedTuple):
    name: str
    term: int  # -1 for the intercept
    parts: tuple[tuple[int, int, bool], ...] = ()  # variable, which of its columns, and whether by contrasts


@dataclass(frozen=True, eq=False)
class Plan:
    columns: tuple[Column, ...]
    layout: Layout
    dense: tuple[DenseColumn, ...]
    groups: tuple[tuple[int, ...], ...]
    multipliers: tuple[Product, ...]

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index([column.name for column in self.columns])


def plan_for(terms: Terms, variables: tuple[Variable | None, ...], rows: int) -> Plan:
    """Plans hold nothing that was learnt but levels, so they can be shared between fits."""
    return _plan(terms, variables, 2 ** max(rows, 1).bit_length())


def contrasted(terms: Terms, is_factor: Sequence[bool]) -> list[dict[int, bool]]:
    """R's rule: a factor gets contrasts if its term without it is empty or lies within an earlier term."""
    earlier: set[frozenset[int]] = {frozenset()}
    codings = []
    for term in terms.terms:
        rests = {variable: frozenset(term) - {variable} for variable in term if is_factor[variable]}
        codings.append({v: rest in earlier or any(rest <= other for other in earlier) for v, rest in rests.items()})
        earlier.add(frozenset(term))
    if not terms.intercept and (first := next((coding for coding in codings if coding), None)):
        first[min(first)] = False
    return codings


@lru_cache(maxsize=32)
def _plan(terms: Terms, given: tuple[Variable | None, ...], rows: int) -> Plan:
    variables = [variable or Variable("", ()) for variable in given]
    codings = contrasted(terms, [variable.contrast is not None for variable in variables])
    width = _checked_width(terms, variables, codings)
    is_small = rows * width <= _SMALL_MATRIX and width <= 50
    columns = [Column("(Intercept)", -1)] if terms.intercept else []
    dense = {0: DenseColumn(())} if terms.intercept else {}
    coded: list[tuple[tuple[int, ...], Product, Array, Any]] = []
    for number, (term, coding) in enumerate(zip(terms.terms, codings, strict=True)):
        first, factors = len(columns), tuple(coding)
        matrices = {v: _coding(variables[v], by_contrasts) for v, by_contrasts in coding.items()}
        suffixes = [matrices[v][1] if v in coding else variables[v].suffixes for v in term]
        positions: dict[Product, list[int]] = defaultdict(list)
        for position, backwards in enumerate(itertools.product(*(range(len(s)) for s in reversed(suffixes))), first):
            chosen = list(zip(term, reversed(backwards), suffixes, strict=True))
            name = ":".join(variables[v].label + names[which] for v, which, names in chosen)
            columns.append(Column(name, number, tuple((v, which, coding.get(v, False)) for v, which, _ in chosen)))
            positions[tuple((v, which) for v, which, _ in chosen if v not in coding)].append(position)
        by_cell: Any = term_columns([matrix for matrix, _ in matrices.values()]) if factors else None
        for product, places in positions.items():
            if not factors:
                dense[places[0]] = DenseColumn(product)
            elif is_small or (product and len(places) <= 3):
                dense |= {p: DenseColumn(product, factors, c) for p, c in zip(places, by_cell.toarray().T, strict=True)}
            else:
                coded.append((factors, product, np.array(places), by_cell))
    sizes = [len(variable.suffixes) for variable in variables]
    groups = _grouped({factors for factors, *_ in coded}, sizes, rows)
    multipliers = tuple(dict.fromkeys(product for _, product, *_ in coded if product))
    layout = Layout(len(columns), np.array(sorted(dense), np.intp), _pieces(coded, groups, multipliers, sizes))
    return Plan(tuple(columns), layout, tuple(dense[place] for place in sorted(dense)), groups, multipliers)


def _coding(variable: Variable, by_contrasts: bool) -> tuple[Any, Sequence[str]]:
    if by_contrasts and variable.contrast:
        return variable.contrast.coding(variable.label, variable.suffixes)
    return sparse.eye_array(len(variable.suffixes), format="csr"), variable.suffixes


def _checked_width(terms: Terms, variables: Sequence[Variable], codings: Sequence[dict[int, bool]]) -> int:
    def count(variable: int, by_contrasts: bool) -> int:
        _, suffixes, contrast, _ = variables[variable]
        return (
            min(contrast.how_many or len(suffixes), len(suffixes) - 1) if by_contrasts and contrast else len(suffixes)
        )

    widths = [
        math.prod(count(v, coding.get(v, False)) for v in term)
        for term, coding in zip(terms.terms, codings, strict=True)
    ]
    cells = [math.prod(len(variables[v].suffixes) for v in coding) for coding in codings]
    for sizes, total, limit, what in (
        (widths, sum(widths), limits.COLUMNS, "columns"),
        (cells, max(cells, default=0), limits.CELLS, "cells"),
    ):
        if total > limit:
            raise LimitError(
                f"The model would have {total:,} {what}, and the limit is {limit:,}. The largest term is "
                f"'{terms.labels[sizes.index(max(sizes))]}', with {max(sizes):,}. If it is an identifier, leave it out; "
                "otherwise merge some of its levels."
            )
    return sum(widths) + terms.intercept


def _grouped(factor_sets: set[tuple[int, ...]], sizes: Sequence[int], rows: int) -> tuple[tuple[int, ...], ...]:
    """Each term's factors must lie in one group. Fewer groups make faster passes."""

    def cells(factors: set[int] | tuple[int, ...]) -> int:
        return math.prod(sizes[factor] for factor in factors)

    everything = {factor for factors in factor_sets for factor in factors}
    if everything and cells(everything) <= min(_SINGLE_GROUP_CELLS, rows // 16):
        return (tuple(sorted(everything)),)
    groups: list[set[int]] = []
    for factors in sorted(factor_sets, key=lambda factors: (-cells(factors), factors)):
        roomy = [group for group in groups if cells(group.union(factors)) <= max(_GROUP_CELLS, cells(group))]
        if roomy:
            min(roomy, key=lambda group: cells(set(factors) - group)).update(factors)
        else:
            groups.append(set(factors))
    if (total := sum(map(cells, groups))) > limits.CELLS:
        raise LimitError(f"The terms have {total:,} cells, and the limit is {limits.CELLS:,}. Cross fewer factors.")
    return tuple(tuple(sorted(group)) for group in groups)


def _pieces(
    coded: Sequence[tuple[tuple[int, ...], Product, Array, Any]],
    groups: Sequence[tuple[int, ...]],
    multipliers: Sequence[Product],
    sizes: Sequence[int],
) -> tuple[Piece, ...]:
    gathered: dict[tuple[int, int | None], list[tuple[Array, Any]]] = defaultdict(list)
    for factors, product, places, by_cell in coded:
        number, group = next((number, group) for number, group in enumerate(groups) if set(factors) <= set(group))
        shape = [sizes[factor] for factor in group]
        grid = dict(zip(group, np.unravel_index(np.arange(math.prod(shape)), shape, order="F"), strict=True))
        own_cell = np.ravel_multi_index([grid[f] for f in factors], [sizes[f] for f in factors], order="F")
        gathered[number, multipliers.index(product) if product else None].append((places, by_cell[own_cell]))
    pieces = []
    for (group_number, multiplier), parts in gathered.items():
        coding = sparse.csr_array(sparse.hstack([matrix for _, matrix in parts]))
        is_light = math.prod(coding.shape) <= _DENSE_CODING or coding.nnz > math.prod(coding.shape) / 4
        columns = np.concatenate([places for places, _ in parts])
        pieces.append(Piece(group_number, multiplier, columns, coding.toarray() if is_light else coding))
    return tuple(pieces)
