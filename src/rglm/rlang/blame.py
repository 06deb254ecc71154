"""Saying which expression an error came from."""

from __future__ import annotations

from rglm.errors import FormulaError, RglmError, RglmWarning
from rglm.rlang.state import Unlearnt


class blaming:
    """A context that puts the name of the innermost expression at the head of any error."""

    def __init__(self, text: str) -> None:
        self.text = text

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
        located = (type(error) if is_ours else FormulaError)(f"In '{shown}', {reason}")
        vars(located)["is_located"] = True
        raise located from (None if is_ours else error)
