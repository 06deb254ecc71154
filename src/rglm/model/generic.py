"""Verbs that, as in R, serve other results as well as fits."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from rglm.arguments import called, public
from rglm.model.result import Result

P = ParamSpec("P")
T = TypeVar("T")
_SERVED: dict[tuple[str, type], Callable[..., Any]] = {}


def generic(function: Callable[P, T]) -> Callable[P, T]:
    """A public verb that, as in R, also serves other results: by `serves`, or by their own method of its name."""
    checked, name = public(function), function.__name__

    @functools.wraps(function)
    def dispatch(*values: P.args, **named: P.kwargs) -> T:
        kind = type(values[0]) if values else Result
        if not issubclass(kind, Result) and kind.__module__.startswith("rglm."):
            method = _SERVED.get((name, kind), getattr(kind, name, None))
            if inspect.isfunction(method):
                return cast(T, method(*values, **named))
        return checked(*values, **named)

    return dispatch


def serves(verb: str, *kinds: type) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For results of a lower layer, which cannot have the method themselves."""

    def register(function: Callable[P, T]) -> Callable[P, T]:
        _SERVED.update(dict.fromkeys([(verb, kind) for kind in kinds], called(verb)(function)))
        return function

    return register
