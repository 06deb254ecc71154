"""The result of a single test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rglm.printing.layout import Cells
from rglm.printing.tables import Printed


@dataclass(frozen=True, eq=False, repr=False)
class Test(Printed):
    """A single test, with `statistic`, `df`, `p_value` and the `table` behind it."""

    __test__ = False

    statistic: float
    df: int
    p_value: float
    table: pd.DataFrame
    text: Sequence[str | Cells]

    def _parts(self) -> Sequence[str | Cells]:
        return self.text
