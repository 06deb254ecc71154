"""Results that print as R prints them, in a terminal and in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from rglm.printing.layout import Cells, test_cells
from rglm.printing.markup import html_report
from rglm.printing.numbers import format_numbers


def text_report(parts: Sequence[str | Cells]) -> str:
    return "\n".join(part if isinstance(part, str) else "\n".join(part.lines()) for part in parts)


class Printed:
    """Gives text and HTML to whatever can list its paragraphs and tables."""

    def _parts(self) -> Sequence[str | Cells]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text_report(self._parts())

    def _repr_html_(self) -> str:
        return html_report(self._parts())


class TestTable(Printed, pd.DataFrame):
    """A DataFrame of tests under a heading. Anything computed from it is a plain DataFrame."""

    __test__ = False
    _metadata = ["heading", "missing"]  # noqa: RUF012  (pandas' own hook)

    def __init__(self, data: Any = None, index: Any = None, heading: str = "", missing: str = "") -> None:
        super().__init__(data, index=index)
        self.heading, self.missing = heading, missing

    def _cells(self) -> Cells:
        columns = {str(name): values.astype(float).tolist() for name, values in self.items()}
        return test_cells([str(row) for row in self.index], columns, 5, [self.missing] * len(self))

    def _parts(self) -> Sequence[str | Cells]:
        return [self.heading, self._cells()] if self.heading else [self._cells()]


class PlainTable(TestTable):
    """A table that prints as an R data frame does: seven digits and no stars."""

    def _cells(self) -> Cells:
        columns = {
            str(name): format_numbers(values, missing=self.missing) if values.dtype.kind in "iuf" else list(values)
            for name, values in self.items()
        }
        return Cells([str(row) for row in self.index], columns)
