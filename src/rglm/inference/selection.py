"""Choosing a model step by step."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.caller import user_names
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, check_number, choose, listing, quietly
from rglm.inference.additions import addable, additions_table, changed_rows, scope_terms
from rglm.inference.comparable import by_likelihood, check_has_likelihood
from rglm.inference.single_terms import Scope, deletions, droppable
from rglm.inference.updating import refitted
from rglm.model.cautions import announced
from rglm.model.model import Model
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of
from rglm.printing.numbers import format_number
from rglm.printing.tables import PlainTable, TestTable
from rglm.progress import progress

R = TypeVar("R", bound=Result)


@public
def step(
    fit: R,
    scope: Scope | Mapping[str, Scope] | None = None,
    scale: float = 0,
    direction: str | None = None,
    trace: bool = True,
    steps: int = 1000,
    k: float = 2,
    test: str = "none",
) -> R:
    """Choose terms by AIC, one move at a time. In R: `step`.

    Args:
        fit: The model to start from.
        scope: The largest model as a formula, or `{"lower": ..., "upper": ...}`.
        scale: The dispersion, if it is known.
        direction: `"both"`, `"backward"` or `"forward"`. The default is both with a scope, and backward without.
        trace: Print each table of moves, as R does.
        steps: The most moves to make.
        k: The penalty for each parameter. `log(n)` gives BIC.
        test: A test to show in the trace.

    Returns:
        The chosen fit, whose `steps` lists the moves.

    Examples:
        >>> step(fit, "~ . + ht + ftv", trace=False).formula
        'low ~ lwt + factor(race) + smoke + ht'
    """
    current = first = by_likelihood([fit_of(fit, "step", Refitting)])[0]
    check_has_likelihood("step chooses by AIC, which", "drop1(fit, test='F') to drop terms by F tests", first)
    way = choose("direction", direction or ("backward" if scope is None else "both"), ("both", "backward", "forward"))
    check_number("steps", steps, least=0)
    check_number("k", k, least=0)
    path = [_Stage("", first, first.selection_criterion(k, scale))]
    if not math.isfinite(path[0].aic):
        raise ArgumentError(
            f"The AIC is {format_number(path[0].aic)}, so step cannot compare models. Use drop1(test='F')."
        )
    lower, upper = _bounds(first, scope)
    with progress("step") as task:
        _show(trace, f"Start:  {path[0]}")
        while len(path) <= steps:
            moves = _moves(
                current, None if way == "forward" else lower, None if way == "backward" else upper, scale, test, k
            )
            task.erase()
            if (move := _best_move(moves, trace)) is None:
                break
            with quietly():
                current = fit_of(refitted(current, f". ~ . {move[0]} ({move[2:]})", user_names()), "step", Refitting)
            if current.design.rows != first.design.rows:
                raise changed_rows(first, current.design.rows, [move[2:]])
            stage = _Stage(move, current, current.selection_criterion(k, scale))
            _show(trace, f"\nStep:  {stage}")
            if stage.aic >= path[-1].aic + 1e-7:
                break
            path.append(stage)
    return type(fit)(current if current is first else announced(current), _path_table(path))


class _Stage:
    def __init__(self, move: str, model: Model, aic: float) -> None:
        self.move, self.aic = move, aic
        self.formula, self.df_residual, self.deviance = model.formula, model.df_residual, model.deviance

    def __str__(self) -> str:
        return f"AIC={format_number(round(self.aic, 2))}\n{self.formula}\n"


def _bounds(fit: Model, scope: Scope | Mapping[str, Scope] | None) -> tuple[list[frozenset[str]], Terms]:
    given = {"upper": "~ ."} if scope is None else scope if isinstance(scope, Mapping) else {"upper": scope}
    ends = {choose("part of scope", key, ("lower", "upper")): value for key, value in given.items()}
    terms, lower, upper = fit.design.terms, *(scope_terms(fit, ends.get(end, "~ 1")) for end in ("lower", "upper"))
    if outside := [
        label for label, members in zip(lower.labels, lower.members, strict=True) if members not in terms.members
    ]:
        raise ArgumentError(f"The lower scope has {listing(outside)}, which the model does not. Add it to the model.")
    return lower.members, upper


def _moves(
    fit: Refitting, lower: list[frozenset[str]] | None, upper: Terms | None, scale: float, test: str, k: float
) -> pd.DataFrame | None:
    terms, tables = fit.design.terms, []
    if lower is not None and (drops := droppable(terms, lower)):
        tables.append(_signed("-", deletions(fit, drops, scale, test, k)))
        if (tables[0]["Df"] == 0).any():
            return tables[0]
    if upper is not None and (adds := addable(terms, upper)):
        tables.append(_signed("+", additions_table(fit, upper, adds, scale, test, k)).iloc[len(tables) :])
    if not tables:
        return None
    moves = pd.concat(tables)
    return moves[moves["Df"] != 0]


def _signed(sign: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis([table.index[0], *(f"{sign} {label}" for label in table.index[1:])])


def _best_move(moves: pd.DataFrame | None, trace: bool) -> str | None:
    if moves is None:
        return None
    if len(aliased := moves.index[moves["Df"] == 0]):  # a term that adds nothing goes first
        return str(aliased[-1])
    ranked = moves.sort_values("AIC" if "AIC" in moves else "Cp", kind="stable")
    _show(trace, repr(TestTable(ranked)))
    return None if ranked.index[0] == "<none>" else str(ranked.index[0])


def _path_table(path: Sequence[_Stage]) -> pd.DataFrame:
    residual_df, deviances = np.array([[stage.df_residual, stage.deviance] for stage in path]).T
    table = {"Step": [stage.move for stage in path], "Df": np.append(np.nan, np.diff(residual_df))}
    table |= {"Deviance": np.append(np.nan, np.abs(np.diff(deviances))), "Resid. Df": residual_df}
    table |= {"Resid. Dev": deviances, "AIC": [stage.aic for stage in path]}
    return PlainTable(table, range(1, len(path) + 1), missing="NA")


def _show(trace: bool, text: str) -> None:
    if trace:
        print(text)
