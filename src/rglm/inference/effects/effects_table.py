"""A table of marginal effects, which prints as marginaleffects' does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import pandas as pd

from rglm.data.columns import label_for
from rglm.printing.layout import Cells, align
from rglm.printing.numbers import format_numbers, percent_labels
from rglm.printing.tables import TestTable

_MOST_ROWS, _ENDS = 30, 5


class EffectsTable(TestTable):
    """A DataFrame that prints its `labels` and its numbers, under `titles`."""

    _metadata = [*TestTable._metadata, "labels", "titles", "null", "quantity"]  # noqa: RUF012  (pandas' own hook)
    labels: Sequence[str] = ()
    null: float | None = None  # the value for no effect, unless these are predictions
    quantity: str = "prediction"
    titles: dict[str, str] = {}  # noqa: RUF012

    @staticmethod
    def of(
        table: pd.DataFrame, leading: int, type: str, level: float, df: float, varied: Iterable[str] = ()
    ) -> EffectsTable:
        result, letter = EffectsTable(table, heading=f"Type: {type}"), "z" if df == math.inf else "t"
        result.labels = list(dict.fromkeys(name for name in (*table.columns[:leading], *varied) if name != "rowid"))
        titles = ("Estimate", "Std. Error", letter, f"Pr(>|{letter}|)", "S", *percent_labels(level))
        columns = ("estimate", "std.error", "statistic", "p.value", "s.value", "conf.low", "conf.high")
        result.titles = dict(zip(columns, titles, strict=True))
        return result

    def tidy(self) -> pd.DataFrame:
        """A plain DataFrame. Its columns already have broom's names."""
        return pd.DataFrame(self, copy=True)

    def _parts(self) -> Sequence[str | Cells]:
        omitted = len(self) - 2 * _ENDS if len(self) > _MOST_ROWS else 0
        rows, columns = self.iloc[[*range(_ENDS), *range(-_ENDS, 0)]] if omitted else self, {}
        notes = [f"--- {omitted} rows omitted from the middle ---"] * bool(omitted)
        for name in (name for name in self.labels if name in self):
            texts = format_numbers(rows[name], 3) if rows[name].dtype.kind == "f" else list(map(label_for, rows[name]))
            if name not in ("term", "contrast"):
                columns[name.capitalize() if name in ("group", "hypothesis") else name] = align(
                    texts, left=name == "group"
                )
            elif self[name].nunique() == 1:
                notes.append(f"{'Term' if name == 'term' else 'Comparison'}: {texts[0]}")
            else:
                columns[name.capitalize()] = align(texts, left=True)
        columns |= {title: _texts(name, rows[name]) for name, title in self.titles.items() if name in self}
        notes.insert(len(notes) - any(note.startswith("Comparison") for note in notes), self.heading)
        return ["", Cells([""] * len(rows), columns), "\n" + "\n".join(notes) + "\n"]


def _texts(name: str, values: pd.Series) -> list[str]:
    if name == "s.value":
        return [f"{value:.1f}" if math.isfinite(value) else format_numbers([value])[0] for value in values]
    if name != "p.value":
        return format_numbers(values, 3)
    plain = iter(shown := format_numbers(values[values >= 0.001], 3))
    bound = "< 0.001" if max(map(len, shown), default=0) > 6 else "<0.001"
    return ["NA" if math.isnan(p) else bound if p < 0.001 else next(plain) for p in values]
