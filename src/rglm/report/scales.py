"""Words for a coefficient on the scale that a link gives: odds ratios, rate ratios or differences."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rglm.families.links import LINKS, Link
from rglm.families.vector.family import Equation
from rglm.model.model import Model
from rglm.printing.numbers import format_number, significant
from rglm.report.naming import Names, without_recoding
from rglm.rlang.syntax import Name

_LEAST_FIXED, _LARGEST_FIXED = 1e-9, 1e12  # outside these a number is written with an exponent
_LARGEST_LOG = 700  # exp overflows soon after
Interval = tuple[float, float, float]  # an estimate on the link's scale, and its limits


@dataclass(frozen=True)
class Scale:
    quantity: str  # "the odds of low = 1"
    effect: str  # "odds ratio"
    is_ratio: bool
    coverage: float
    averaging: str = ""
    link: Link | None = None  # where a coefficient is neither a ratio nor a difference of means
    interval: str = "CI"
    errors: str = ""  # which standard errors, if they are not the model's own

    @property
    def link_scale(self) -> str:
        return self.averaging if self.link else ""

    def level(self, numbers: Interval) -> str:
        """What the linear predictor is, as a mean if the link can give all of its interval."""
        if self.link:
            with np.errstate(all="ignore"):
                means = self.link.linkinv(np.array(numbers))
                is_reached = np.allclose(self.link.linkfun(means), numbers, rtol=1e-6, atol=0)
            if is_reached and min(means[1:]) <= means[0] <= max(means[1:]):
                return replace(self, link=None).level((means[0], min(means[1:]), max(means[1:])))
        verb = "are" if self.quantity.startswith("the odds") else "is"
        return (
            f"{self.quantity} {verb} estimated to be {self.shown(numbers[0])}{self.link_scale} ({self.limits(numbers)})"
        )

    def association(self, numbers: Interval) -> str:
        """What goes with a difference in a variable."""
        estimate, limits = numbers[0], self.limits(numbers)
        if self.link:
            lower, higher = self.link.linkfun(np.array([0.25, 0.75]))  # means that every family allows
            course = "higher" if (estimate > 0) == (higher > lower) else "lower"
            mean = f", and so a {course} {self.quantity.removeprefix('the ')}" * (estimate != 0)
            return f"a difference of {self.shown(estimate)}{self.link_scale} ({limits}){mean}"
        if not self.is_ratio:
            return f"a difference of {self.shown(estimate)} in {self.quantity} ({limits})"
        if estimate >= math.log(2):
            return f"{self.shown(estimate)} times {self.quantity} ({limits})"
        direction = "an increase" if estimate >= 0 else "a decrease"
        percentage = abs(100 * math.expm1(estimate))
        share = "over 99.9" if percentage > 99.9 and estimate < 0 else in_figures(percentage, 2 + (percentage > 99))
        return f"{direction} of {share}% in {self.quantity} ({self.effect} {self.shown(estimate)}, {limits})"

    def modification(self, target: str, numbers: Interval) -> str:
        """What an interaction does to an effect."""
        verb = "multiplies" if self.is_ratio else "changes"
        return f"{verb} {target} by {self.shown(numbers[0])} ({self.limits(numbers)})"

    def limits(self, numbers: Interval) -> str:
        estimate, low, high = numbers
        if math.isnan(low) or math.isnan(high):
            return "no interval can be given"
        ends = " to ".join(self.shown(end, resolution=min(abs(estimate), 10 * abs(end))) for end in (low, high))
        return f"{100 * self.coverage:g}% {self.interval} {ends}{f', with {self.errors}' * bool(self.errors)}"

    def shown(self, value: float, resolution: float | None = None) -> str:
        if not self.is_ratio:
            return in_figures(value, 4)
        if _LARGEST_LOG < abs(value) < math.inf:
            return f"exp({in_figures(value, 4)})"
        # A ratio near 1 needs enough digits to show how far from 1 it is.
        distance = min(max(abs(value) if resolution is None else resolution, abs(value) / 100, 1e-13), 1)
        return in_figures(math.exp(value), max(3, 1 + (value >= 0) - math.floor(math.log10(distance))))


def in_figures(value: float, digits: int) -> str:
    """Significant figures as prose has them, with no exponent unless the zeros would be past counting."""
    if not _LEAST_FIXED <= abs(value) < _LARGEST_FIXED:
        return format_number(value, digits).replace("Inf", "infinity")
    value = significant(value, digits)
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:{',' * (abs(value) >= 10_000)}.{decimals}f}"


def outcome_of(model: Model, names: Names | None = None) -> str:
    """What is modelled: the response or, for a binomial fit, its event."""
    response, names = model.design.terms.response, names or Names(model.design)
    assert response
    if not model.family.is_proportion:
        return names.words(without_recoding(response) if model.family.classes else response)
    is_labelled = names.words(response) != Names(model.design).words(response)
    if response.text.startswith("cbind(") and len(response.children) == 2:
        successes = names.words(response.children[0])
        return successes if is_labelled else f"a success ({successes})"
    name, success = names.words(without_recoding(response)), model.design.outcomes[1]
    if success == 1 and is_labelled:  # the label names the event
        return name
    if success is True:
        return f"{name} being true" if isinstance(without_recoding(response), Name) else name
    return f"a success ({name})" if success == 1 and not model.is_binary else f"{name} = {success}"


def _scale_of_equation(equation: Equation, outcome: str, coverage: float) -> Scale:
    link, (before, after) = equation.link, equation.quantity
    quantity = before.format("the odds" if link.name == "logit" else "the probability") + outcome + after
    if link.name in ("logit", "log"):
        effect, scale = ("odds ratio", "log-odds") if link.name == "logit" else ("rate ratio", "log")
        return Scale(quantity, effect, True, coverage, f" on the {scale} scale")
    if link.name == "identity":
        return Scale(quantity, "difference", False, coverage)
    return Scale(quantity, "difference", False, coverage, f" on the {link.name} scale", link)


def scale_of(model: Model, coverage: float, names: Names | None = None, equation: Equation | None = None) -> Scale:
    """Of one of several linear predictors, or else what they have in common."""
    if model.equations:
        outcome, equations = outcome_of(model, names), [equation or each.equation for each in model.sections]
        first, *others = (_scale_of_equation(each, outcome, coverage) for each in equations if each)
        if all(each.effect == first.effect for each in others):
            return first
        return replace(first, effect="ratio", is_ratio=all(each.is_ratio for each in others))
    family, link, outcome = model.family, model.family.link, outcome_of(model, names)
    mean = f"the probability of {outcome}" if family.is_proportion else f"the mean of {outcome}"
    if link is LINKS["logit"]:
        odds = (
            f"the odds of {outcome}" if family.is_proportion else f"the odds, m / (1 - m), of the mean m of {outcome}"
        )
        return Scale(odds, "odds ratio", True, coverage, " on the log-odds scale")
    if link is LINKS["cloglog"]:
        return Scale(f"the cumulative hazard of {outcome}", "hazard ratio", True, coverage, " on the log scale")
    if link.linkfun is LINKS["log"].linkfun:
        is_count = not family.is_proportion and family.allows_ends and family.mu_range[0] == 0
        if is_count and model.design.recipe.offsets:
            mean = f"the rate of {outcome}"
        elif is_count and family.is_discrete:
            mean = f"the expected count of {outcome}"
        effect = "risk ratio" if family.is_proportion else "rate ratio" if is_count else "ratio of means"
        return Scale(mean, effect, True, coverage, " on the log scale")
    if link.linkfun is LINKS["identity"].linkfun:
        return Scale(mean, "difference", False, coverage)
    return Scale(mean, "difference", False, coverage, f" on the {link.name} scale", link)
