"""The factor functions of the formula language, for pandas Series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rglm.arguments import public
from rglm.data.columns import from_python, to_pandas
from rglm.rlang.blame import blaming
from rglm.rlang.decimals import as_decimals, width_of
from rglm.rlang.functions.registry import FUNCTIONS
from rglm.rlang.levels import as_factor
from rglm.rlang.state import Learner, State
from rglm.rlang.values import vector
from rglm.threads import numerics


def _call(name: str, x: Any, **options: Any) -> Any:
    """Values without labels get none, since pandas would match made-up ones against those of a frame."""
    given = {"x": x} | {key: value for key, value in options.items() if value is not None}
    call = f"{name}({getattr(x, 'name', None) or 'x'})"
    learn = Learner(State(), ("expression", call), (True, *[False] * (len(given) - 1)))
    with numerics(), blaming(call):
        values = [from_python(value) for value in given.values()]
        width = min(map(width_of, values))
        result = FUNCTIONS[name]([as_decimals(value, width) for value in values], list(given), [], learn)
    series = to_pandas(vector(result))
    return series.set_axis(x.index).rename(x.name) if isinstance(x, pd.Series) else series.values


@public
def factor(
    x: Any,
    levels: Sequence[Any] | None = None,
    labels: Sequence[str] | Mapping[Any, str] | str | None = None,
    exclude: Any = None,
    ordered: bool | None = None,
) -> pd.Series | pd.Categorical:
    """Make a factor with R's levels, which are text: a whole number is `"2"`, never `"2.0"`. In R: `factor`.

    Args:
        x: The values.
        levels: Those to keep, in order. The default is all of them, sorted. If one matches no value while a value
            matches none, there is a warning, or an error if the two look like the same word.
        labels: A name for each level, or a dict from each level to its name.
        exclude: Values to treat as missing.
        ordered: Whether the levels have an order, which gives polynomial contrasts.

    Returns:
        A categorical Series for a Series, and otherwise a Categorical.

    Examples:
        >>> levels(factor(births.race, labels=["white", "black", "other"]))
        ['white', 'black', 'other']
    """
    if isinstance(labels, Mapping):
        levels = list(labels) if levels is None else levels
        labels = [labels.get(level, level) for level in levels]
    return _call("factor", x, levels=levels, labels=labels, exclude=exclude, ordered=ordered)


@public
def relevel(x: Any, ref: str | int) -> pd.Series | pd.Categorical:
    """Make one level the first, which is the baseline. In R: `relevel`.

    Args:
        x: A factor.
        ref: The level. As in R, a number is a position counted from 1.

    Returns:
        A categorical Series for a Series, and otherwise a Categorical.

    Examples:
        >>> levels(relevel(factor(births.race), "3"))
        ['3', '1', '2']
    """
    return _call("relevel", x, ref=ref)


@public
def cut(
    x: Any,
    breaks: Any,
    labels: Sequence[str] | bool | None = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> pd.Series | pd.Categorical:
    """Cut numbers into intervals, with R's breaks and labels. In R: `cut`.

    Args:
        x: The numbers.
        breaks: The ends of the intervals, or how many to make.
        labels: A name for each, or `False` for their numbers.
        include_lowest: Close the outer end that would be open.
        right: Close the intervals on the right, and not on the left.
        dig_lab: The digits in the labels.
        ordered_result: Make an ordered factor.

    Returns:
        A categorical Series for a Series, and otherwise a Categorical.

    Examples:
        >>> levels(cut(births.age, [10, 20, 30, 50]))
        ['(10,20]', '(20,30]', '(30,50]']
    """
    options = {"include_lowest": include_lowest, "right": right, "dig_lab": dig_lab, "ordered_result": ordered_result}
    return _call("cut", x, breaks=breaks, labels=labels, **options)


@public
def levels(x: Any) -> list[str]:
    """The levels of a factor, in the order that a model uses. In R: `levels`.

    Args:
        x: A categorical, or values whose levels are those that `factor` would give.

    Returns:
        The labels.

    Examples:
        >>> levels(["b", "A", "a"])
        ['a', 'A', 'b']
    """
    with blaming("levels(x)"):
        return list(as_factor(Learner(State(), ("expression", "levels")), from_python(x)).levels)
