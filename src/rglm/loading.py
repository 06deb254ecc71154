"""Keeping `import rglm` quick."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import scipy


class _Special:
    """`scipy.special`, loaded at its first call. It would be a fifth of rglm's import, and fitting seldom needs it."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return vars(self).setdefault(name, partial(_call_special, name))


def _call_special(name: str, *values: Any, **options: Any) -> Any:
    return getattr(scipy.special, name)(*values, **options)


special: Any = _Special()


class Verbs:
    """Stands for a module whose public functions become methods, without loading it."""

    def __getattr__(self, name: str) -> _Verb:
        return _Verb(name)


class _Verb:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, fit: Any, owner: type | None = None) -> Any:
        return getattr(sys.modules[__package__], self.name).__get__(fit, owner)


@contextmanager
def without_collecting() -> Iterator[None]:
    """An import makes many objects and no garbage, and searching them would take a seventh of its time."""
    if not gc.isenabled() or gc.get_freeze_count():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # and back, which moves them to the oldest generation without a search
        gc.unfreeze()
        gc.enable()
