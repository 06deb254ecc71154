"""Saying which expression an error came from."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rglm.errors import FormulaError, RglmError, RglmWarning
from rglm.rlang.state import Unlearnt
from rglm.rlang.values import labelled


class blaming:
    """A context that puts the name of the innermost expression at the head of any error."""

    def __init__(self, text: str, values: Iterable[Any] = (), index: Any = None) -> None:
        """Given the `values` that it reads and the `index` of their rows, it can also point to a cell."""
        self.text, self.values, self.index = text, values, index

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, Exception) or isinstance(error, Unlearnt | MemoryError | RglmWarning):
            return
        if getattr(error, "is_located", False):
            return
        is_ours = isinstance(error, RglmError)
        shown = self.text if len(self.text) < 200 else self.text[:200] + "..."
        reason = error if is_ours else f"it could not be evaluated ({type(error).__name__}: {error})."
        located = (type(error) if is_ours else FormulaError)(f"In '{shown}', {reason}{self._place(error)}")
        vars(located)["is_located"] = True
        raise located from (None if is_ours else error)

    def _place(self, error: Exception) -> str:
        cells = getattr(error, "cells", ())
        for value in self.values if cells else ():
            with suppress(RglmError):  # it has too many values to be labels
                factor = labelled(value)
                if (is_at_fault := factor.by_level([level in cells for level in factor.levels], False)).any():
                    row = is_at_fault.argmax()
                    is_heading = factor.levels[factor.codes[row]] == self.text
                    return f" The first is in row {self.index[row]}{', which repeats the header' * is_heading}."
        return ""
