"""Finding the user's own line on the call stack."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType
from typing import Any

_COMPREHENSIONS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"}
_OURS = {"rglm", "functools", "contextlib"}


def user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside rglm, and its stack level as seen from the function that asks."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    return frame, level


def user_names() -> Mapping[str, Any]:
    """The names that are visible on the user's line."""
    frame, _ = user_frame()
    scopes = [frame.f_locals]
    while frame.f_code.co_name in _COMPREHENSIONS and frame.f_back:
        frame = frame.f_back
        scopes.append(frame.f_locals)
    return ChainMap(*scopes, frame.f_globals)
