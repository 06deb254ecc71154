"""scikit-learn estimators that take a formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.columns import from_python
from rglm.design.parser import parse_formula
from rglm.design.syntax import Name
from rglm.design.table import Table, as_table
from rglm.errors import ArgumentError, DataError, import_extra, listing
from rglm.families.catalogue import FamilyLike
from rglm.models.fitting import announce, fit_model
from rglm.models.result import GLM

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402


class _FormulaEstimator(BaseEstimator):
    def __init__(
        self,
        formula: str = "~ .",
        family: FamilyLike = "gaussian",
        *,
        offset: str | None = None,
        contrasts: Mapping[str, Any] | None = None,
        method: str | None = None,
        names: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.family, self.offset = formula, family, offset
        self.contrasts, self.method, self.names = contrasts, method, names

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> GLM:
        table, (response, terms) = _table(X), parse_formula(self.formula)
        formula = self.formula
        if y is not None:
            if not isinstance(response, Name | None):
                raise ArgumentError(
                    f"With y given, the response cannot be {response.text}. Transform y, and write ~ {terms.text}."
                )
            response = response or Name("(y)")
            table = table.with_extras({response.key: from_python(table.aligned(np.ravel(y), "y"))})
            formula = f"{response.text} ~ {terms.text}"
        weights = None if sample_weight is None else np.asarray(sample_weight)
        options: dict[str, Any] = {
            "weights": weights,
            "offset": self.offset,
            "contrasts": self.contrasts,
            "method": self.method,
        }
        self.fit_ = announce(GLM(**fit_model(formula, self.family, table, self.names or {}, **options)))
        self.n_features_in_ = len(table.names)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(table.names, object)
        return self.fit_

    def _predict(self, X: Any, type: str) -> Array:
        check_is_fitted(self)
        table = _table(X)
        if not hasattr(X, "columns") and len(table.names) != self.n_features_in_:
            raise DataError(f"X has {len(table.names)} features, but the model was fitted to {self.n_features_in_}.")
        return self.fit_.predict(table, type).to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_class = False
        return tags


def _table(X: Any) -> Table:
    """An array's columns are called x0, x1 and so on."""
    if hasattr(X, "toarray") or (isinstance(X, np.ndarray | list) and np.ndim(X) == 2):
        X = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X).add_prefix("x")
    return as_table(X)


class GLMRegressor(RegressorMixin, _FormulaEstimator):
    """A GLM whose `predict` gives the mean. After `fit`, the attribute `fit_` is the rglm fit.

    Args:
        formula: The terms, as in `"~ age + factor(race)"`. An array's columns are `x0`, `x1` and so on.
        family: As in `glm`, like `offset`, `contrasts` and `method`.
        names: Constants and functions that the formula may use.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._fit(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        return self._predict(X, "response")


class GLMClassifier(ClassifierMixin, _FormulaEstimator):
    """A binomial GLM for two classes. Its arguments are those of `GLMRegressor`."""

    def __init__(
        self,
        formula: str = "~ .",
        family: FamilyLike = "binomial",
        *,
        offset: str | None = None,
        contrasts: Mapping[str, Any] | None = None,
        method: str | None = None,
        names: Mapping[str, Any] | None = None,
    ) -> None:
        # The signature is repeated because scikit-learn reads the parameters and their defaults from it.
        super().__init__(formula, family, offset=offset, contrasts=contrasts, method=method, names=names)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if y is not None:
            if pd.isna(y := np.ravel(y)).any():
                raise DataError("y has missing values. Drop those rows first.")
            self.classes_, y = np.unique(y, return_inverse=True)
            if len(self.classes_) != 2:
                raise DataError(
                    f"Only binary classification is supported, but y has the classes {listing(self.classes_)}."
                )
        fit = self._fit(X, y, sample_weight)
        if not fit.family.is_proportion:
            raise ArgumentError(f"A classifier needs a binomial family, not {fit.family.family}. Use GLMRegressor.")
        if y is None:
            self.classes_ = np.array(fit.design.outcomes)
        return self

    def decision_function(self, X: Any) -> Array:
        """The linear predictor, measured from where the probability is a half."""
        return self._predict(X, "link") - self.fit_.family.linkfun(np.array([0.5]))

    def predict_proba(self, X: Any) -> Array:
        probability = self._predict(X, "response")
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> Array:
        probability = self._predict(X, "response")
        if np.isnan(probability).any():
            raise DataError(
                f"Row {np.isnan(probability).argmax()} has a missing value or cannot be estimated, so it has no class. "
                "Impute missing values first or, under separation, use method='firth'."
            )
        return self.classes_[(probability > 0.5).astype(int)]
