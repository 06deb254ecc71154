"""What `gam` returns."""

from __future__ import annotations

import pandas as pd

from rglm.models.gam import checks, plots  # noqa: F401  (`plots` registers the drawing)
from rglm.models.gam.model import AdditiveModel
from rglm.models.gam.summary import AdditiveSummary
from rglm.models.verbs import Fitted


class GAM(Fitted[AdditiveSummary]):
    """A fitted additive model. Its fields are mgcv's, with `_` for `.`."""

    _model: AdditiveModel

    @property
    def edf(self) -> pd.Series:
        """The effective degrees of freedom of each coefficient."""
        return pd.Series(self._model.edf.copy(), self._model.design.names)

    @property
    def sp(self) -> pd.Series:
        """The smoothing parameters."""
        counts = {label: len(each.penalties) for label, (each, _) in self._model.design.smooth_columns.items()}
        names = [label + str(number + 1) * (count > 1) for label, count in counts.items() for number in range(count)]
        return pd.Series(self._model.smoothing_parameters.copy(), names)

    @property
    def gcv_ubre(self) -> float:
        """The least value of the criterion that chose them."""
        return self._model.score

    @property
    def method(self) -> str:
        """That criterion: `"GCV"`, `"UBRE"`, `"REML"` or `"ML"`."""
        return self._model.criterion_name

    @property
    def scale(self) -> float:
        """The dispersion."""
        return self._model.coefficients.dispersion

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return self._model.null_deviance

    @property
    def theta(self) -> float | None:
        """The shape of a negative binomial family."""
        return dict(self._model.family.recipe).get("theta")

    sig2 = scale
    k_check = checks.k_check
