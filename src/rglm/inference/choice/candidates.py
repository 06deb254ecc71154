"""The subsets of a model's terms that `dredge` tries, in MuMIn's order and with its labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.expansion import updated
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, LimitError, as_numbers, suggestion
from rglm.inference.choice.conditions import alphabetical, condition_in, meeting, with_has_settled
from rglm.inference.single_terms import Scope, scope_formula
from rglm.rlang.collation import collation_key
from rglm.rlang.syntax import Call, Infix, exact_text

MOST_MODELS = 100_000
_MOST_LISTED = 2**20  # before `subset` has its say


class Term(NamedTuple):
    label: str
    spelt: str  # as a formula must write it
    members: frozenset[str]
    is_offset: bool = False


def terms_to_try(terms: Terms) -> list[Term]:
    """Lower orders come first, and offsets last. As in MuMIn, an offset in the formula is a term like any other."""
    found = [Term(alphabetical(members), terms.spelt(term), members) for term, members in enumerate(terms.members)]
    found += [Term(node.text, exact_text(node), frozenset([node.text]), True) for node in terms.offsets]
    return sorted(found, key=lambda term: (term.is_offset, place_of(term)))


def place_of(term: Term) -> tuple[int, Any]:
    return len(term.members), collation_key(term.label.removeprefix("I("))


def formula_of(terms: Sequence[Term], whole: Terms) -> str:
    """Every model keeps the grouped terms."""
    return ". ~ " + " + ".join([str(int(whole.has_constant)), *(term.spelt for term in terms), *whole.random])


def candidates(own: Terms, fixed: Scope | None, m_lim: Any, subset: str | None) -> pd.DataFrame:
    """Which terms each model has. A model is labelled by its number among all subsets of the terms not fixed."""
    terms = terms_to_try(own)
    is_fixed, (fewest, most) = _fixed(own, terms, fixed), _limits(m_lim)
    needs = np.array([[other.members < term.members for other in terms] for term in terms], bool)
    is_forced = is_fixed | needs[is_fixed].any(axis=0)
    models, sizes, free = is_forced[None], is_forced.sum(keepdims=True), np.flatnonzero(~is_forced)
    for done, place in enumerate(free, 1):  # marginality: a term joins only the models that have all those within it
        grows, stays = models[:, needs[place]].all(axis=1) & (sizes < most), sizes + len(free) - done >= fewest
        _check_count(int(grows.sum() + stays.sum()), _MOST_LISTED, "at least ")
        models = np.vstack([models[stays], models[grows] | (np.arange(len(terms)) == place)])
        sizes = np.append(sizes[stays], sizes[grows] + 1)
    table = pd.DataFrame(models[(fewest <= sizes) & (sizes <= most)], columns=[term.label for term in terms])
    if subset is not None and len(table):
        table = table[_allowed(table, terms, subset)]
    _check_count(len(table), MOST_MODELS)
    if not len(table):
        raise ArgumentError("No model meets fixed, m_lim and subset together. Relax one of them.")
    numbers = (1 + sum(1 << int(bit) for bit in np.flatnonzero(row)) for row in table.to_numpy()[:, ~is_fixed])
    return table.set_axis(list(map(str, numbers)))


def _check_count(count: int, limit: int, qualifier: str = "") -> None:
    if count > limit:
        raise LimitError(
            f"There are {qualifier}{count:,} models to try, and the limit is {MOST_MODELS:,}. Keep some terms in "
            "every model with fixed=, limit their number with m_lim=, or use step()."
        )


def _fixed(own: Terms, terms: Sequence[Term], fixed: Scope | None) -> Array:
    wanted = [] if fixed is None else terms_to_try(updated(own, scope_formula(fixed)))
    labels = [term.label for term in terms]
    for term in wanted:
        if term.label not in labels:
            raise ArgumentError(
                f"fixed has '{term.label}', which is not in the model. {suggestion(term.label, labels)}"
            )
    return np.array([any(label == term.label for term in wanted) for label in labels], bool)


def _limits(m_lim: Any) -> tuple[float, float]:
    limits = as_numbers("m_lim", (None, None) if m_lim is None else m_lim)
    if limits.shape != (2,) or (limits < 0).any() or limits[0] > limits[1]:
        raise ArgumentError(f"m_lim must be the fewest and the most terms, such as (0, 3), but it is {m_lim!r}.")
    return np.nan_to_num(limits[0]), np.nan_to_num(limits[1], nan=math.inf)


def _allowed(models: pd.DataFrame, terms: Sequence[Term], subset: str) -> Array:
    if not isinstance(subset, str):
        raise ArgumentError(f"subset must be a condition on the terms, such as '!(a & b)', but it is {subset!r}.")
    condition, columns = with_has_settled(condition_in(subset), list(models), lambda place: models.iloc[:, place])
    for part in condition.walk():  # log(x) would be the log of whether x is in the model
        if (isinstance(part, Call) and part.function != "dc") or (isinstance(part, Infix) and ":" in part.symbols):
            raise ArgumentError(f"In subset, a term that is more than a name goes in backticks: `{part.text}`.")
    names = {name.strip("`"): models[term.label] for term in terms for name in (term.label, term.spelt)}
    return meeting(condition, pd.DataFrame(names | columns | {"*nvar*": models.sum(axis=1)}))
