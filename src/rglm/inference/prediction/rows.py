"""The rows to predict, with the groups and terms that were asked for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.data.table import Table, as_table
from rglm.design.conditioning import terms_kept, with_only
from rglm.design.design import Design
from rglm.errors import DataError, DataWarning, choose, listing, warn
from rglm.inference.restrictions import terms_named
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.result import fit_of
from rglm.sources.opening import RowSource, is_dask, open_new, outline

Eta = Callable[[Block], Array]


def rows_to_predict(
    model: Model,
    newdata: Any,
    with_response: bool = False,
    offset: Any = None,
    new_levels: str = "error",
    weights: Any = None,
    re_form: Any = None,
    allow_new_levels: bool = False,
    exclude: Any = None,
    wanted: Callable[[Array], Array] = np.positive,
) -> tuple[RowSource, Eta]:
    """The rows, and how to get their linear predictor. It warns where what is `wanted` of the predictors is NaN."""
    coefficients, new_levels = model.coefficients, choose("new_levels", new_levels, ("error", "nan"))
    design, kept = model.design, terms_kept(model.design, re_form)
    has_random = design.terms.random or not all(each.basis for each in design.smooths)
    refuse_idle("on a model without random effects", allow_new_levels=allow_new_levels and not has_random)
    excluded = {} if exclude is None else columns_by_label(design, exclude)

    def conditioned(source: RowSource) -> RowSource:
        if excluded:
            return source.map(partial(Block.zeroed, is_kept=~np.any([*excluded.values()], axis=0)), keep=False)
        return source if re_form is None else source.map(partial(with_only, design.groupings, kept), keep=False)

    if newdata is None:
        refuse_idle(
            "without newdata", offset=offset is not None, weights=weights is not None, new_levels=new_levels != "error"
        )
        return conditioned(fit_of(model, "This", Fit, "newdata=").source), partial(coefficients.eta, is_new=False)
    family = model.family if with_response else None
    encoding = design.with_groups(kept).open_to_new_levels(allow_new_levels, excluded)
    if encoding.terms.random:
        _check_has_groups(encoding, outline(newdata) if is_dask(newdata) else as_table(newdata, recycles=True))
    source = conditioned(open_new(encoding, newdata, family, offset, new_levels == "nan", weights))
    if (reasons := model.obstacles_to_prediction) and (
        lost := source.reduce(lambda block: np.isnan(np.atleast_2d(wanted(coefficients.etas(block)))).any(axis=0).sum())
    ):
        warn(
            f"The fit cannot estimate {lost} of the new rows, which are given NaN. They {', or '.join(reasons)}.",
            DataWarning,
        )
    return source, coefficients.eta


def _check_has_groups(design: Design, table: Table) -> None:
    if absent := sorted(design.recipe.bindings.of(design.terms.grouping).columns.difference(table.names)):
        raise DataError(f"The new data have no column {listing(absent)}. Add it, or give re_form='~0' for no groups.")


def columns_by_label(design: Design, wanted: Any) -> dict[str, Array]:
    """Each copy of a smooth is a term of its own, and goes by mgcv's label."""
    terms, places = design.terms, np.arange(len(design.assign))
    if not design.smooths:
        return {terms.labels[term]: design.assign == term for term in terms_named(terms, wanted)}
    found = {terms.labels[term]: design.assign == term for term in design.parametric_terms}
    found |= {label: np.isin(places, places[own]) for label, (_, own) in design.smooth_columns.items()}
    return (
        found if wanted is None else {label: found[choose("term", label, found)] for label in np.ravel(wanted).tolist()}
    )
