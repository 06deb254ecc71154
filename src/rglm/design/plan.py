"""How a block stores the columns that a model's spec defines."""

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

from rglm.arrays import Array
from rglm.blocks.layout import Layout, as_dense
from rglm.design.grouping import MOST_CODED_TERMS, CodedColumns, Product, group_factors, pieces_for
from rglm.design.materializer import columns_by_cell
from rglm.design.model_spec import crossed, members_of, spec_for
from rglm.design.terms import Terms
from rglm.design.variables import Variable, coded_terms, contrasted, suffixes_in_term
from rglm.errors import LimitError
from rglm.rlang import limits

_NARROW = 3  # a term this narrow is cheaper as numbers if it has a multiplier, or is one of a crowd
_MANY_NUMBERS = 24  # and so it is beside this many numeric columns, whose sums by cell cost more than a product
_FEW_DUMMIES = 1 / 3  # of the columns. With no more, one symmetric product of them all is quicker than sums by cell
_SMALL_MATRIX = 2**17  # below this many entries, calls cost more than arithmetic and dummies are faster than codes


class DenseColumn(NamedTuple):
    numbers: Product
    factors: tuple[int, ...] = ()
    by_cell: Array | None = None


class Column(NamedTuple):
    name: str
    term: int  # -1 for the intercept, and for an offset that is a column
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


@lru_cache(maxsize=32)
def _plan(terms: Terms, given: tuple[Variable | None, ...], rows: int) -> Plan:
    variables = [variable or Variable("", ()) for variable in given]
    is_factor = [variable.contrast is not None for variable in variables]
    codings = contrasted(terms, is_factor)
    widths = _checked_widths(terms, variables, codings)
    width, dummies = sum(widths) + terms.intercept, sum(itertools.compress(widths, codings))
    is_small = rows * width <= _SMALL_MATRIX and width <= 32
    is_all_dense = is_small or dummies <= _FEW_DUMMIES * sum(widths)
    is_crowded = sum(map(bool, codings)) > MOST_CODED_TERMS
    is_crowded |= sum(len(each.suffixes) for each in variables if not each.contrast) >= _MANY_NUMBERS
    columns: list[Column] = []
    dense: dict[int, DenseColumn] = {}
    coded: list[CodedColumns] = []
    numbers = [-1] * terms.intercept + [each[0] for each in coded_terms(terms, is_factor)]
    for number, row in zip(numbers, spec_for(terms, given).structure, strict=True):
        own, parts = _term(number, row, first=len(columns))
        columns += own
        for part in parts:
            if not part.factors:
                dense[int(part.places[0])] = DenseColumn(part.multiplier)
            elif is_all_dense or ((part.multiplier or is_crowded) and len(part.places) <= _NARROW):
                for place, by_cell in zip(part.places.tolist(), as_dense(part.by_cell).T, strict=True):
                    dense[place] = DenseColumn(part.multiplier, part.factors, by_cell)
            else:
                coded.append(part)
    sizes = [len(variable.suffixes) for variable in variables]
    groups = group_factors({part.factors for part in coded}, sizes, rows)
    multipliers = tuple(dict.fromkeys(part.multiplier for part in coded if part.multiplier))
    layout = Layout(len(columns), np.array(sorted(dense), np.intp), pieces_for(coded, groups, multipliers, sizes))
    return Plan(tuple(columns), layout, tuple(dense[place] for place in sorted(dense)), groups, multipliers)


def _term(number: int, row: Any, first: int) -> tuple[list[Column], list[CodedColumns]]:
    """The columns in one row of the spec's structure, and the same gathered by their numeric part."""
    members = members_of(row).values()
    factors = {place: (variable, by_contrasts) for place, variable, by_contrasts in members if variable.contrast}
    choices = [
        [(place, which, by_contrasts) for which in range(len(suffixes_in_term(variable, by_contrasts)))]
        for place, variable, by_contrasts in members
    ]
    columns = [Column(name, number, parts) for name, parts in zip(row.columns, crossed(choices), strict=True)]
    places = defaultdict(list)
    for place, column in enumerate(columns, first):
        places[tuple((v, which) for v, which, _ in column.parts if v not in factors)].append(place)
    by_cell = columns_by_cell(tuple(factors.values())) if factors else None
    return columns, [CodedColumns(tuple(factors), product, np.array(own), by_cell) for product, own in places.items()]


def _checked_widths(terms: Terms, variables: Sequence[Variable], codings: Sequence[dict[int, bool]]) -> list[int]:
    """Each term's columns, counted before anything is built, so that a model past the limits is refused at once."""

    def count(variable: int, by_contrasts: bool) -> int:
        return len(suffixes_in_term(variables[variable], by_contrasts))

    def refuse_above(limit: int, total: int, what: str, sizes: list[int]) -> None:
        if total > limit:
            raise LimitError(
                f"The model would have {total:,} {what}, and the limit is {limit:,}. The largest term is "
                f"'{terms.labels[sizes.index(max(sizes))]}', with {max(sizes):,}. If it names groups, write (1 | g) "
                "in lmer or glmer, or absorb it with y ~ x | g in feols or feglm. Otherwise merge some of its levels."
            )

    pairs = zip(terms.terms, codings, strict=True)
    widths = [math.prod(count(variable, coding.get(variable, False)) for variable in term) for term, coding in pairs]
    cells = [math.prod(len(variables[variable].suffixes) for variable in coding) for coding in codings]
    refuse_above(limits.COLUMNS, sum(widths), "columns", widths)
    refuse_above(limits.CELLS, max(cells, default=0), "combinations of levels", cells)
    return widths
