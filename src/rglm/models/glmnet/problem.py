"""From a model's rows and options to the solver's terms, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, ConvergenceError, SeparationWarning, as_numbers, listing, suggestion, warn
from rglm.families.family import Family
from rglm.model.observations import Observations
from rglm.solver.lasso.deviances import NO_FOLD, Deviances
from rglm.solver.lasso.path import Net, Paths, solve_paths
from rglm.solver.lasso.slabs import Arrangement, Slab, slab_of
from rglm.sources.memory import MemorySource

INTERCEPT = "(Intercept)"
_MOST_SUMMED = 2_000  # columns of a matrix. With more, only those that are active are summed
_SLAB_ROWS, _ROWS_OF_FOLDS = 12_800, 2_560  # with folds, each row has a predictor for every one of them


class Problem:
    """The columns are the formula's, or else those of a `matrix` with a row for each that was kept."""

    def __init__(
        self,
        observed: Observations,
        matrix: Any,
        names: list[str],
        family: Family,
        options: Mapping[str, Any],
        folds: Array | None = None,
    ) -> None:
        design, source, self.rows, self.family = observed.design, observed.source, observed.totals.rows, family
        intercept, self.width = has_intercept(observed, options), len(names)
        self.slabs: Any
        if matrix is None:
            arrange = Arrangement(design.layout, design.terms.intercept, intercept)
            self.order, self.centres, self.disjoint = arrange.order, arrange.centres, arrange.disjoint
            if folds is not None and isinstance(source, MemorySource):
                self.slabs = MemorySource(list(source.alongside(folds, arrange)), source.rows)
            else:
                self.slabs = source.map(arrange)  # type: ignore[arg-type]
            if self.width - self.disjoint > self.rows and not source.is_lazy:
                self.slabs = self.slabs.reduce(lambda slab: slab, Slab.joined)
        else:
            assert isinstance(source, MemorySource)
            self._arrange_matrix(source, matrix, intercept, folds)
        factors = _factors(options["penalty_factor"], names[1:], None if matrix is not None else observed)
        ratio = options["lambda_min_ratio"] or (0.01 if self.rows < self.width - 1 else 1e-4)
        lambdas = None if options["lambda_"] is None else np.array(options["lambda_"], float)
        factors = np.append(0, factors)[self.order]
        self.net = Net(options["alpha"], factors, options["standardize"], intercept, lambdas, options["nlambda"], ratio)

    def _arrange_matrix(self, source: MemorySource, matrix: Any, intercept: bool, folds: Array | None) -> None:
        block, count = source.reduce(lambda block: block, Block.joined), matrix.shape[0]
        self.order, self.centres, self.disjoint = np.arange(self.width), np.zeros(self.width), 0
        if sparse.issparse(matrix):
            slab = slab_of(block, np.ones((1, count)), sparse.csc_array(matrix), folds)
        else:
            counted, dense = np.flatnonzero(block.prior_weights), np.ones((self.width, count))
            if intercept:
                sample = np.sort(matrix[counted[:: len(counted) // 9 + 1]], axis=0)
                self.centres[1:] = sample[len(sample) // 2]
            np.subtract(matrix.T, self.centres[1:, None], out=dense[1:])
            slab = slab_of(block, dense, None, folds)
        if self.width > min(self.rows, _MOST_SUMMED):
            self.slabs = slab
        else:
            size = max(_SLAB_ROWS if folds is None else _ROWS_OF_FOLDS, 8 * self.width)
            pieces = 1 if sparse.issparse(matrix) else -(-len(slab) // size)
            parts = [slab.take(slice(len(slab) * n // pieces, len(slab) * (n + 1) // pieces)) for n in range(pieces)]
            self.slabs = MemorySource(parts, source.rows)

    def deviances(self, left_out: Any = (NO_FOLD,)) -> Deviances:
        return Deviances(self.slabs, self.family, np.array(left_out), self.width, self.disjoint)

    def solve(self, left_out: Any = (NO_FOLD,), lambdas: Any = None) -> Paths:
        net = self.net if lambdas is None else self.net._replace(lambdas=np.array(lambdas))
        paths = solve_paths(self.deviances(left_out), net, self.rows)
        if paths.failed_at is not None:
            reason = (
                f"No minimum was found at lambda = {paths.failed_at:.4g}"
                f"{' without one of the folds' * (len(left_out) > 1)}. Some means may be at the edge of their range"
            )
            if not paths.lambdas or lambdas is not None:
                raise ConvergenceError(f"{reason}: use a larger penalty, or another link.")
            warn(f"{reason}, so the path ends at {paths.lambdas[-1]:.4g}.")
        if paths.diverges and left_out[0] == NO_FOLD:
            warn(
                "Separation: columns with no penalty fit some rows perfectly, so their coefficients are large and "
                "arbitrary. Give them a penalty.",
                SeparationWarning,
            )
        return paths

    def coefficients(self, paths: Paths) -> Array:
        """The first fit's, for the user's columns, with a row for each penalty."""
        beta = paths.beta(0)
        beta[:, 0] -= beta @ self.centres
        return beta.take(np.argsort(self.order), axis=1)


def has_intercept(observed: Observations, options: Mapping[str, Any]) -> bool:
    return bool(observed.design.terms.intercept if options["intercept"] is None else options["intercept"])


def _factors(given: Any, names: list[str], observed: Observations | None) -> Array:
    """One for each column. By name, a term stands for all its columns, and the rest have 1."""
    factors = np.ones(len(names))
    if isinstance(given, Mapping):
        places: dict[str, Any] = {}
        if observed:
            terms, assign = observed.design.terms, observed.design.assign
            places = {label: assign[assign >= 0] == term for term, label in enumerate(terms.labels)}
        places |= {name: place for place, name in enumerate(names)}
        for name in sorted(given, key=lambda name: isinstance(places.get(name), int)):  # a column overrides its term
            if name not in places:
                raise ArgumentError(
                    f"penalty_factor names '{name}', which is no column or term. {suggestion(name, places)}"
                )
            factors[places[name]] = given[name]
    elif given is not None:
        factors = np.array(given, float)
        if len(factors) != len(names):
            raise ArgumentError(
                f"penalty_factor has {len(factors)} values, and there are {len(names)} columns ({listing(names)}). "
                "Give one for each, or a dict by name."
            )
    if not (np.isfinite(factors) & (factors > 0)).any():
        raise ArgumentError("No column is left to penalise. Add one, or use glm for a fit without a penalty.")
    return factors


def plain_factors(given: Any) -> dict[str, float] | list[float] | None:
    if given is None:
        return None
    if isinstance(given, pd.Series) and given.index.inferred_type == "string":
        given = given.to_dict()
    values = as_numbers("penalty_factor", list(given.values()) if isinstance(given, Mapping) else given)
    if values.ndim != 1 or not (values >= 0).all():
        raise ArgumentError("penalty_factor must be a list or a dict of numbers, each 0 or more, or infinite.")
    return dict(zip(map(str, given), values.tolist(), strict=True)) if isinstance(given, Mapping) else values.tolist()


def as_penalties(argument: str, given: Any) -> Array:
    values = np.atleast_1d(as_numbers(argument, given))
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise ArgumentError(f"{argument} must be one or more finite numbers, each 0 or more.")
    return values
