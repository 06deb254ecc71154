"""The three fitters."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rglm.arguments import public, refuse_idle
from rglm.design.bars import with_powers
from rglm.design.clusters import Clusters
from rglm.errors import ArgumentError, FormulaError, choose, warn
from rglm.families.catalogue import FamilyLike, as_family, binomial, gaussian, poisson
from rglm.families.family import Family
from rglm.model.cautions import announced
from rglm.model.observations import Inherited, names_in_reach, observe
from rglm.models.absorbed.covariance import Spread, as_ssc, spelt
from rglm.models.absorbed.fit import AbsorbedFit, AbsorbedGlmFit, AbsorbedLinearFit, AbsorbedPoissonFit
from rglm.models.absorbed.removal import REMOVALS, solved
from rglm.models.absorbed.result import Absorbed
from rglm.progress import progress
from rglm.rlang.parser import parse_formula
from rglm.rlang.syntax import exact_text
from rglm.solver.control import as_control
from rglm.solver.solve import solve
from rglm.sources.opening import is_dask, outline
from rglm.threads import numerics

_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")
_NOT_BUILT = {
    r"~.*\|.*~": "instruments, which rglm does not fit. Use pyfixest or linearmodels for two-stage least squares",
    r"~[^|]*\|.*\w\s*\[": "varying slopes. For g[x], write factor(g):x before the bar and g after",
    r"(?<![\w.])l\(": "l(). Make the lag a column, by merging the data with itself on the unit and the period",
    r"^\s*c\(": "several responses. Fit each by itself, and give the list to modelsummary",
    r"(?<![\w.])(c?sw0?|mvsw)\(": "stepwise terms. Fit each model by itself, and give the list to modelsummary",
    r"(?<![\w.])sunab\(": "sunab(). Make a column of the periods since treatment, and cross it with the cohort",
}


@public
def feols(
    formula: str,
    data: Any = None,
    vcov: str | None = None,
    *,
    cluster: Any = None,
    ssc: Mapping[str, Any] | None = None,
    fixef_rm: str = "perfect_fit",
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> Absorbed:
    """Fit a linear model, absorbing the factors after a bar. In R: `fixest::feols`.

    Args:
        formula: As in `"y ~ x | a + b^c"`, where `b^c` has a group for each combination. The arguments that are not
            listed are those of `glm`.
        data: A pandas, polars, Arrow or Dask frame, or a dict of columns.
        vcov: The fit's errors: `"iid"` (the default), `"hetero"`, `"HC2"`, `"HC3"`, clusters such as `"~ a + b"`, or
            `"cluster"` or `"twoway"` for those of the first absorbed factors.
        cluster: Clusters, as in `vcovCL`. A row whose cluster is missing from its column is dropped.
        ssc: Corrections for a small sample, from `ssc`.
        fixef_rm: Which groups to remove: `"singleton"` for those of one row, `"infinite_coef"` for those whose outcomes
            are all 0 or all 1, `"perfect_fit"` for both, or `"none"`.

    Returns:
        The fit.

    Examples:
        >>> coef(feols("bwt ~ smoke | race", births)).round(1).tolist()
        [-428.7]
    """
    arguments = vcov, cluster, ssc, fixef_rm, weights, offset, subset, na_action, contrasts, env
    return _fitted(AbsorbedLinearFit, feols, formula, data, gaussian(), *arguments)


@public
def fepois(
    formula: str,
    data: Any = None,
    vcov: str | None = None,
    *,
    cluster: Any = None,
    ssc: Mapping[str, Any] | None = None,
    fixef_rm: str = "perfect_fit",
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> Absorbed:
    """Fit a Poisson model, absorbing the factors after a bar. In R: `fixest::fepois`.

    Args:
        formula: As in `feols`. The arguments that are not listed are those of that function.
        data: The response need not be a whole number, if the errors are robust or clustered.

    Returns:
        The fit, without any rows that are separated.

    Examples:
        >>> coef(fepois("ftv ~ smoke | race", births)).round(3).tolist()
        [-0.187]
    """
    arguments = vcov, cluster, ssc, fixef_rm, weights, offset, subset, na_action, contrasts, env
    return _fitted(AbsorbedPoissonFit, fepois, formula, data, poisson(), *arguments)


@public
def feglm(
    formula: str,
    data: Any = None,
    family: FamilyLike = gaussian,
    vcov: str | None = None,
    *,
    cluster: Any = None,
    ssc: Mapping[str, Any] | None = None,
    fixef_rm: str = "perfect_fit",
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> Absorbed:
    """Fit a generalised linear model, absorbing the factors after a bar. In R: `fixest::feglm`.

    Args:
        formula: As in `feols`. The arguments that are not listed are those of that function.
        data: As in R, it comes before the family.
        family: As in `glm`, or `"logit"` or `"probit"`.

    Returns:
        The fit, without any rows that are separated.

    Examples:
        >>> coef(feglm("low ~ smoke | race", births, "logit")).round(3).tolist()
        [1.116]
    """
    if isinstance(data, Family) or callable(data):
        raise ArgumentError("feglm takes the data before the family, as in R. Write data=... and family=...")
    family = binomial(family) if isinstance(family, str) and family in ("logit", "probit") else as_family(family)
    arguments = vcov, cluster, ssc, fixef_rm, weights, offset, subset, na_action, contrasts, env
    return _fitted(AbsorbedGlmFit, feglm, formula, data, family, *arguments)


def _fitted(
    kind: type[AbsorbedFit], fitter: Callable[..., Any], formula: Any, data: Any, family: Family, *given: Any
) -> Absorbed:
    vcov, cluster, ssc, fixef_rm, weights, offset, subset, na_action, contrasts, env = given
    _refuse_what_is_not_built(formula, fitter.__name__)
    formula, (weights, offset, subset) = _as_fixest_reads(formula), map(_without_tilde, (weights, offset, subset))
    if not isinstance(vcov, str | None):
        raise ArgumentError("A fitter's vcov is text, such as 'hetero' or '~ id'. Give a matrix to summary or tidy.")
    refuse_idle("together with cluster", vcov=cluster is not None and vcov not in (None, "cluster", "twoway"))
    fixef_rm, ssc = fixef_rm if fixef_rm == "singleton" else choose("fixef_rm", fixef_rm, REMOVALS), as_ssc(ssc)
    # A pseudo-likelihood is the usual use of Poisson's, so a response that is no count gets no warning.
    reader = replace(family, is_discrete=False) if family.family == "poisson" else family
    with numerics(), progress(fitter.__name__):
        env = _with_clusters(env, data, spelt(vcov, []) if vcov and "~" in vcov else cluster)
        options: Any = {"na_action": na_action, "contrasts": contrasts, "grouped": "absorbed", "subsets_first": True}
        rows = observe(formula, data, reader, weights, subset, offset, env, **options)
        vcov = spelt(vcov or "iid", [each.text for each in rows.design.terms.grouped]) if cluster is None else None
        estimate, removed = None, {"singletons": 0, "perfect": 0, "separated": 0}
        if rows.design.groupings:
            rows, estimate, removed = solved(rows, reader, fixef_rm)
            solution = estimate.solution
        else:
            solution = solve(rows.counted, rows.design.layout, family, rows.totals, as_control(None))
        options = {"ssc": ssc, "fixef_rm": fixef_rm}
        fit = kind(rows, family, solution, fitter, options, estimate=estimate, removed=removed)
        spread = Spread.of(fit, vcov, cluster)
        known = fit.known | {"coefficients": spread.coefficients()}
        known |= {name: vars(fit)[name] for name in ("rank_of_effects",) if name in vars(fit)}
        fit = kind(rows, family, solution, fitter, options | {"vcov": spread.kind}, **known)
        fit.clusters = copy.deepcopy(cluster) if spread.clusters and spread.clusters.values else None
    for note in fit.notes:
        warn(*note)
    return Absorbed(announced(fit))


def _as_fixest_reads(formula: Any) -> Any:
    left, right = parse_formula(formula)
    if left is None or (read := with_powers(right)).text == right.text:
        return formula
    return f"{exact_text(left)} ~ {exact_text(read)}"


def _without_tilde(given: Any) -> Any:
    """fixest names a column with a one-sided formula, as in `weights = ~w`."""
    return given.strip().removeprefix("~").lstrip() if isinstance(given, str) else given


def _with_clusters(env: Any, data: Any, cluster: Any) -> Mapping[str, Any]:
    """Names for the fit that also say to drop the rows with no cluster, as fixest does."""
    names, settled = names_in_reach(env), getattr(env, "settled", {})
    if cluster is None or data is None:
        return names
    nodes = Clusters.of(cluster, outline(data), is_dask(data)).parts
    return Inherited(names, **settled | {"complete_in": (*settled.get("complete_in", ()), *nodes)})


def _refuse_what_is_not_built(formula: Any, name: str) -> None:
    for pattern, advice in _NOT_BUILT.items() if isinstance(formula, str) else ():
        if re.search(pattern, _QUOTED.sub("x", formula), re.DOTALL):
            raise FormulaError(f"{name} was given fixest's {advice}.")
