"""`hypothesis=`, which compares the rows of a table of averages."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.columns import label_for
from rglm.errors import ArgumentError, LimitError, choose
from rglm.inference.restrictions import linear_function

_MOST_ROWS = 100
_PAIRS: dict[str, Callable[[range], Iterable[tuple[int, ...]]]] = {
    "reference": lambda rows: [(0, row) for row in rows[1:]],
    "sequential": itertools.pairwise,
    "pairwise": lambda rows: itertools.combinations(rows, 2),
}


def functions_of_rows(hypothesis: Any, labels: pd.DataFrame) -> tuple[list[str], Array, Array]:
    """Each comparison's name, its weight for each row, and its constant."""
    if not isinstance(hypothesis, str):
        raise ArgumentError("hypothesis must be text, such as 'b2 - b1 = 0' or '~ pairwise'.")
    if len(labels) > _MOST_ROWS:
        raise LimitError(f"hypothesis compares up to {_MOST_ROWS} rows, and there are {len(labels):,}. Choose fewer.")
    if "=" in hypothesis:
        names = pd.Index([f"b{row + 1}" for row in range(len(labels))])
        function, constant = linear_function(names, hypothesis, allows_equals=True)
        return [hypothesis.replace(" ", "")], function[None], np.array([constant])
    kind = choose("hypothesis", hypothesis.replace(" ", "").removeprefix("difference").removeprefix("~"), _PAIRS)
    if not (pairs := list(_PAIRS[kind](range(len(labels))))):
        raise ArgumentError("hypothesis compares rows, and there is only one. Give by=, or more variables.")
    texts = [" ".join(map(label_for, row)) for row in labels.loc[:, labels.nunique() > 1].astype(object).to_numpy()]
    low, high = np.eye(len(labels))[np.transpose(pairs)]
    return [f"({texts[b]}) - ({texts[a]})" for a, b in pairs], high - low, np.zeros(len(pairs))
