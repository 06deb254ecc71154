"""What rglm refuses and what it warns of, with the helpers that word the messages."""

from __future__ import annotations

import difflib
import importlib
import math
import reprlib
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

from rglm.caller import user_frame


class RglmError(ValueError):
    """The base of everything that rglm refuses."""


class FormulaError(RglmError):
    """A formula or expression cannot be read or evaluated."""


class DataError(RglmError):
    """The data cannot be used as they are."""


class ArgumentError(RglmError):
    """An argument is invalid, or the request has no meaning for this fit."""


class UnservedError(ArgumentError):
    """A verb was given a result that it does not serve. The verb that the user called puts its name in front."""

    def __init__(self, reason: str, verb: str = "This") -> None:
        super().__init__(f"{verb} {reason}")
        self.reason = reason


class LimitError(RglmError):
    """The input is past a stated limit of size or nesting."""


class ConvergenceError(RglmError):
    """No maximum of the likelihood was found."""


class NoValidMeansError(ConvergenceError):
    """No coefficients were found that keep every mean within its range."""


class MissingExtraError(RglmError, ImportError):
    """An optional package is not installed."""


class RglmWarning(UserWarning):
    """The base of every warning from rglm."""


class SeparationWarning(RglmWarning):
    """Some coefficients have no finite estimate."""


class BoundaryWarning(RglmWarning):
    """The estimate lies on the edge of the values that the model allows."""


class DataWarning(RglmWarning):
    """The data were used, but perhaps not as intended."""


_is_quiet = ContextVar("is_quiet", default=False)


def warn(message: str, category: type[RglmWarning] = RglmWarning) -> None:
    if not _is_quiet.get():
        warnings.warn(message, category, stacklevel=user_frame()[1])


@contextmanager
def quietly() -> Iterator[None]:
    """For fits that the user will not see. Unlike the warnings module's filters, it leaves other threads alone."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def about_cells(error: DataError, cells: Sequence[str]) -> DataError:
    """Whoever knows the rows can then point to the first that has one of these labels."""
    vars(error)["cells"] = cells
    return error


def listing(items: Iterable[object], most: int = 8, quote: bool = True) -> str:
    """`'a', 'b' and 3 more`."""
    shown = [f"'{item}'" if quote else str(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(word: object, known: Iterable[str], spelt: Callable[[str], str] = str) -> str:
    """A sentence that offers the nearest known word or, failing that, lists them."""
    by_folded = {name.casefold(): spelt(name) for name in known}
    nearest = difflib.get_close_matches(str(word).casefold()[:200], by_folded, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from {listing(by_folded.values(), most=16 if len(by_folded) <= 16 else 12)}." if by_folded else ""


def choose(argument: str, value: Any, choices: Collection[str]) -> str:
    """Match an option as R does: in full, or by a beginning that fits only one."""
    if isinstance(value, str):
        if value in choices:
            return value
        begun = [choice for choice in choices if value and choice.startswith(value)]
        if len(begun) == 1:
            return begun[0]
    raise ArgumentError(f"Unknown {argument} {value!r}. {suggestion(value, choices)}")


def check_number(argument: str, value: Any, least: float = -math.inf, most: float = math.inf) -> None:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        limits = f" from {least:g} to {most:g}" if most < math.inf else f", {least:g} or more" * (least > -math.inf)
        raise ArgumentError(f"{argument} must be a number{limits}, but it is {value!r}.")


def check_fraction(argument: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ArgumentError(f"{argument} must lie between 0 and 1, such as 0.95, but it is {value!r}.")


def check_dispersion(value: Any) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ArgumentError(f"dispersion must be a positive number, but it is {value!r}.")


def as_numbers(argument: str, value: Any) -> Any:
    try:
        return np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        shown = f"a {type(value).__name__}" if type(value).__module__.startswith("rglm") else reprlib.repr(value)
        raise ArgumentError(f"{argument} must hold only numbers, but it is {shown}.") from error


def cannot_write(path: object, error: OSError) -> DataError:
    return DataError(f"Cannot write '{path}': {error.strerror}. Check the folder and its permissions.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"This needs {package}, which is not installed. Install rglm with its '{extra}' extra: "
            f"run  pip install '.[{extra}]'  in rglm's folder."
        ) from error
