"""What a user holds, and the way in to the model behind it."""

from __future__ import annotations

from typing import Any, Generic, TypeGuard, TypeVar

from rglm.errors import ArgumentError, UnservedError
from rglm.model.fit import Fit
from rglm.model.model import Model

F = TypeVar("F", bound=Fit)
S_co = TypeVar("S_co", covariant=True)  # the type of its summary


class Result(Generic[S_co]):
    """A fitted model. It never changes."""

    _model: Model
    _steps: Any

    def __init__(self, model: Model, steps: Any = None) -> None:
        vars(self).update(_model=model, _steps=steps)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A fit cannot be changed. Use update() for a new one.")


def is_fit(value: Any) -> TypeGuard[Result]:
    """For verbs that also take other things. A result that no such verb serves says why."""
    if reason := getattr(type(value), "_unserved", ""):
        raise UnservedError(reason)
    return isinstance(value, Result)


def model_of(result: Any) -> Model:
    if not is_fit(result):
        raise ArgumentError(
            f"A fit, such as one from glm() or lm(), is needed here, but this is a {type(result).__name__}."
            + advice_on(result)
        )
    return result._model


def advice_on(given: Any) -> str:
    """A result that is easily taken for a fit says what to write instead."""
    return getattr(type(given), "_advice", "")


def fit_of(result: Any, what: str, protocol: type[F], instead: str = "") -> F:
    """The fit behind a result, if it has its rows and the protocol. This is the one place that words the refusal."""
    model = result if isinstance(result, Model) else model_of(result)
    if isinstance(model, protocol):
        return model
    if isinstance(model, Fit):
        check_has_independent_rows(what, model)
        remedy = f" Use {instead}." if instead else ""
        needs = vars(protocol)["needs"]
        raise ArgumentError(f"{what} needs {needs}, and {model.call} is not of that kind.{remedy}")
    raise ArgumentError(
        f"{what} needs the rows that were fitted, and this model was stored without them. "
        f"{f'Use {instead}, or fit' if instead else 'Fit'} it again with update(fit, data=...)."
    )


def check_has_independent_rows(what: str, model: Model) -> None:
    if model.conventions.is_design_based:
        raise ArgumentError(
            f"{what} cannot allow for a survey's clusters, strata and weights. The fit's own errors do, so use "
            "confint, Anova(fit, test_statistic='F') or wald_test, and compare fits by AIC."
        )


def check_has_no_groups(what: str, model: Model, instead: str) -> None:
    if model.design.groupings:
        raise ArgumentError(f"{what} cannot allow for the effects of the groups in {model.formula}. Use {instead}.")
