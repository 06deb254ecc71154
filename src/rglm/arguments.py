"""What every public function does first: refuse, by name, an argument that it does not take or cannot mean."""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

import numpy as np

from rglm.errors import ArgumentError, UnservedError, suggestion

P = ParamSpec("P")
T = TypeVar("T")

# Options with these annotations are checked here. Any text is true in Python, so "no" must not pass for a flag.
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool, np.bool_, Integral), "True or False"),
    "int": ((int, Integral), "a whole number"),
    "float": ((float, Real), "a number"),
}
_KINDS |= {f"{name} | None": ((type(None), *types), words) for name, (types, words) in _KINDS.items()}


def public(function: Callable[P, T]) -> Callable[P, T]:
    code, annotations = function.__code__, function.__annotations__
    positional = code.co_varnames[: code.co_argcount]
    kinds = {name: _KINDS[kind] for name, kind in annotations.items() if kind in _KINDS and name != "return"}

    @functools.wraps(function)
    def checked(*values: P.args, **named: P.kwargs) -> T:
        if kinds:
            for name, value in (*zip(positional, values, strict=False), *named.items()):
                if name in kinds and not isinstance(value, kinds[name][0]):
                    raise ArgumentError(f"{name} must be {kinds[name][1]}, but it is {reprlib.repr(value)}.")
        try:
            return function(*values, **named)
        except UnservedError as error:
            raise UnservedError(error.reason, function.__name__) from None
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # it came from inside, and not from the call
                raise
            raise _refusal(function, named, error) from None

    return checked


def called(name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """The same, for one kind of model's part of the public function of this name."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        function.__name__ = name
        return public(function)

    return decorate


def _refusal(function: Callable[..., Any], named: dict[str, Any], error: TypeError) -> ArgumentError:
    parameters = inspect.signature(function).parameters.values()
    names = [
        p.name
        for p in parameters
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD, p.POSITIONAL_ONLY) and p.name != "self"
    ]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        for name in named:
            if name not in names:
                return ArgumentError(f"{function.__name__} has no argument '{name}'. {suggestion(name, names)}".strip())
    return ArgumentError(f"{error}. Its arguments are {', '.join(names)}.")


def refuse_idle(reason: str, **is_given: bool) -> None:
    """An argument that would change nothing is a mistake, and is not passed over."""
    for name in is_given:
        if is_given[name]:
            raise ArgumentError(f"{name} has no effect {reason}.")
