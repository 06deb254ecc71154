"""The functions that the command calls. Their own signatures say which options apply."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import rglm

SUPPLIED = ("self", "fit", "models", "formula", "data", "design", "newdata", "x", "y", "env", "output")


def _svyglm(formula: str, data: Any, **arguments: Any) -> Any:
    of_design = {name: arguments.pop(name) for name in parameters(rglm.svydesign) if name in arguments}
    if of_design["ids"] in (0, 1):  # R's ~1, for no clusters
        of_design["ids"] = "~1"
    return rglm.svyglm(formula, rglm.svydesign(data=data, **of_design), **arguments)


FITTERS: dict[str, Callable[..., Any]] = {
    "glm": rglm.glm,
    "firth": partial(rglm.glm, method="firth"),
    "glm_nb": rglm.glm_nb,
    "lm": rglm.lm,
    "aov": rglm.aov,
    "svyglm": _svyglm,
    "lmer": rglm.lmer,
    "glmer": rglm.glmer,
    "glmer_nb": rglm.glmer_nb,
    "feols": rglm.feols,
    "fepois": rglm.fepois,
    "feglm": rglm.feglm,
    "gam": rglm.gam,
    "glmnet": rglm.glmnet,
    "cv_glmnet": rglm.cv_glmnet,
    "multinom": rglm.multinom,
    "polr": rglm.polr,
    "zeroinfl": rglm.zeroinfl,
    "hurdle": rglm.hurdle,
}
REPORTS: dict[str, Callable[..., Any]] = {
    report.__name__: report
    for report in (
        *(rglm.summary, rglm.coef, rglm.glance, rglm.coeftest, rglm.VarCorr),
        *(rglm.Anova, rglm.drop1, rglm.TukeyHSD),
        *(rglm.avg_slopes, rglm.avg_comparisons, rglm.avg_predictions, rglm.emmeans, rglm.emtrends),
        *(rglm.tbl_regression, rglm.modelsummary),
    )
}


def parameters(function: Callable[..., Any]) -> dict[str, bool]:
    """The arguments that are left to the user, and whether each must be given."""
    if function is _svyglm:
        of_design = {name: name == "ids" for name in parameters(rglm.svydesign) if name != "id"}
        return of_design | parameters(rglm.svyglm)
    supplied = (*SUPPLIED, *getattr(function, "keywords", ()))
    return {
        name: each.default is each.empty
        for name, each in inspect.signature(function).parameters.items()
        if name not in supplied and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
