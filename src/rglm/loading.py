"""Keeping `import rglm` quick."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
