"""Whether the odds are proportional. Brant (1990), Biometrics 46, 1171."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, DataError, listing
from rglm.families.catalogue import binomial
from rglm.families.vector.classes import cuts_of
from rglm.inference.results import chi_squared_p
from rglm.model.result import Result, fit_of, model_of
from rglm.models.joint.fit import JointFit
from rglm.printing.tables import PlainTable
from rglm.solver.algebra import gram_of
from rglm.solver.control import as_control
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import count
from rglm.threads import numerics


@public
def brant(fit: Result, by_var: bool = False) -> pd.DataFrame:
    """Test whether each slope is the same in the logistic models for every threshold. In R: `brant::brant`.

    Args:
        fit: A logistic model from `polr`.
        by_var: Test each term, in place of each coefficient.

    Returns:
        `X2`, `df` and `probability`, for all together and then for each. A small p-value rejects proportional odds.

    Examples:
        >>> brant(polr("pmin(ftv, 2) ~ age + smoke", births))["df"].tolist()
        [2, 1, 1]
    """
    model = model_of(fit)
    if model.family.classes != "ordinal" or model.family.link.name != "logit" or not model.design.terms.terms:
        raise ArgumentError(f"brant needs a logistic polr with some terms, and {model.call} is not one.")
    with_rows, design = fit_of(fit, "brant", JointFit), model.design
    with numerics():
        fits = [_binary(with_rows, *each) for each in enumerate(cuts_of(with_rows.arrangement.labels))]
        beta, covariance = np.concatenate([each.beta for each in fits]), _covariance(with_rows, fits)
    is_slope, differences = (design.assign >= 0) & ~fits[0].aliased, np.diff(np.eye(len(fits)), axis=0)

    def test(is_chosen: Array) -> tuple[float, int]:
        contrasts = np.kron(differences, np.eye(len(is_chosen))[is_chosen])
        gaps = contrasts @ beta
        return gaps @ np.linalg.solve(contrasts @ covariance @ contrasts.T, gaps), len(gaps)

    labels, owners = (design.terms.labels, design.assign) if by_var else (design.names, np.arange(len(is_slope)))
    chosen = [("Omnibus", is_slope), *((labels[n], is_slope & (owners == n)) for n in np.unique(owners[is_slope]))]
    statistics, df = np.array([test(each) for _, each in chosen]).T
    table = {"X2": statistics, "df": df.astype(int), "probability": chi_squared_p(statistics, df)}
    return PlainTable(table, [label for label, _ in chosen], "Brant's test of proportional odds\n")


def _binary(fit: JointFit, code: int, cut: str) -> Solution:
    rows = fit.observations.counted.map(lambda block: replace(block, y=1.0 * (block.y > code)), keep=False)
    solution = solve(rows, fit.design.layout, binomial(), count(rows), as_control({"epsilon": 1e-12}))
    if solution.divergence or solution.is_unresolved:
        names = fit.design.names[solution.limits_of(np.eye(len(solution.beta))) != 0]
        raise DataError(
            f"The logistic model for {cut} has no finite estimate for {listing(names) or 'some terms'}, so there is no "
            "Wald test. Merge classes or levels, or compare with multinom by AIC."
        )
    return solution


def _covariance(fit: JointFit, fits: list[Solution]) -> Array:
    covariances = [each.covariance_root @ each.covariance_root.T for each in fits]
    blocks: list[list[Any]] = [[each] * len(fits) for each in covariances]
    for low, high in itertools.combinations(range(len(fits)), 2):

        def weights(block: Block, lower: Array = fits[low].beta, higher: Array = fits[high].beta) -> Array:
            return block.prior_weights / ((1 + np.exp(block.eta(lower))) * (1 + np.exp(-block.eta(higher))))

        blocks[low][high] = covariances[low] @ gram_of(fit.observations.counted, weights) @ covariances[high]
        blocks[high][low] = blocks[low][high].T
    return np.block(blocks)
