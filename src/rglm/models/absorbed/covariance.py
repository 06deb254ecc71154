"""fixest's covariances, and their corrections for small samples.

Bergé (2018), "Efficient estimation of maximum likelihood models with multiple fixed-effects: the R package FENmlm".
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import needs_errors_of_effects
from rglm.design.clusters import Clusters
from rglm.errors import ArgumentError, LimitError, check_number, choose, suggestion, warn
from rglm.inference.covariance import Covariance, by_name, coefficients_with
from rglm.inference.effects.averaging import delta_errors
from rglm.inference.sandwich import ROBUST_TYPES, check_has_residual_df, meat_of, sums_by_cluster
from rglm.model.coefficients import Coefficients
from rglm.model.result import Result, fit_of
from rglm.models.absorbed.fit import AbsorbedFit
from rglm.models.absorbed.model import GIVEN_CLUSTERS, AbsorbedModel
from rglm.report.tables.notes import name_of_errors
from rglm.solver.absorbed.within import TIGHT, Groups
from rglm.sources.memory import MemorySource
from rglm.sources.opening import outline
from rglm.threads import numerics

Columns = Callable[[Block], Block]
_WAYS = {"cluster": 1, "twoway": 2, "threeway": 3, "fourway": 4}  # by that many of the absorbed factors
_KINDS = {name.lower(): name for name in ROBUST_TYPES} | dict.fromkeys(("iid", "classical", "standard"), "iid")
_KINDS |= dict.fromkeys(("hetero", "white", "hc1"), "hetero")
_INDEFINITE = 1e-10  # a negative eigenvalue, as a share of the largest, that is more than rounding
_MOST_AVERAGES = 1_000
_NO_KEY = np.uint64(2**63 + 1)  # for a group that has no rows in a partition


@public
def ssc(
    K_adj: bool = True,
    K_fixef: str = "nonnested",
    K_exact: bool = False,
    G_adj: bool = True,
    G_df: str = "min",
    t_df: str | float = "min",
) -> dict[str, Any]:
    """The corrections for a small sample in `feols`, `fepois` and `feglm`. In R: `fixest::ssc`.

    Args:
        K_adj: Multiply the covariance by (n - 1)/(n - K), or for `"hetero"` by n/(n - K).
        K_fixef: The effects that K counts: `"nonnested"` in the clusters, `"full"` or `"none"`.
        K_exact: Leave out of K every redundant effect, and not only one for each factor after the first.
        G_adj: Multiply by G/(G - 1), for G clusters.
        G_df: With several ways of clustering, `"min"` for the least G, or `"conventional"` for each way's own.
        t_df: For clustered t tests, `"min"` for the least G - 1, `"conventional"` for n - K, or a number.

    Returns:
        A value for `ssc=`.

    Examples:
        >>> feols("bwt ~ smoke | race", births, "hetero", ssc=ssc(K_adj=False)).tidy()["std.error"].round(1).tolist()
        [110.8]
    """
    if not isinstance(t_df, str):
        check_number("t_df", t_df, least=1)
    return {
        "K_adj": bool(K_adj),
        "K_fixef": choose("K_fixef", K_fixef, ("nonnested", "full", "none")),
        "K_exact": bool(K_exact),
        "G_adj": bool(G_adj),
        "G_df": choose("G_df", G_df, ("min", "conventional")),
        "t_df": choose("t_df", t_df, ("min", "conventional")) if isinstance(t_df, str) else float(t_df),
    }


def as_ssc(given: Any) -> dict[str, Any]:
    if not (given is None or isinstance(given, Mapping)):
        raise ArgumentError("ssc must come from ssc(), as in ssc=ssc(K_adj=False).")
    return ssc(**{str(name).replace(".", "_"): value for name, value in (given or {}).items()})


def spelt(given: str, factors: list[str]) -> str:
    """One spelling for each covariance. `factors` are the texts of the absorbed ones."""
    left, tilde, right = (part.strip() for part in given.partition("~"))
    if tilde and left in ("", *_WAYS):
        return f"~ {right}"
    if ways := _WAYS.get(given):
        if len(factors) < ways:
            raise ArgumentError(f"vcov='{given}' clusters by absorbed factors, and there are too few. Give cluster=.")
        return "~ " + " + ".join(factors[:ways])
    if given.lower() not in _KINDS:
        known = ["iid", "hetero", *_WAYS, "HC2", "HC3"]
        raise ArgumentError(f"Unknown vcov {given!r}. {suggestion(given, known)} To cluster, write '~ id'.")
    return _KINDS[given.lower()]


@name_of_errors.register
def _name(model: AbsorbedModel, vcov: str) -> str:
    kind = spelt(vcov, [each.text for each in model.design.terms.grouped])
    if "~" in kind:
        ways = ["cluster"] if kind == GIVEN_CLUSTERS else re.split(r"\s*\+\s*", kind[2:].replace("`", ""))
        return f"Clustered ({' & '.join(ways)})"
    return {"iid": "IID", "hetero": "Heteroskedasticity-robust"}.get(kind, kind)


@dataclass(frozen=True, eq=False)
class Spread:
    """The covariance of sums of the rows' scores, each times its value in some columns."""

    fit: AbsorbedFit
    kind: str
    clusters: Clusters | None

    @staticmethod
    def of(fit: AbsorbedFit, vcov: str | None, cluster: Any = None) -> Spread:
        """With neither, the fit's own."""
        if vcov is None and cluster is None:
            vcov, cluster = fit.options["vcov"], fit.clusters
            if vcov == GIVEN_CLUSTERS and cluster is None:
                raise ArgumentError("The fit's clusters came as values, which a pickle leaves out. Give vcov='~ id'.")
        if cluster is None and "~" not in (vcov := spelt(vcov or "", [each.text for each in fit.design.terms.grouped])):
            return Spread(fit, vcov, None)
        clusters = Clusters.of(vcov if cluster is None else cluster, outline(fit.source.data), fit.source.is_lazy)
        return Spread(fit, clusters.text or GIVEN_CLUSTERS, clusters)

    def __call__(self, columns: Columns, mixture: Array) -> tuple[Array, float]:
        """Of the columns times a `mixture`, with the degrees of freedom of its t tests."""
        fit, options, values_of = self.fit, self.fit.options["ssc"], self.fit.row_values
        if self.kind != "iid":
            check_has_residual_df(fit.nobs - self._parameters([]))

        def mixed(block: Block) -> Block:
            return block.with_columns(columns(block).project(mixture))

        if self.kind == "iid":
            meat = fit.sum(lambda rows: mixed(rows.block).products(rows.weight, rows.weight)).gram()
            return meat * self.scale_of_plain, fit.plain.df
        if self.clusters is None:
            df = fit.nobs - self._parameters([])
            meat = meat_of(fit, "HC0" if self.kind == "hetero" else self.kind, mixed)
            return meat * (fit.nobs / df if self.kind == "hetero" and options["K_adj"] else 1), df

        def sums(block: Block, labels: Array, count: int) -> Array:
            return columns(block).sums_by(labels, count, values_of(block).score) @ mixture

        by_way = sums_by_cluster(fit, self.clusters, sums)
        fewest, total = min(len(totals) for _, totals in by_way), 0.0
        for way, totals in by_way:
            count = fewest if options["G_df"] == "min" else len(totals)
            total = total - (-1) ** len(way) * totals.T @ totals * (count / (count - 1) if options["G_adj"] else 1)
        df = fit.nobs - self._parameters(_nested(fit, self.clusters) if options["K_fixef"] == "nonnested" else [])
        t_df = {"min": fewest - 1, "conventional": df}.get(options["t_df"], options["t_df"])
        return np.array(total) * ((fit.nobs - 1) / df if options["K_adj"] else 1), t_df

    @property
    def scale_of_plain(self) -> float:
        """What multiplies the inverse of X'WX. fixest corrects even a known dispersion."""
        fit, options = self.fit, self.fit.options["ssc"]
        if fit.name == "feols" and options["K_adj"] and options["K_fixef"] != "none":
            return fit.plain.dispersion
        scale = fit.deviance / (fit.nobs - 1) if fit.name == "feols" else fit.plain.dispersion
        return scale * ((fit.nobs - 1) / (fit.nobs - self._parameters([]) or math.nan) if options["K_adj"] else 1)

    def _parameters(self, nested: list[int]) -> int:
        """fixest's K. Its rough count gives way to the exact one if it would leave no degrees of freedom."""
        fit, options = self.fit, self.fit.options["ssc"]
        counts, columns = [each.count - 1 for each in fit.design.groupings], fit.rank_of_columns
        if options["K_fixef"] == "none" or not counts:
            return columns
        spared, effects = sum(counts[factor] for factor in nested), sum(counts) + 1
        if options["K_exact"] or columns + effects - spared >= fit.nobs:
            effects = fit.rank_of_effects
        return columns + max(effects - spared, 1)

    def coefficients(self) -> Coefficients:
        plain, root, name = self.fit.plain, self.fit.solution.covariance_root, _name(self.fit, self.kind)
        if self.kind == "iid" or not root.size:
            scale = self.scale_of_plain
            return plain.with_errors(name, plain.df, None if scale == plain.dispersion else root * math.sqrt(scale))
        with numerics():
            meat, df = self(self.fit.within, root)
            return plain.with_errors(name, df if plain.df < math.inf else math.inf, self._root(root, meat))

    def _root(self, bread: Array, meat: Array) -> Array:
        """As in fixest, negative eigenvalues are set to zero (Cameron, Gelbach and Miller 2011)."""
        values, axes = np.linalg.eigh(meat)
        if values[0] >= -_INDEFINITE * values[-1]:
            return bread @ axes * np.sqrt(np.maximum(values, 0))
        warn(
            "These clusters give a covariance with negative eigenvalues, which were set to zero. The errors are then "
            "rough, and depend on the units of the predictors. Cluster in fewer ways, or in ways with more clusters."
        )
        layout = self.fit.design.layout
        values, axes = np.linalg.eigh(layout.uncentre(bread) @ meat @ layout.uncentre(bread).T)
        return layout.centre(axes * np.sqrt(np.maximum(values, 0)))[:, -len(meat) :]


def _nested(fit: AbsorbedFit, clusters: Clusters) -> list[int]:
    """The factors of which each group lies within one cluster, in some way of clustering."""
    counts = [each.count for each in fit.design.groupings]

    def keys_of(part: MemorySource) -> list[Array | None]:
        """For each way and factor, the key of each group, or None if some group has several."""
        members, found = np.hstack(part.reduce(lambda block: [np.asarray(block.members)])), []
        for keys, (codes, count) in itertools.product(clusters.keys(part.rows), zip(members, counts, strict=True)):
            own = np.full(count, _NO_KEY)
            own[codes] = keys
            found.append(own if np.array_equal(own[codes], keys) else None)
        return found

    def merged(left: Array | None, right: Array | None) -> Array | None:
        if left is None or right is None or ((left != right) & (left != _NO_KEY) & (right != _NO_KEY)).any():
            return None
        return np.where(left == _NO_KEY, right, left)

    found = fit.source.fold(keys_of, lambda a, b: list(map(merged, a, b)), clusters.columns) if counts else []
    return sorted({place % len(counts) for place, keys in enumerate(found) if keys is not None})


@by_name.register
def _by_name(model: AbsorbedModel, fit: Result, given: str | None, cluster: Any) -> Coefficients:
    if given is not None and spelt(given, [each.text for each in model.design.terms.grouped]) == model.options["vcov"]:
        return model.coefficients
    return Spread.of(fit_of(model, "Another covariance", AbsorbedFit), given, cluster).coefficients()


@delta_errors.register
def _delta_errors(model: AbsorbedModel, fit: Result, vcov: Covariance) -> Callable[[Array, Array], Array]:
    def errors(values: Array, gradients: Array) -> Array:
        of_columns, of_effects = np.split(gradients, [len(model.design.names)], axis=1)
        if not of_effects.any():
            return coefficients_with(fit, vcov).by_delta_method(values, of_columns).errors
        if not isinstance(vcov, str | None):
            raise needs_errors_of_effects("This average", "vcov='hetero' or '~ id' in place of a matrix")
        if len(values) > _MOST_AVERAGES:
            raise LimitError(f"With absorbed effects the limit is {_MOST_AVERAGES:,} averages. Choose a coarser by.")
        with numerics():
            whole = fit_of(model, "The error of this average", AbsorbedFit)
            variances = Spread.of(whole, vcov)(_influence(whole, of_columns.T, of_effects.T), np.eye(len(values)))[
                0
            ].diagonal()
            return np.where(np.isfinite(values), np.sqrt(variances), np.nan)

    return errors


def _influence(fit: AbsorbedFit, of_columns: Array, of_effects: Array) -> Columns:
    """How far each row's score moves some estimates with these gradients, by way of the effects too."""
    estimate = fit.estimate
    assert estimate
    root, groups = fit.solution.covariance_root, Groups.of(estimate.elimination.structure)
    beta = root @ (root.T @ (of_columns - estimate.regression.T @ of_effects))
    effects = estimate.elimination.solve(of_effects, TIGHT / 100)
    return lambda block: block.with_columns(estimate.within(block).project(beta) + groups.times(block, effects).T)
