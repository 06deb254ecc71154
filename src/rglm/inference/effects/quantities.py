"""Predictions and slopes for each row, with their gradients in the coefficients.

Arel-Bundock, Greifer and Heiss (2024), "How to interpret statistical models using marginaleffects for R and Python",
defines them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.families.links import Link
from rglm.inference.effects.scenarios import Blend, Scenarios
from rglm.inference.effects.settings import Column
from rglm.rlang.values import numbers

_STEP = 1e-5  # in the linear predictor, for the one derivative that a link does not give
_POWERS = ("identity", "inverse", "sqrt", "1/mu^2")


class Values(NamedTuple):
    values: Array
    gradient: Blend
    diverges: Array | bool = False  # in a separated fit, the rows whose linear predictor has no finite estimate
    is_unbounded: Array | bool = False  # those for which that is the doing of the change that is being studied


class Quantity(Protocol):
    def of(self, rows: Scenarios) -> Callable[[slice], Values]: ...


@dataclass(frozen=True, eq=False)
class Prediction:
    """With some columns set to a value, or moved by an amount."""

    is_response: bool
    values: Mapping[str, Column] = field(default_factory=dict)
    shifts: Mapping[str, float] = field(default_factory=dict)

    def blocks(self, rows: Scenarios) -> Callable[[slice], Block]:
        moved = {name: numbers(rows.columns[name]) + shift for name, shift in self.shifts.items() if shift}
        return rows.changed({**self.values, **moved})

    def of(self, rows: Scenarios) -> Callable[[slice], Values]:
        coefficients, family, block_of = rows.model.coefficients, rows.model.family, self.blocks(rows)

        def of_span(span: slice) -> Values:
            eta = coefficients.eta(block := block_of(span))
            if self.is_response:
                result = Values(coefficients.mean(family, eta), [(block, family.link.mu_eta(eta))])
            else:
                result = Values(eta, [(block, np.ones(len(eta)))])
            if not coefficients.is_separated:
                return result
            diverges = coefficients.diverges(block)
            is_made_to = diverges & ~coefficients.diverges(rows.observed(span)) if self.is_response else diverges
            return result._replace(diverges=diverges, is_unbounded=is_made_to)

        return of_span


@dataclass(frozen=True, eq=False)
class Slope:
    """`kind` is `dydx`, or has `e` in place of either `d` for a proportional change."""

    is_response: bool
    name: str
    kind: str = "dydx"

    def of(self, rows: Scenarios) -> Callable[[slice], Values]:
        model, blend_of = rows.model, rows.slope(self.name)
        coefficients, terms = model.coefficients, model.design.terms
        holds = [self.name in terms.names_used(term) for term in terms.terms]
        is_unbounded = coefficients.diverging[np.append(holds, False)[model.design.assign]].any()

        def of_span(span: slice) -> Values:
            block, blend = rows.observed(span), blend_of(span)
            key = span.start, self.is_response, self.kind[0]
            if key not in rows.shared:
                rows.shared[key] = self._rates(model.family.link, coefficients.eta(block))
            rate, bend = rows.shared[key]
            if self.kind.endswith("ex"):
                rate, bend = (each * numbers(rows.columns[self.name])[span] for each in (rate, bend))
            rise = sum(multiplier * coefficients.eta(part) for part, multiplier in blend)
            result = Values(rate * rise, [(block, bend * rise), *((part, rate * each) for part, each in blend)])
            if not coefficients.is_separated:
                return result
            return result._replace(diverges=coefficients.diverges(block), is_unbounded=bool(is_unbounded))

        return of_span

    def _rates(self, link: Link, eta: Array) -> tuple[Array, Array]:
        """The first two derivatives of the prediction, or of its log, in the linear predictor."""

        def rate(at: Array) -> Array:
            value, slope = (link.linkinv(at), link.mu_eta(at)) if self.is_response else (at, np.ones(len(at)))
            return slope / value if self.kind.startswith("ey") else slope

        has_units = link.name in _POWERS or link.exponent is not None or not self.is_response
        step = _STEP * np.where(eta == 0, 1, np.abs(eta)) if has_units else _STEP
        return rate(eta), (rate(eta + step) - rate(eta - step)) / (2 * step)


class Comparison(NamedTuple):
    """Of a higher and a lower value: the result and its derivatives, its value for no effect, and R's labels."""

    work_out: Callable[[Array, Array], tuple[Array, Array | float, Array | float]]
    null: float
    of_rows: str
    of_means: str
    title: str


COMPARISONS = {
    "difference": Comparison(lambda a, b: (a - b, 1, -1), 0, "{} - {}", "{} - {}", "difference"),
    "ratio": Comparison(lambda a, b: (a / b, 1 / b, -a / b**2), 1, "{} / {}", "mean({}) / mean({})", "ratio"),
    "lnratio": Comparison(
        lambda a, b: (np.log(a / b), 1 / a, -1 / b), 0, "ln({} / {})", "ln(mean({}) / mean({}))", "log ratio"
    ),
    "lnor": Comparison(
        lambda a, b: (np.log(a * (1 - b) / (b * (1 - a))), 1 / (a * (1 - a)), -1 / (b * (1 - b))),
        0,
        "ln(odds({}) / odds({}))",
        "ln(odds({}) / odds({}))",
        "log odds ratio",
    ),
    "lift": Comparison(lambda a, b: (a / b - 1, 1 / b, -a / b**2), 0, "lift({}, {})", "lift({}, {})", "lift"),
}


class Effect(NamedTuple):
    """A row of the result: one quantity, or the comparison of two."""

    labels: dict[str, object]
    high: Quantity
    low: Quantity | None = None
    comparison: str = "difference"

    @property
    def is_prediction(self) -> bool:
        return self.low is None and isinstance(self.high, Prediction)
