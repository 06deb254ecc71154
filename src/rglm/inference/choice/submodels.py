"""Fitting subsets of a model's terms, all to the rows of the whole model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.variables import contrasted
from rglm.errors import ArgumentError, DataError, NoValidMeansError, listing, quietly
from rglm.inference.choice.candidates import Term, formula_of, terms_to_try
from rglm.inference.choice.conditions import alphabetical
from rglm.inference.updating import on_same_rows
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of
from rglm.remembered import remembered


class Component(NamedTuple):
    """What is kept of one model: enough to rank it and to average it."""

    terms: Sequence[Term]
    names: Array  # of its coefficients, the same in every model
    coefficients: Coefficients
    log_likelihood: float
    parameters: float
    df_residual: int

    @staticmethod
    def of(model: Model, terms: Sequence[Term], names: Array) -> Component:
        return Component(terms, names, model.coefficients, model.log_likelihood, model.parameters, model.df_residual)


@dataclass(frozen=True, eq=False)
class _Pool:
    """A fit from whose columns smaller models take theirs."""

    fit: Refitting

    @remembered
    def names(self) -> Array:
        return names_of(self.fit.design)

    @remembered
    def _is_factor(self) -> list[bool]:
        return [bool(variable and variable.contrast) for variable in self.fit.design.variables]

    @remembered
    def _codings(self) -> list[dict[int, bool]]:
        return contrasted(self.fit.design.terms, self._is_factor)

    def columns_for(self, terms: Sequence[Term]) -> Array | None:
        """None if a factor would be coded differently without the other terms, as it is in `0 + f + g` without f."""
        design, wanted = self.fit.design, {term.members for term in terms}
        is_kept = [members in wanted for members in design.terms.members]
        places = [place for place, kept in enumerate(is_kept) if kept]
        own = replace(design.terms, terms=tuple(design.terms.terms[place] for place in places))
        if contrasted(own, self._is_factor) != [self._codings[place] for place in places]:
            return None
        return np.flatnonzero(np.array([*is_kept, True])[design.assign])


@dataclass(frozen=True, eq=False)
class Submodels:
    whole: Refitting
    _pools: dict[tuple[Term, ...], _Pool] = field(default_factory=dict)  # one for each choice of offsets

    @remembered
    def terms(self) -> list[Term]:
        if len({(part.terms, part.intercept, part.offsets) for part in self.whole.design.terms.parts}) > 1:
            raise ArgumentError("dredge tries each term in all parts of a formula at once. Fit one with no bar.")
        return terms_to_try(self.whole.design.terms)

    def fitted(self, terms: Sequence[Term]) -> Result:
        """From its formula, as the user would have it."""
        result = on_same_rows(self.whole, formula_of(terms, self.whole.design.terms), {})
        if (rows := fit_of(result, "dredge", Refitting).nobs) != self.whole.nobs:
            raise DataError(
                f"A smaller model uses {rows} rows, and the largest {self.whole.nobs}. Drop incomplete rows first."
            )
        return result

    def component(self, terms: Sequence[Term]) -> Component:
        """It starts cold, which takes no more steps than a start from a larger model, and gives R's digits."""
        offsets = tuple(term for term in terms if term.is_offset)
        if offsets not in self._pools:
            self._pools[offsets] = self._pool([*(term for term in self.terms if not term.is_offset), *offsets])
        pool = self._pools[offsets]
        if (columns := pool.columns_for(terms)) is None:
            own = self._pool(terms)
            fit, names = own.fit, own.names
        else:
            fit, names = pool.fit.refit(pool.fit.observations.with_columns(columns)), pool.names[columns]
        if np.isnan(fit.log_likelihood):
            raise NoValidMeansError("With no coefficients, the means lie outside the family's range.")
        return Component.of(fit, terms, fit.names_of_coefficients(names))

    def _pool(self, terms: Sequence[Term]) -> _Pool:
        with quietly():
            return _Pool(fit_of(self.fitted(terms), "dredge", Refitting))


def names_of(design: Design) -> Array:
    names = [alphabetical(design.parts_of_name(column)) or column.name for column in design.plan.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Two coefficients are called {listing(repeated)}, and models are matched by name. Rename one.")
    return np.array(names, object)
