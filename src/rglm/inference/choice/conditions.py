"""Conditions that pick models out of a table, such as `delta < 4` or `!(age & lwt)`."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.caller import user_names
from rglm.data.table import as_table
from rglm.design.bindings import Bindings, bind
from rglm.design.interpreter import Scope
from rglm.errors import ArgumentError, listing, suggestion
from rglm.rlang.collation import collation_key
from rglm.rlang.parser import parse_expression
from rglm.rlang.state import State
from rglm.rlang.syntax import Call, Infix, Node, Prefix, exact_text
from rglm.rlang.values import Logical


def _in_chain(*terms: Any) -> Any:
    """MuMIn's dependency chain: each term is allowed only with all those before it."""
    return (np.diff(np.array(terms, float), axis=0) <= 0).all(axis=0)


_FUNCTIONS = {"dc": _in_chain, "cumsum": lambda values: values.cumsum()}


def condition_in(text: str) -> Node:
    """MuMIn judges one model at a time, so its scripts have && where all at once need &."""
    return parse_expression(text.strip().removeprefix("~").replace("&&", "&").replace("||", "|"))


def with_has_settled(condition: Node, terms: Sequence[str], has: Callable[[int], Any]) -> tuple[Node, dict[str, Array]]:
    """MuMIn's `has(a, !b)` asks after terms, and not their values, so each such call becomes a column."""
    columns: dict[str, Array] = {}
    text, labels = exact_text(condition), [label.strip("`") for label in terms]

    def holds(node: Node) -> Array:
        if isinstance(node, Prefix) and node.symbol == "!":
            return ~holds(node.operand)
        is_interaction = isinstance(node, Infix) and set(node.symbols) == {":"}
        label = alphabetical(part.text for part in (node.children if is_interaction else [node])).strip("`")
        if label not in labels:
            raise ArgumentError(f"has() names '{label}', which is not a term. {suggestion(label, labels)}")
        return np.asarray(has(labels.index(label)), bool)

    for call in condition.walk():
        if isinstance(call, Call) and call.function == "has" and call.arguments:
            columns[name := f"*has {len(columns)}*"] = np.logical_and.reduce(list(map(holds, call.arguments)))
            text = text.replace(exact_text(call), f"`{name}`")
    return parse_expression(text) if columns else condition, columns


def alphabetical(parts: Iterable[str]) -> str:
    """An interaction's name, the same in every model."""
    return ":".join(sorted(parts, key=collation_key))


def meeting(condition: Node, models: pd.DataFrame) -> Array:
    """Which rows meet the condition. One for which it is missing does not."""
    bindings, table = bind([condition], as_table(models), ChainMap(_FUNCTIONS, user_names()), Bindings())  # type: ignore[arg-type]
    (values,) = Scope(table, bindings, State()).variables([condition])
    if not isinstance(values, Logical):
        raise ArgumentError(f"subset must be true or false for each model, and {condition.text} is not.")
    return values.truth == 1


def chosen_models(models: pd.DataFrame, subset: Any, terms: Sequence[str], has: Callable[[int], Any]) -> pd.Index:
    """The labels of some rows of a table of models, from the best down."""
    if subset is None or subset is True:
        places: Any = slice(None)
    elif isinstance(subset, str):
        condition, columns = with_has_settled(condition_in(subset), terms, has)
        places = meeting(condition, models.assign(**columns))
    elif isinstance(subset, slice) and all(isinstance(end, int | None) for end in (subset.start, subset.stop)):
        places = subset
    elif getattr(subset, "shape", None) == (len(models),) or isinstance(subset, list):
        places = as_table(models).aligned(subset, "subset")
        places = np.array(places) if all(isinstance(each, bool | np.bool_) for each in places) else None
    else:
        places = None
    if places is None:
        raise ArgumentError(
            "subset must be a condition such as 'delta < 4', a boolean for each model, or slice(3) for the best three. "
            "Row numbers are refused, because R counts them from 1 and Python from 0."
        )
    if not len(labels := models.index[places]):
        raise ArgumentError(f"No model is in the subset. The table has the columns {listing(models.columns, 20)}.")
    return labels
