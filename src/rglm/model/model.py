"""The model without its rows: enough to print, predict and compare means. This is what is saved."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.errors import RglmWarning, listing
from rglm.families.family import Family
from rglm.families.vector.family import Equation, Measure
from rglm.model.coefficients import Coefficients
from rglm.model.predictors import Predictor
from rglm.model.sections import Section
from rglm.rlang.syntax import Node
from rglm.sources.memory import MemorySource

_PARTS = ("design", "family", "coefficients", "fitter", "options")


@dataclass(frozen=True)
class Conventions:
    """The defaults that R's functions take for a kind of model. Inference reads these, and never asks the kind."""

    residuals: str = "deviance"
    predictions: str = "link"
    means: str = ""  # the mode of emmeans, if that is not what is fitted
    shows_aliased: bool = True  # in coef and vcov
    remedy_for_separation: str = ""  # if it is not that of glm
    intervals: str = "wald"  # or "profile", for confint and tidy
    interpolates_profile: bool = False  # as R's confint does, which decides its digits
    tests_by_profile: bool = False  # a coefficient is tested by its likelihood ratio, since Wald's test would mislead
    nested_tests: tuple[str, ...] = ("Chisq", "LRT", "F")
    tests_by_squares: bool = False  # Wald's tests are exact F and t tests, and a profile interval is the t interval
    partial_test: str = "LR"  # Anova's, where it is not F
    names_wald_tests: bool = False  # in Anova's heading, and puts their statistics first
    precedence: int = 0  # among fits of several kinds, the one with the most says how anova compares them
    most_correlated: int = 0  # with up to this many coefficients, a summary shows their correlations unasked
    clustered_errors: str = "HC0"
    robust_types: tuple[str, ...] = ()  # if it does not have them all
    has_t_tests: bool = False  # in coeftest, though its other tests are normal ones
    reads_powers: bool = False  # x^2 in a formula is a square, and does not cross terms
    is_design_based: bool = False  # its weights are sampling weights, and its errors come from how the rows were drawn

    @property
    def wald_test(self) -> str:
        return "F" if self.tests_by_squares else "Chisq"


class Model:
    """A subclass says how one kind of model is called and printed, and `Fit` works out the statistics below."""

    name: ClassVar[str]
    conventions: ClassVar[Conventions] = Conventions()

    design: Design
    family: Family
    coefficients: Coefficients
    fitter: Callable[..., Any]
    options: Mapping[str, Any]  # the fitter's own arguments, for update

    # The statistics. Whatever a subclass annotates like these is kept when the rows are not.
    nobs: int
    deviance: float
    null_deviance: float
    log_likelihood: float
    iterations: int
    on_boundary: bool
    is_binary: bool
    fingerprint: Array
    column_means: Array
    predictors: dict[str, Predictor]
    profile_statistics: Array | None  # if its conventions test by them

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    @classmethod
    def statistics(cls) -> list[str]:
        annotations = {name: hint for kind in cls.__mro__[::-1] for name, hint in inspect.get_annotations(kind).items()}
        return [name for name, hint in annotations.items() if "ClassVar" not in str(hint) and name not in _PARTS]

    def without_rows(self) -> Model:
        return self

    @property
    def source_in_memory(self) -> MemorySource | None:
        """None if it was stored without its rows, or if they are on Dask."""
        return None

    @property
    def formula(self) -> str:
        return self.design.terms.text

    @property
    def rank(self) -> int:
        """Of the model matrix, with the dummies of any absorbed effects."""
        return self.coefficients.rank

    @property
    def assign(self) -> Array:
        """The term of each coefficient. It is negative for one that is in none."""
        return self.design.assign

    @property
    def is_parametric(self) -> Array:
        return self.assign < len(self.design.parametric_terms)

    @property
    def sections(self) -> Sequence[Section]:
        return [Section(self.design, np.arange(len(self.design.names)))]

    @property
    def equations(self) -> Sequence[Equation]:
        """Its linear predictors, if it has several."""
        return ()

    @property
    def measures(self) -> Mapping[str, Measure]:
        """What those predict, by `type`. With only one, the link says that."""
        return {}

    @property
    def has_test_of_all_terms(self) -> bool:
        """Whether one Wald test of its slopes compares it with its null model."""
        return not (self.design.groupings or self.conventions.tests_by_profile)

    @property
    def is_tidied_by_term(self) -> bool:
        """Whether the rows of `tidy` are whole terms, which have no intervals."""
        return False

    @property
    def origin_of_terms(self) -> Array:
        """The row about which each term's share of a prediction is taken."""
        return self.column_means if self.design.terms.intercept else 1.0 * (self.design.assign < 0)

    @property
    def obstacles_to_prediction(self) -> list[str]:
        """Why some new rows may have none, in words that follow "They"."""
        aliased = listing(self.coefficients.names[self.coefficients.aliased])
        return [f"depend on {aliased}, which is aliased in the rows that were fitted"] if aliased else []

    def check_has_errors_of_means(self, what: str, instead: str) -> None:
        """A model refuses here if its covariance holds for differences between rows, but not for their level."""

    @property
    def errors_by_column(self) -> Array:
        return self.coefficients.each.errors

    def names_of_coefficients(self, of_columns: Array) -> Array:
        return of_columns

    def coefficients_from(self, record: dict[str, Any]) -> Coefficients:
        return Coefficients.from_record(record, self.design.names, self.design.layout)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    @property
    def left_out(self) -> dict[str, int]:
        """How many rows, under words that follow "rows" and give the reason."""
        return {"with missing values": self.design.incomplete}

    @property
    def sampling_weights(self) -> Node | None:
        """A survey's weights in terms of the columns, if they can be worked out for any row by itself."""
        return None

    @property
    def df_of_means(self) -> float:
        """What R's emmeans takes."""
        return self.coefficients.df

    @property
    def parameters(self) -> float:
        """How many the AIC counts."""
        return self.rank + self.family.extra_parameters

    @property
    def has_known_scale(self) -> bool:
        """Whether nothing but the coefficients was estimated."""
        return self.family.dispersion is not None and not self.family.extra_parameters

    @property
    def tests_of_smooths(self) -> Mapping[Any, float]:
        """The p-value of each, by its label."""
        return {}

    @property
    def is_restricted(self) -> bool:
        """Whether its likelihood is REML's, which depends on the columns."""
        return False

    def by_likelihood(self) -> Model:
        """The same model, fitted so that it can be compared with one of other columns."""
        return self

    @property
    def distribution(self) -> str:
        """Deviances can be compared between models for which this is the same."""
        return f"{self.family.title} ({self.family.link.name})"

    @property
    def limiting_distribution(self) -> str | None:
        """A simpler one that lies on the boundary of its parameters."""
        return None

    def criterion(self, k: float) -> float:
        """Minus twice the log-likelihood, and k for each parameter."""
        return -2 * self.log_likelihood + k * self.parameters

    @property
    def selection_df(self) -> float:
        """The `edf` of R's `extractAIC`."""
        return self.rank

    def selection_criterion(self, k: float, scale: float = 0) -> float:
        """R's `extractAIC`, in which a dispersion keeps the usual penalty of 2."""
        return self.criterion(2) + (k - 2) * self.rank if self.family.log_density else math.nan

    @property
    def call(self) -> str:
        arguments = {"formula": self.formula, **self.shown_options, **self.shown_arguments}
        return f"{self.name}({', '.join(f'{name} = {text}' for name, text in arguments.items())})"

    @property
    def shown_arguments(self) -> dict[str, str]:
        """The weights, the subset and the offset."""
        recipe = self.design.recipe
        return {
            name: "..." if recipe.label(node) == name != node.text else node.text
            for name, node in recipe.arguments.items()
        }

    @property
    def shown_options(self) -> dict[str, str]:
        return {}

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        """Any of its own, besides those of separation and boundaries."""
        return ()

    @property
    def explained_divergence(self) -> str:
        """Where infinite estimates have another cause than separation."""
        return ""

    def again(self, formula: str, **arguments: Any) -> Any:
        """Call the fitter again, with some arguments changed."""
        return self.fitter(formula, **{**self.options, **arguments})
