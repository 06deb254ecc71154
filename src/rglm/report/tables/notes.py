"""What the reader of a table must be told: which errors it has, what went wrong in a fit, and whose rows differ."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import listing
from rglm.inference.covariance import Covariance
from rglm.inference.sandwich import ROBUST_TYPES
from rglm.model.model import Model
from rglm.report.scales import scale_of


@singledispatch
def name_of_errors(model: Model, vcov: str) -> str:
    """For a kind of model that has its own names for covariances."""
    return vcov


class NameOfErrors(NamedTuple):
    """The name of a covariance, for a cell and for a sentence."""

    short: str
    phrase: str

    @staticmethod
    def of(vcov: Covariance, model: Model) -> NameOfErrors:
        if vcov is None and model.conventions.is_design_based:
            return NameOfErrors("Design", "design-based standard errors")
        if model.coefficients.name_of_errors and (vcov is None or (isinstance(vcov, str) and "~" not in vcov)):
            name = model.coefficients.name_of_errors if vcov is None else name_of_errors(model, vcov)
            if name.startswith("Clustered"):
                vcov = "~" + name.partition("(")[2][:-1].replace(" & ", "+")
            else:
                return NameOfErrors(
                    name, "" if name == "IID" else f"{name if name[1].isupper() else name.lower()} standard errors"
                )
        if callable(vcov):
            name = getattr(vcov, "__name__", "")
            return NameOfErrors(name, f"standard errors from {name}") if name.isidentifier() else _CUSTOM
        if not isinstance(vcov, str):
            return _CLASSICAL if vcov is None else _CUSTOM
        if "~" in vcov:
            ways = [way.strip(" `") for way in vcov.partition("~")[2].split("+")]
            return NameOfErrors(f"by: {' & '.join(ways)}", f"standard errors clustered by {' and '.join(ways)}")
        if vcov == "const":
            return NameOfErrors("Constant", "standard errors that assume a constant variance")
        return NameOfErrors(vcov, f"robust ({vcov}) standard errors") if vcov in ROBUST_TYPES else _CLASSICAL


_CLASSICAL = NameOfErrors("Classical", "")
_CUSTOM = NameOfErrors("Custom", "standard errors from a covariance that was supplied")


def troubles(model: Model, shown: Mapping[int, str]) -> list[str]:
    """`shown` names the coefficients that are in the table, by their places."""
    coefficients = model.coefficients

    def named(is_chosen: Array) -> str:
        return listing((name for column, name in shown.items() if is_chosen[column]), quote=False)

    diverging, aliased = named(coefficients.diverging), named(coefficients.aliased)
    is_mixed = np.zeros(len(coefficients.names), bool)
    if coefficients.aliased.any():
        is_mixed = ~coefficients.is_estimable(np.eye(len(is_mixed))) & ~coefficients.aliased
    notes = {
        f"Separation: no finite estimate exists for {diverging or 'some coefficients that are not shown'}.": (
            coefficients.is_separated
        ),
        "Near separation: the largest estimates and their Wald tests mean nothing.": coefficients.is_nearly_separated,
        "The estimate is on a boundary, so standard errors and Wald tests are not reliable.": model.on_boundary,
        f"Not estimated, because aliased with other terms: {aliased}.": aliased,
        f"Confounded with an aliased term: {named(is_mixed)}.": named(is_mixed),
        "The estimates are penalised.": model.conventions.tests_by_profile,
    }
    return [note for note, applies in notes.items() if applies] + [text for text, _ in model.cautions]


def note_on_levels(model: Model, shown: Mapping[int, str]) -> list[str]:
    """With no intercept, a factor has a coefficient for each level, which compares it with nothing."""
    design, scale = model.design, scale_of(model, 0.95)

    def is_level(column: int) -> bool:
        parts = design.plan.columns[column].parts
        return all(
            (v := design.variables[place]) and v.contrast and not by_contrasts for place, _, by_contrasts in parts
        )

    if design.terms.has_constant or model.equations or not scale.is_ratio:
        return []
    levels = listing((name for column, name in shown.items() if is_level(column)), quote=False)
    return [
        f"With no intercept, the estimates for {levels} are not {scale.effect.replace('ratio', 'ratios')}: each is of "
        f"{scale.quantity} at that level, with any other terms at 0."
    ] * bool(levels)


def attributed(notes: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """Each model's notes, once each. A note that is not true of every model says whose it is."""
    owners: dict[str, list[str]] = {}
    for name, own in notes:
        for note in dict.fromkeys(own):
            owners.setdefault(note, []).append(name)
    return [note if len(names) == len(notes) else f"{', '.join(names)}: {note}" for note, names in owners.items()]


class RowsUsed(NamedTuple):
    """Enough to tell that two fits have different rows. A table keeps this, and so holds none of the data."""

    size: int
    response: str | None  # None if weights would change the sums
    sums: Array
    frame: int | None = None  # a hash of the labels of all the rows
    used: int | None = None  # and of those in the fit

    @staticmethod
    def of(model: Model) -> RowsUsed:
        response = None if "weights" in model.design.recipe.arguments else model.design.terms.response_text
        sample = RowsUsed(model.nobs, response, model.fingerprint)
        if (source := model.source_in_memory) is None:
            return sample
        index = source.data.index
        hashes = pd.util.hash_pandas_object(index.map(str) if index.dtype == object else index).to_numpy()
        used = source.rows_with_weight().of(hashes)
        return sample._replace(frame=int(hashes.sum()), used=int(used.sum()))

    def differs_from(self, other: RowsUsed) -> bool:
        if self.size != other.size or (self.frame == other.frame and self.used != other.used):
            return True
        is_same_response = self.response is not None and self.response == other.response
        return is_same_response and not np.allclose(self.sums, other.sums, rtol=1e-9, atol=0)


def note_on_rows(samples: Sequence[RowsUsed]) -> list[str]:
    differ = any(first.differs_from(other) for first, other in itertools.combinations(samples, 2))
    return ["The models were not all fitted to the same rows."] * differ
