"""The estimate: coefficients, their covariance, and any linear combination of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import AbsorbedEffects, GroupEffects, needs_errors_of_effects
from rglm.blocks.layout import Layout
from rglm.blocks.quadratic import QuadraticForm
from rglm.errors import ArgumentError
from rglm.families.family import Family
from rglm.model.combinations import Combinations
from rglm.remembered import remembered
from rglm.solver.algebra import triangle
from rglm.solver.mixed.effects import RandomEffects
from rglm.solver.records import solution_from_record, solution_to_record
from rglm.solver.solution import Solution
from rglm.threads import numerics

_NO_PULL = 1e-9  # a separated row leaves less than this in a gradient
_CANCELLED = 1e-12  # a sum under this share of its terms is zero


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The solver works on centred columns, with finite values for aliased and diverging ones. None of that shows here.

    `df` is that of the t distribution for an estimate, and is infinite where the dispersion is known.
    """

    names: pd.Index
    _solution: Solution
    dispersion: float = 1.0
    df: float = math.inf
    _other_covariance: tuple[Array, Array] | None = None  # as factors, in place of the solution's
    _lacks_diverging: bool = False  # the user's matrix cannot say how diverging coefficients vary together
    _own_root: Array | None = None  # of the model's covariance, where that is not the dispersion over X'WX
    _slopes_of_covariance: Callable[[], Array] | None = None
    _errors: str = ""  # the name of its own covariance, for a kind of model that has a choice of them
    listed: int | None = None  # how many `coef` shows, where it leaves out the last, such as thresholds
    covered: int | None = None  # the same for `vcov`

    @remembered
    def values(self) -> Array:
        """NaN for an aliased column, and infinite, or NaN if it has no sign, for a diverging one."""
        solution = self._solution
        values = solution.layout.uncentre(solution.beta)
        if solution.divergence:
            with numerics():
                values += solution.limits_of(np.eye(len(values)))
        if solution.null:
            values[solution.aliased] = np.nan
        return values

    @remembered
    def aliased(self) -> Array:
        return self._solution.aliased

    @property
    def diverging(self) -> Array:
        return ~np.isfinite(self.values) & ~self.aliased

    @property
    def rank(self) -> int:
        return self._solution.rank

    @property
    def is_separated(self) -> bool:
        return self._solution.divergence is not None

    @property
    def is_nearly_separated(self) -> bool:
        return self._solution.is_unresolved

    @property
    def has_own_covariance(self) -> bool:
        return self._other_covariance is None

    @property
    def follows_dispersion(self) -> bool:
        return self.has_own_covariance and self._own_root is None and not self.random_effects

    @property
    def group_effects(self) -> GroupEffects | None:
        return self._solution.effects

    @property
    def random_effects(self) -> RandomEffects | None:
        return effects if isinstance(effects := self._solution.effects, RandomEffects) else None

    @property
    def has_own_df(self) -> bool:
        """Whether each estimate has Satterthwaite's degrees of freedom."""
        return self.has_own_covariance and self._slopes_of_covariance is not None

    @property
    def name_of_errors(self) -> str:
        return self._errors if self.has_own_covariance else ""

    def with_errors(self, name: str, df: float, root: Array | None) -> Coefficients:
        """With another covariance as its own, given a root of it for the stored columns."""
        return replace(self, df=df, _own_root=root, _other_covariance=None, _errors=name)

    def residual_df(self, usual: float) -> float:
        """For F and t tests. Errors that have a name, such as clustered ones, have their own."""
        return self.df if self._errors and self.df < math.inf else usual

    def with_df(self, df: float) -> Coefficients:
        return replace(self, df=df, _slopes_of_covariance=None)

    def _combinations(self, estimates: Array, left: Array, right: Array) -> Combinations:
        return Combinations(estimates, left, right, self.df, self._slopes_of_covariance if self.has_own_df else None)

    @remembered
    def each(self) -> Combinations:
        """The coefficients themselves."""
        (left, right), uncentre = self._factors, self._solution.layout.uncentre
        own = uncentre(left)
        return self._combinations(self.values, own, own if right is left else uncentre(right))

    @property
    def unscaled_root(self) -> Array:
        """Times its transpose, the inverse of X'WX."""
        return self._solution.layout.uncentre(self._solution.covariance_root)

    def combine(self, functions: Array, lenient: bool = False) -> Combinations:
        """Estimate linear functions, one for each row. Those that the data cannot estimate are NaN.

        If `lenient`, a function that leaves out the aliased columns is taken as the summary shows it, with those at 0.
        """
        solution = self._solution
        with numerics():
            stored = solution.layout.stored_rows(functions)
            estimates = stored @ solution.beta + solution.limits_of(functions)
            is_known = self.is_estimable(functions) | (lenient & ~functions[:, self.aliased].any(axis=1))
            return self.by_delta_method(np.where(is_known, estimates, np.nan), stored)

    def by_delta_method(self, estimates: Array, gradients: Array) -> Combinations:
        """Any estimates, given their gradients as sums of the rows of blocks."""
        self._check_covered(np.isfinite(estimates), lambda columns: np.abs(gradients[:, columns]) > _NO_PULL)
        left, right = self._factors
        own = gradients @ left
        return self._combinations(estimates, own, own if right is left else gradients @ right)

    def of_estimates(self, estimates: Combinations) -> Coefficients:
        """Other estimates as coefficients in their own right, so that they can be combined in turn."""
        count, values = len(estimates.estimates), np.nan_to_num(estimates.estimates, posinf=0, neginf=0)
        solution = Solution(Layout(count, np.arange(count)), values, estimates.left, math.nan)
        return Coefficients(
            pd.RangeIndex(count), solution, df=self.df, _other_covariance=(estimates.left, estimates.right)
        )

    def is_estimable(self, functions: Array) -> Array:
        return self._solution.is_estimable(functions)

    def diverging_together(self, columns: Array) -> Array:
        """The most of these columns whose differences are finite."""
        assert self._solution.divergence
        directions = self._solution.divergence.null.directions[columns]
        courses = (directions / np.abs(directions).max(axis=0).clip(1e-300)).round(6)
        group = np.unique(courses, axis=0, return_inverse=True)[1].ravel()
        return columns[group == np.bincount(group).argmax()]

    # Other covariances

    @remembered
    def _factors(self) -> tuple[Array, Array]:
        if self._other_covariance:
            return self._other_covariance
        if self._own_root is not None:
            return self._own_root, self._own_root
        root = self._solution.covariance_root
        root = root if self.dispersion == 1 else root * math.sqrt(self.dispersion)
        return root, root

    def with_vcov(self, matrix: Array) -> Coefficients:
        """With the user's covariance matrix, which need not cover the coefficients that are not finite."""
        centre, undefined = self._solution.layout.centre, ~np.isfinite(self.values)
        matrix = np.where(undefined | undefined[:, None], 0, matrix)
        left = centre(np.eye(len(matrix)))
        return replace(self, _other_covariance=(left, centre(matrix)), _lacks_diverging=self.is_separated)

    def is_estimate_of(self, other: Coefficients) -> bool:
        return self._solution is other._solution

    def _check_covered(self, is_finite: Array, weights_of_diverging: Callable[[Array], Array]) -> None:
        if self._lacks_diverging and weights_of_diverging(np.flatnonzero(self.diverging))[is_finite].any():
            raise ArgumentError(
                "This is a finite contrast of diverging coefficients, whose variance no matrix can hold. Give vcov as "
                "a type such as 'HC3' or clusters such as '~ id', or choose a baseline that has events with relevel."
            )

    def whitened(self, block: Block) -> Block:
        """The rows on columns for which X'WX is the identity."""
        return block.with_columns(block.project(self._solution.covariance_root))

    def for_meat(self, block: Block) -> Block:
        """The rows on which to sum the meat of a sandwich. Factors stay codes, unless that would lose digits."""
        return self.whitened(block) if self._solution.is_ill_conditioned else block

    def with_meat(self, meat: Array, is_whitened: bool = False) -> Coefficients:
        """With the sandwich whose bread is the inverse of X'WX."""
        root = self._solution.covariance_root
        with numerics():
            return replace(self, _other_covariance=(root, root @ (meat if is_whitened else self._whitened_meat(meat))))

    def with_own_meat(self, meat: Array) -> Coefficients:
        """The same, for a model whose own covariance is that sandwich. The meat must be a sum of squares."""
        effects, axes = np.linalg.eigh(self._whitened_meat(meat))
        return replace(self, _own_root=self._solution.covariance_root @ axes * np.sqrt(np.maximum(effects, 0)))

    def design_effects(self, meat: Array) -> float:
        """The sum, over independent directions, of the sandwich's variance over that of its bread."""
        return float(np.trace(self._whitened_meat(meat)))

    def _whitened_meat(self, meat: Array) -> Array:
        root = self._solution.covariance_root
        return meat if self._solution.is_ill_conditioned else root.T @ meat @ root

    # Values for the rows of a block

    def eta(self, block: Block, is_new: bool = True) -> Array:
        """The linear predictor. It is NaN in a new row for which an aliased column matters."""
        return self._solution.eta_of_new(block) if is_new else self._solution.eta_of_fitted(block)

    def blocks(self, block: Block) -> list[Block]:
        """The rows, for each linear predictor."""
        return [block]

    def etas(self, block: Block, is_new: bool = True) -> Array:
        return np.array([self.eta(each, is_new) for each in self.blocks(block)])

    def pushes(self, block: Block) -> Array:
        """The part of the linear predictor that stands for infinity."""
        assert self._solution.divergence
        return self._solution.divergence.push.moves(block)

    def mean(self, family: Family, eta: Array) -> Array:
        return self._solution.mean(family, eta)

    def diverges(self, block: Block) -> Array:
        return self._solution.diverges(block)

    @remembered
    def _variance_of_eta(self) -> QuadraticForm:
        left, right = self._factors
        return QuadraticForm(left, self._solution.is_ill_conditioned, right)

    def errors_of(self, block: Block, eta: Array) -> Array:
        """A diverging prediction has an infinite error, and one with no exposure has none."""
        if self.group_effects and block.members is not None:
            errors = np.sqrt(self.group_effects.variance_of_eta(block, *self._factors, self.dispersion))
        else:
            errors = np.sqrt(self._variance_of_eta(block))
        if self.is_separated:
            errors[self.diverges(block)] = np.inf
            self._check_covered(np.isfinite(errors), lambda columns: block.select(columns).matrix().T)
        return errors if math.isfinite(eta.sum()) else np.where(np.isfinite(eta), errors, 0 * np.sign(eta))

    def variance_of_new_groups(self, block: Block) -> Array:
        effects = self.random_effects
        return effects.variance_of_new(block) if effects and block.members is not None else np.zeros(len(block))

    def errors_of_blend(self, gradient: Sequence[tuple[Block, Array]]) -> Array:
        """For values whose gradient is, row by row, the sum of some blocks' rows times their multipliers."""
        if isinstance(self.group_effects, AbsorbedEffects) and _moves_effects(gradient):
            raise needs_errors_of_effects("The error of this for each row", "its avg_ function, or type='link'")
        if len(gradient) == 1:
            return np.abs(gradient[0][1]) * np.sqrt(self._variance_of_eta(gradient[0][0]))
        sides = self._factors[: 2 - self.has_own_covariance]
        spreads = [sum(block.project(side) * multiplier for block, multiplier in gradient) for side in sides]
        return np.sqrt(np.einsum("ij,ij->j", spreads[0], spreads[-1]))

    def share_of(self, chosen: Array, origin: Array) -> tuple[Callable[[Block], Array], Callable[[Block], Array]]:
        """What some columns add to the linear predictor beyond their part of the row `origin`, and its error."""
        solution, diverges = self._solution, self.diverging[chosen].any()
        beta = chosen * (self._near_limit if diverges else solution.beta)
        left, right = (factor * chosen[:, None] for factor in self._factors)
        if self.has_own_covariance:  # as few columns as there are coefficients
            left = right = np.zeros((len(chosen), chosen.sum()))
            left[chosen] = triangle(self._factors[0][chosen].T).T
        variance, at_origin = QuadraticForm(left, partner=right), left @ (origin @ right)

        def values(block: Block) -> Array:
            shares = block.times(beta) - origin @ beta
            return np.where(solution.cannot_estimate(block), np.nan, shares) if solution.null else shares

        def errors(block: Block) -> Array:
            variances = variance(block) - 2 * block.times(at_origin) + origin @ at_origin
            return 0 * values(block) + (np.inf if diverges else np.sqrt(np.maximum(variances, 0)))

        return values, errors

    def eta_at(self, origin: Array) -> float:
        return float(origin @ self._near_limit)

    @property
    def _near_limit(self) -> Array:
        solution = self._solution
        return solution.beta + (solution.divergence.push.direction if solution.divergence else 0)

    # Keeping them without the rows

    def without_rows(self) -> Coefficients:
        slopes = self._slopes_of_covariance and partial(np.array, self._slopes_of_covariance())
        return replace(self, _solution=self._solution.without_rows(), _slopes_of_covariance=slopes)

    def to_record(self) -> dict[str, Any]:
        solution = solution_to_record(self._solution.without_rows())
        record = {"names": list(self.names), **solution, "dispersion": float(self.dispersion), "df": float(self.df)}
        record |= {"slopes_of_covariance": self._slopes_of_covariance()} if self._slopes_of_covariance else {}
        record |= {"errors": self._errors} if self._errors else {}
        return record if self._own_root is None else record | {"own_root": self._own_root}

    @staticmethod
    def from_record(record: dict[str, Any], names: pd.Index, layout: Layout) -> Coefficients:
        if record["names"] != list(names):
            raise ValueError("its coefficients are not those of its formula")
        solution, root = solution_from_record(record, layout), record.get("own_root")
        if root is not None and np.shape(root) != solution.covariance_root.shape:
            raise ValueError("its covariance is not that of its coefficients")
        slopes = partial(np.array, record["slopes_of_covariance"]) if "slopes_of_covariance" in record else None
        dispersion, df = float(record["dispersion"]), float(record["df"])
        own: Any = {"_own_root": root, "_slopes_of_covariance": slopes, "_errors": str(record.get("errors", ""))}
        return Coefficients(names, solution, dispersion, df, **own)


def _moves_effects(gradient: Sequence[tuple[Block, Array]]) -> bool:
    """The groups' effects cancel from a difference within groups."""
    grouped = [(block.members, multiplier) for block, multiplier in gradient if block.members is not None]
    if any(not np.array_equal(members, grouped[0][0]) for members, _ in grouped):
        return True
    multipliers = np.array([multiplier for _, multiplier in grouped])
    return bool(np.any(np.abs(multipliers.sum(axis=0)) > _CANCELLED * np.abs(multipliers).sum(axis=0)))
