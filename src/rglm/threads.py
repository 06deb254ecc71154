"""One thread pool for work on rows, with BLAS held to one thread so that results never depend on a count."""

from __future__ import annotations

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

from rglm.errors import ArgumentError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8
_this_thread = threading.local()


def ordered_map(function: Callable[[Item], Result], items: Sequence[Item], parallel: bool = True) -> Iterator[Result]:
    """Like `map`, in the pool. Few results wait at a time, which bounds memory and lets Ctrl-C through."""
    if not parallel or len(items) < 2 or getattr(_this_thread, "in_pool", False) or (threads := _thread_count()) < 2:
        return map(function, items)
    return _in_pool(function, items, threads)


def in_batches(function: Callable[[Item], Result], items: Sequence[Item], parallel: bool) -> list[Result]:
    """The same, for items that may be so many and so quick that handing over each would take longer."""
    if not parallel:
        return list(map(function, items))
    size = len(items) // (2 * _MOST_THREADS) + 1
    batches = [items[first : first + size] for first in range(0, len(items), size)]
    return [result for some in ordered_map(lambda batch: list(map(function, batch)), batches) for result in some]


def _in_pool(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    waiting: deque[Future[Result]] = deque()
    for item in items:
        waiting.append(_pool(threads).submit(function, item))
        if len(waiting) > 2 * threads:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _thread_count() -> int:
    asked = os.environ.get("RGLM_NUM_THREADS", "").strip()
    if asked.lower() not in ("", "auto"):
        if not asked.isdecimal():
            raise ArgumentError(f"RGLM_NUM_THREADS is '{asked}'. Set it to a whole number, or to auto.")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "rglm", initializer=_join_pool)


def _join_pool() -> None:
    _this_thread.in_pool = True
    np.seterr(all="ignore")


class _BlasLimit:
    """Counted, because overlapping limits would each restore what the other had set."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.settings: list[tuple[Any, int]] = []

    @functools.cached_property
    def libraries(self) -> list[Any]:
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def hold(self) -> None:
        with self.lock:
            if not self.holders:
                self.settings = [(library, library.get_num_threads()) for library in self.libraries]
                for library in self.libraries:
                    library.set_num_threads(1)
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders = max(self.holders - 1, 0)
            if not self.holders:
                self.restore()

    def restore(self) -> None:
        for library, threads in self.settings:
            library.set_num_threads(threads)
        self.settings = []


_BLAS = _BlasLimit()


@functools.cache
def blas_has_small_kernels() -> bool:
    """Whether it is OpenBLAS on a processor with AVX-512."""
    kernels = {getattr(library, "architecture", None) for library in _BLAS.libraries}
    return not kernels.isdisjoint({"SkylakeX", "Cooperlake", "SapphireRapids"})


class numerics:
    """A context of single-threaded BLAS and a silent NumPy: rglm checks for overflow and NaN itself."""

    silence: Any = None

    def __enter__(self) -> None:
        if not current_work():
            _BLAS.hold()
            _this_thread.work, self.silence = object(), np.errstate(all="ignore")
            self.silence.__enter__()

    def __exit__(self, *_: object) -> None:
        if self.silence:
            self.silence.__exit__(None, None, None)
            _this_thread.work = None
            _BLAS.release()


def current_work() -> object | None:
    """A token for the outermost `numerics` block, within which none of the user's own steps can come."""
    return getattr(_this_thread, "work", None)


def _start_afresh() -> None:
    """A forked child has none of the threads that served the pool or held the limit."""
    _pool.cache_clear()
    _BLAS.lock, _BLAS.holders = threading.Lock(), 0
    _BLAS.restore()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
