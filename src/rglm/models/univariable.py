"""A table of crude estimates, with a model for each term."""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from rglm.arguments import public
from rglm.design.expansion import terms_of
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, RglmError, listing
from rglm.families.catalogue import FamilyLike
from rglm.inference.covariance import Covariance
from rglm.model.result import Result, model_of
from rglm.models.glm.fitting import glm
from rglm.models.joint.zeros import hurdle, zeroinfl
from rglm.progress import progress
from rglm.report.naming import check_label, chosen_terms
from rglm.report.tables.by_term import Format, Look, Panel, TermTable
from rglm.report.tables.notes import attributed
from rglm.sources.opening import HIDDEN, outline


@public
def tbl_uvregression(
    formula: str,
    family: FamilyLike | None = None,
    data: Any = None,
    *,
    method: Callable[..., Result] | str = glm,
    exponentiate: bool = False,
    label: Mapping[str, str] | None = None,
    include: str | Sequence[str] | None = None,
    vcov: Covariance = None,
    global_p: bool = False,
    exclude: str | Sequence[str] | None = None,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    estimate_fun: Format = None,
    pvalue_fun: Format = None,
    caption: str | None = None,
    **arguments: Any,
) -> TermTable:
    """Crude estimates, from one model for each term of a formula. In R: `gtsummary::tbl_uvregression`.

    Each model keeps the offsets, and has all the rows that are complete for it. An interaction is fitted with the
    formula's terms that lie within it. Arguments that are not listed here are those of `tbl_regression`.

    Args:
        formula: The response and the terms.
        family: As in `glm`.
        data: As in `glm`.
        method: The function that fits each model, such as `lm` or `glm_nb`, or a method of `glm` such as `"firth"`.
        arguments: Any others of that function, such as `weights` or `subset`.

    Returns:
        A table like that of `tbl_regression`, with a column for each model's N.

    Examples:
        >>> tbl_uvregression("low ~ lwt + smoke", binomial, births, exponentiate=True)
        Characteristic     N     OR       95% CI   p-value
        --------------------------------------------------
        lwt              189   0.99   0.97, 1.00     0.023
        smoke            189   2.02   1.08, 3.80     0.028
        --------------------------------------------------
        Profile-likelihood intervals and Wald p-values.
        CI = Confidence Interval, OR = Odds Ratio
    """
    if not (vcov is None or isinstance(vcov, str) or callable(vcov)):
        raise ArgumentError("One matrix cannot serve several models. Give vcov as 'HC3', '~ id' or a function.")
    if not (isinstance(method, str) or callable(method)):
        raise ArgumentError(f"method must be a fitter, such as lm, or 'firth', but it is {reprlib.repr(method)}.")
    if inspect.isfunction(family) and "formula" in inspect.signature(family).parameters:
        raise ArgumentError(f"{family.__name__} is not a family. Write data=..., method={family.__name__}.")
    fitter = glm if isinstance(method, str) else method
    given = {"family": family, "data": data, "method": method if isinstance(method, str) else None}
    arguments |= {name: value for name, value in given.items() if value is not None}
    columns = [] if data is None else [name for name in outline(data).names if name not in HIDDEN]
    parts = 2 if getattr(fitter, "func", fitter) in (zeroinfl, hurdle) else len(getattr(family, "parts", [None]))
    terms = terms_of(formula, columns, parts)
    check_label(terms, label)
    if not (chosen := chosen_terms(terms, include, exclude)):
        raise ArgumentError("There are no terms to fit. Write them in the formula, as in 'y ~ a + b'.")
    look, panels = Look(exponentiate, label, vcov, global_p, conf_level, conf_method, estimate_fun, pvalue_fun), []
    with progress("tbl_uvregression", len(chosen)) as task:
        for term in chosen:
            fit = _fit_alone(fitter, terms, term, arguments)
            panels.append(look.panel(fit, [model_of(fit).design.terms.members.index(terms.members[term])]))
            task.advance()
    crossed = [panel.lines[0].label for term, panel in zip(chosen, panels, strict=True) if _within(terms, term)[1:]]
    notes = [f"Fitted with its lower-order terms: {listing(crossed, quote=False)}."] * bool(crossed)
    return TermTable([_stacked(panels, notes)], None, caption)


def _within(terms: Terms, term: int) -> list[int]:
    return [number for number, members in enumerate(terms.members) if members <= terms.members[term]]


def _fit_alone(fitter: Callable[..., Result], terms: Terms, term: int, arguments: Mapping[str, Any]) -> Result:
    formula = terms.simplified(_within(terms, term))
    if isinstance(contrasts := arguments.get("contrasts"), Mapping):
        others = frozenset().union(*terms.members) - terms.members[term]
        arguments = {**arguments, "contrasts": {name: each for name, each in contrasts.items() if name not in others}}
    try:
        return fitter(formula, **arguments)
    except RglmError as error:
        error.add_note(f"This was in the model {formula}.")
        raise


def _stacked(panels: Sequence[Panel], notes: Sequence[str]) -> Panel:
    """One above another, with each model's N on its first line."""
    cells = [
        ["" if line.is_level else f"{panel.samples[0].size:,}", *own]
        for panel in panels
        for line, own in zip(panel.lines, panel.cells, strict=True)
    ]
    return Panel(
        ["N", *panels[0].headings],
        [line for panel in panels for line in panel.lines],
        cells,
        pd.concat([panel.numbers for panel in panels], ignore_index=True),
        [*attributed([(panel.lines[0].label, panel.notes) for panel in panels]), *notes],
        panels[0].abbreviations,
        [panel.samples[0] for panel in panels],
        frozenset().union(*(panel.labelled for panel in panels)),
    )
