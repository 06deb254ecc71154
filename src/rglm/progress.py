"""A status line for long work: shown after two seconds in a terminal or notebook, and never in a pipe."""

from __future__ import annotations

import sys
import threading
import time

QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.2
_this_thread = threading.local()


class progress:
    """A context that reports on a piece of work. Where work nests, the outermost piece owns the line."""

    def __init__(self, title: str, total: int | None = None) -> None:
        self.title, self.total = title, total
        self.done = self.passes = self.width = 0
        self.began = time.monotonic()
        self.next_draw = self.began + QUIET_SECONDS

    def __enter__(self) -> progress:
        self.outer = getattr(_this_thread, "task", None)
        if self.outer:
            self.next_draw = float("inf")
        _this_thread.task = self.outer or self
        return self

    def __exit__(self, *_: object) -> None:
        _this_thread.task = self.outer
        self.erase()

    def advance(self) -> None:
        self.done += 1
        self.draw()

    def draw(self, detail: str = "") -> None:
        now = time.monotonic()
        if now < self.next_draw or not _is_watched():
            return
        self.next_draw = now + _REDRAW_SECONDS
        count = f"{self.done} of {self.total} done" if self.total else f"pass {self.passes} over the rows"
        line = f"{self.title}: {count}{detail}, {now - self.began:.0f} s"
        print("\r" + line.ljust(self.width), end="", file=sys.stderr, flush=True)
        self.width = max(self.width, len(line))

    def erase(self) -> None:
        if self.width:
            print("\r" + " " * self.width + "\r", end="", file=sys.stderr, flush=True)
            self.width = 0


def _is_watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))


def report_pass(detail: str = "", begins: bool = True) -> None:
    """Called by whatever goes over the rows, so that the line stays alive within one long step."""
    if task := getattr(_this_thread, "task", None):
        task.passes += begins
        task.draw(detail)
