"""What `multinom` and `polr` share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from rglm.inference.anova import comparison_table, falls
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.model.result import S_co
from rglm.models.joint.fit import JointFit
from rglm.models.joint.model import JointModel
from rglm.models.verbs import Fitted
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_numbers


class ClassModel(JointModel):
    kind_in_anova: ClassVar[str]

    @property
    def df_in_anova(self) -> float:
        return self.df_residual


class OfClasses(Fitted[S_co]):
    @property
    def lev(self) -> list[Any]:
        """The classes."""
        return list(self._model.design.outcomes)

    @property
    def edf(self) -> int:
        """The number of parameters."""
        return self._model.rank


class _RatioTable(AnovaTable):
    def _cells(self) -> Cells:
        def texts(name: Any) -> list[str]:
            return list(self[name]) if name in ("Model", "Test") else format_numbers(self[name], missing="")

        return Cells(list(self.index), {name.rjust(5 * (name == "Df")): texts(name) for name in self})


def ratio_table(first: Any, fits: Sequence[Any], test: str, dispersion: float | None) -> AnovaTable:
    """As in R, from the smallest model to the largest."""
    if test != "Chisq" or dispersion:
        return comparison_table.dispatch(object)(first, fits, test, dispersion)
    fits = sorted(fits, key=lambda fit: fit.rank)
    residual_df, deviances = np.array([(fit.df_in_anova, fit.deviance) for fit in fits]).T
    table = {
        "Model": [fit.formula.partition("~")[2].strip() for fit in fits],
        "Resid. df": residual_df,
        "Resid. Dev": deviances,
        "Test": ["", *(f"{number} vs {number + 1}" for number in range(1, len(fits)))],
        "Df": falls(residual_df),
        "LR stat.": falls(deviances),
        "Pr(Chi)": np.append(math.nan, chi_squared_p(falls(deviances)[1:], falls(residual_df)[1:])),
    }
    heading = f"Likelihood ratio tests of {first.kind_in_anova}\n\nResponse: {first.design.terms.response_text}"
    return _RatioTable(table, [str(n + 1) for n in range(len(fits))], heading, models=[fit.formula for fit in fits])


class ClassFit(JointFit, ClassModel):
    pass


comparison_table.register(ClassFit, ratio_table)
