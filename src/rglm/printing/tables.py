"""Results that print as R prints them, in a terminal and in a notebook."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from rglm.printing.layout import Cells, matrix_cells, test_cells
from rglm.printing.markup import html_report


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
        return test_cells(self, 5, self.missing)

    def _parts(self) -> Sequence[str | Cells]:
        return [self.heading, self._cells()] if self.heading else [self._cells()]


class PlainTable(TestTable):
    """A table that prints as an R data frame does: seven digits and no stars."""

    def _cells(self) -> Cells:
        return matrix_cells(self, missing=self.missing)


class TablesByTerm(Printed, Mapping[str, pd.DataFrame]):
    _tables: dict[str, pd.DataFrame]

    def __getitem__(self, term: str) -> pd.DataFrame:
        return self._tables[term]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)
