"""Cutting a long report down to about a screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from rglm.printing.layout import MOST_VALUES, Cells

_ROWS, _COLUMNS, _TERMS = 20, 8, 10


def screenful(report: Callable[[], Sequence[str | Cells]], remedy: str) -> list[str | Cells]:
    """The beginning of each table, vector and formula. Each cut is marked, and the remedy follows if there was one."""
    earlier = MOST_VALUES.set(_ROWS)
    try:
        parts = [_text(part) if isinstance(part, str) else _table(part) for part in report()]
    finally:
        MOST_VALUES.reset(earlier)
    is_cut = any(" [ and " in (part if isinstance(part, str) else part.omission) for part in parts)
    return [*parts, remedy] if is_cut else parts


def _table(cells: Cells) -> Cells:
    hidden = {"row": len(cells.rows) - _ROWS, "column": len(cells.columns) - _COLUMNS}
    counts = [f"{count:,} more {noun}{'s' * (count > 1)}" for noun, count in hidden.items() if count > 0]
    if not counts:
        return cells
    columns = {name: values[:_ROWS] for name, values in list(cells.columns.items())[:_COLUMNS]}
    stars = cells.stars and cells.stars[:_ROWS]
    omission = f" [ and {' and '.join(counts)} ]"
    return replace(cells, rows=cells.rows[:_ROWS], columns=columns, stars=stars, omission=omission)


def _text(paragraph: str) -> str:
    def shortened(line: str) -> str:
        *terms, last = line.split(" + ")
        if len(terms) < 2 * _TERMS:
            return line
        return f"{' + '.join(terms[:_TERMS])} [ and {len(terms) - _TERMS:,} more terms ] + {last}"

    return "\n".join(map(shortened, paragraph.split("\n")))
