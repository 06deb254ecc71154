"""An additive model with its rows: its degrees of freedom, its dispersion and its tests."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import linalg

from rglm.arrays import Array, block_diagonal
from rglm.model.coefficients import Coefficients
from rglm.model.fit import statistic
from rglm.model.rows import RowValues
from rglm.models.gam.model import AdditiveModel
from rglm.models.gam.significance import test_of_penalised, test_of_smooth
from rglm.models.irls import ExponentialFamilyRows
from rglm.remembered import remembered
from rglm.solver.control import as_control
from rglm.solver.profile import restricted
from rglm.solver.smoothing.solve import Estimate
from rglm.solver.solve import solve
from rglm.threads import numerics

_VAGUE = 0.1  # the least precision of a log smoothing parameter, where the likelihood is flat in it
_CERTAIN = 25  # a linear predictor this far out is a mean within 1e-11 of its limit


class AdditiveFit(ExponentialFamilyRows, AdditiveModel):
    needs = "an additive model with its rows"
    estimate: Estimate

    @remembered
    def _covariance(self) -> Array:
        with numerics():
            return self.solution.covariance_root @ self.solution.covariance_root.T

    @statistic
    def edf(self) -> Array:
        variances = np.einsum("ij,ij->i", self.solution.covariance_root, self.solution.covariance_root)
        return ~self.solution.aliased - variances * self.estimate.total

    @statistic
    def reference_edf(self) -> Array:
        total = self.estimate.total
        return ~self.solution.aliased - total * (self._covariance**2 @ total)

    @statistic
    def corrected_edf(self) -> float | None:
        """Wood, Pya and Saefken (2016), JASA 111, 1548, section 4. It is at most the reference degrees of freedom."""
        estimate, root = self.estimate, self.solution.covariance_root
        if estimate.curvature is None:
            return None
        with numerics():
            precisions, axes = np.linalg.eigh(estimate.curvature)
            moves = axes[:, precisions > 0].T @ estimate.slopes / np.sqrt(precisions[precisions > 0, None])
            of_mean = np.vdot(moves @ self._gram, moves) / self.coefficients.dispersion
            root = root @ linalg.rq(self._to_usual @ root, mode="economic")[1].T
            kept, of_spread = np.eye(root.shape[1]) - root.T * estimate.total @ root, 0.0
            for penalty in (axes / np.sqrt(np.maximum(precisions, 0) + _VAGUE)).T @ estimate.each:
                change = np.triu(root.T * penalty @ root)
                change[np.diag_indices_from(change)] /= 2
                of_spread += np.vdot(kept @ change, change)
        return float(min(self.rank + of_mean + of_spread, self.reference_edf.sum()))

    @property
    def _to_usual(self) -> Array:
        smooths = self.design.smooth_columns.values()
        blocks = [np.eye(each.width) if each.to_usual is None else each.to_usual for each, _ in smooths]
        whole = block_diagonal([np.eye(self.design.is_parametric.sum()), *blocks])
        return self.design.layout.uncentre(whole)[~self.solution.aliased] if not self.solution.null else whole

    @remembered
    def _gram(self) -> Array:
        return self.sum(lambda rows: rows.block.products(rows.final_weight, rows.block.y)).gram()

    @statistic
    def smooth_tests(self) -> Array:
        coefficients, solution, total = self.coefficients, self.solution, self.estimate.total
        smooths, scale, tests = self.design.smooth_columns.values(), coefficients.dispersion, []
        variances = np.zeros(len(total))
        for smooth, columns in smooths:
            variances[columns] = 1 / total[columns] if smooth.basis is None and total[columns].all() else 0
        with numerics():
            for smooth, own in smooths:
                beta, gram, covariance = (
                    solution.beta[own] / math.sqrt(scale),
                    self._gram[own, own],
                    self._covariance[own, own],
                )
                if coefficients.diverging[own].any() or not (scale > 0 and gram.any()):
                    tests.append((math.nan,) * 3)
                elif total[own].all():
                    tests.append(
                        test_of_penalised(beta, own, self._gram, self._covariance, total, variances, coefficients.df)
                    )
                else:
                    usual = np.eye(len(beta)) if smooth.to_usual is None else smooth.to_usual
                    tests.append(
                        test_of_smooth(beta, gram, covariance, usual, self.reference_edf[own].sum(), coefficients.df)
                    )
        return np.reshape(tests, (-1, 3))

    @statistic
    def coefficients(self) -> Coefficients:
        if scale := self.options["scale"] or self.family.dispersion:
            return Coefficients(self.design.names, self.solution, scale)
        df = self.nobs - self.rank
        scale = self.estimate.scale if self.options.get("family") == "tw" else None  # as in mgcv, the criterion's own
        return Coefficients(self.design.names, self.solution, scale or self._fletchers(df), df)

    def _fletchers(self, df: float) -> float:
        """Pearson's estimate, steadied for skewed responses. Fletcher (2012), Biometrika 99, 230."""
        if self.family.is_least_squares:
            return self.deviance / df
        variance = self.family.variance

        def sums(rows: RowValues) -> Array:
            step, is_counted = 1e-5 * np.abs(rows.mu), rows.final_weight > 0
            skews = (variance(rows.mu + step) - variance(rows.mu - step)) / (2 * step * variance(rows.mu))
            return np.nansum(
                np.array([rows.pearson_residual**2, skews * rows.response_residual])[:, is_counted], axis=1
            )

        squares, skew = self.sum(sums)
        return float(squares / df / (1 + max(skew / self.nobs, -0.9)))

    @statistic
    def log_likelihood(self) -> float:
        """As in mgcv, a Gamma fit's is at its estimate of the dispersion."""
        if self.family.family != "Gamma":
            return vars(ExponentialFamilyRows)["log_likelihood"].compute(self)
        scale = self.estimate.scale or self.coefficients.dispersion
        return self._log_likelihood(self.solution.eta_at_limit, scale * self.observations.totals.weight)

    @statistic
    def null_deviance(self) -> float:
        family, rows, columns = self.family, self.observations, np.flatnonzero(self.design.assign < 0)
        if not self.design.recipe.offsets:
            mean = np.array([rows.totals.mean]) if len(columns) else family.link.linkinv(np.zeros(1))
            return rows.counted.reduce(lambda block: float(block.prior_weights @ family.unit_deviance(block.y, mean)))
        layout = self.design.layout.select(columns)
        return solve(restricted(rows.counted, columns), layout, family, rows.totals, as_control(None)).deviance

    @statistic
    def adjusted_r_squared(self) -> float:
        mean = self.observations.totals.mean

        def sums(rows: RowValues) -> Array:
            both = np.nan_to_num([rows.response_residual, rows.block.y - mean]) * np.sqrt(rows.block.prior_weights)
            return np.array([both.sum(axis=1), np.einsum("ij,ij->i", both, both)])

        totals, squares = self.sum(sums)
        left, whole = squares - totals**2 / self.nobs
        return float(1 - left / whole * (self.nobs - 1) / self.df_residual) if whole else math.nan

    @statistic
    def fits_perfectly(self) -> bool:
        """Only a vast error shows it. A steep curve that the data pin down is an ordinary fit."""
        solution, family = replace(self.solution, divergence=None), self.family
        if not family.asymptotes or np.abs(solution.covariance_root[~self.design.is_parametric]).max(initial=0) < 10:
            return False
        return bool(
            self.observations.counted.reduce(lambda b: np.abs(b.times(solution.beta)).max(initial=0), max) > _CERTAIN
        )
