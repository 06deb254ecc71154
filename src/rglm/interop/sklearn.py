"""scikit-learn estimators that take a formula."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.data.columns import to_pandas
from rglm.data.table import Table, as_table
from rglm.design.expression import Expression
from rglm.errors import ArgumentError, DataError, RglmError, import_extra, listing
from rglm.families.catalogue import FamilyLike, as_family
from rglm.loading import special
from rglm.model.fit import Fit
from rglm.model.result import fit_of, model_of
from rglm.models.glm.fitting import glm
from rglm.models.joint.multinom import multinom
from rglm.models.verbs import Fitted
from rglm.rlang.parser import parse_formula
from rglm.rlang.syntax import Name
from rglm.rlang.values import Factor
from rglm.threads import numerics

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d  # noqa: E402


class _FormulaEstimator:
    """It stands before scikit-learn's mixins, which would otherwise overwrite its tags."""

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

    def _fit(self, X: Any, y: Any, sample_weight: Any, is_nominal: bool = False) -> Fitted:
        table, (response, terms) = _table(X), parse_formula(self.formula)
        if y is None and response is None:
            raise ArgumentError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give y, or name a column before the ~."
            )
        formula = self.formula
        if y is not None:
            if not isinstance(response, Name | None):
                raise ArgumentError(
                    f"With y given, the response cannot be {response.text}. Transform y, and write ~ {terms.text}."
                )
            if response and response.key in table and not _agree(table.column(response.key), table.per_row(y, "y")):
                raise ArgumentError(
                    f"The formula's response is the column '{response.key}', but y holds other values. "
                    f"Leave y out, or write ~ {terms.text}."
                )
            response = response or Name("(y)")
            table = table.with_extras({response.key: table.per_row(y, "y")})
            formula = f"{response.text} ~ {terms.text}"
        weights = None if sample_weight is None else np.asarray(sample_weight)
        options: dict[str, Any] = {"weights": weights, "contrasts": self.contrasts, "env": self.names or {}}
        if is_nominal:
            family, given = (
                as_family(self.family),
                {"offset": self.offset is not None, "method": self.method is not None},
            )
            refuse_idle(
                "on more than two classes", family=(family.family, family.link.name) != ("binomial", "logit"), **given
            )
            self.fit_: Fitted = multinom(formula, table, **options)
        else:
            self.fit_ = glm(formula, self.family, table, offset=self.offset, method=self.method, **options)
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if _has_names(X):
            self.feature_names_in_ = np.array(table.names, object)
        return self.fit_

    @property
    def coef_(self) -> Array:
        """The coefficients but for the intercept, in the order of `fit_.coefficients`."""
        return self._coefficients()[1]

    @property
    def intercept_(self) -> Any:
        return self._coefficients()[0]

    def _coefficients(self) -> tuple[Any, Array]:
        check_is_fitted(self)
        model = model_of(self.fit_)
        values, is_intercept = model.coefficients.values, model.design.assign < 0
        return float(values[is_intercept].sum()), values[~is_intercept]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds none of the rows."""
        state: Any = super().__getstate__()
        return state | {"fit_": type(self.fit_)(model_of(self.fit_).without_rows())} if "fit_" in state else state

    def _predict(self, X: Any, type: str) -> Array:
        check_is_fitted(self)
        table = _table(X)
        if not _has_names(X) and len(table.names) != self.n_features_in_:
            raise DataError(
                f"X has {len(table.names)} features, but {self.__class__.__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self.fit_.predict(table, type).to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        with suppress(RglmError):  # a bad argument is for fit to refuse
            tags.target_tags.required = parse_formula(self.formula).left is None
        return tags


def _agree(column: Any, y: Any) -> bool:
    """Whether each value of one goes with one value of the other, as labels do with their codes."""
    pairs = pd.DataFrame({"column": to_pandas(column), "y": to_pandas(y)}).drop_duplicates()
    return pairs["column"].is_unique and pairs["y"].is_unique


def _has_names(X: Any) -> bool:
    is_records = isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)
    is_structured = isinstance(X, np.ndarray) and X.dtype.names is not None
    is_dict = isinstance(X, Mapping) and not hasattr(X, "toarray")  # one kind of sparse matrix is a dict
    return is_records or is_structured or is_dict or hasattr(type(X), "columns")


def _table(X: Any) -> Table:
    """An array's columns are called x0, x1 and so on."""
    if _has_names(X):
        return as_table(X)
    with _refusing():
        cells = np.array(X, object) if isinstance(X, list | tuple) else X  # so that text leaves numbers as they are
        cells = check_array(cells, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    return as_table(pd.DataFrame(cells.toarray() if hasattr(cells, "toarray") else cells).add_prefix("x"))


def _target(y: Any) -> Any:
    """Matched to the rows by position, as everywhere in scikit-learn."""
    with _refusing():
        return None if y is None else column_or_1d(y, warn=True)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from None


class GLMRegressor(_FormulaEstimator, RegressorMixin, BaseEstimator):
    """A GLM whose `predict` gives the mean. After `fit` it has `coef_`, `intercept_` and the rglm fit as `fit_`.

    A pickle of it holds no rows.

    Args:
        formula: The terms, as in `"~ age + factor(race)"`. An array's columns are `x0`, `x1` and so on.
        family: As in `glm`, like `offset`, `contrasts` and `method`.
        names: Constants and functions that the formula may use.

    Examples:
        >>> GLMRegressor("~ lwt + smoke").fit(births, births.bwt).coef_.round(2).tolist()
        [4.24, -272.08]
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._fit(X, _target(y), sample_weight)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(RglmError):
            tags.target_tags.positive_only = as_family(self.family).mu_range[0] >= 0
        return tags

    def predict(self, X: Any) -> Array:
        return self._predict(X, "response")


def _check_classes(classes: Array) -> None:
    is_continuous = classes.dtype.kind == "f" and len(classes) > 2 and bool(np.any(classes != np.rint(classes)))
    if len(classes) < 2 or is_continuous:
        raise DataError(
            f"y has {len(classes)} class{'es' * (len(classes) != 1)}: {listing(classes)}. "
            + ("For a continuous target, use GLMRegressor." if is_continuous else "A classifier needs two or more.")
        )


class GLMClassifier(_FormulaEstimator, ClassifierMixin, BaseEstimator):
    """A binomial GLM for two classes, and `multinom` for more. Its arguments are those of `GLMRegressor`."""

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
            if pd.isna(y := _target(y)).any():
                raise DataError("y has missing values (NaN). Drop those rows first.")
            if y.dtype.kind == "f" and np.isinf(y).any():
                raise DataError("Input y contains infinity, which is no class. Correct or drop those rows.")
            self.classes_, y = np.unique(y, return_inverse=True)
            _check_classes(self.classes_)
        self._is_nominal = len(self.classes_) > 2 if y is not None else self._has_many_classes(_table(X))
        fit = fit_of(self._fit(X, y, sample_weight, self._is_nominal), "GLMClassifier", Fit)
        if not (fit.family.is_proportion or self._is_nominal):
            raise ArgumentError(f"A classifier needs a binomial family, not {fit.family.family}. Use GLMRegressor.")
        outcomes = np.array(fit.design.outcomes)
        if y is None:
            self.classes_ = np.sort(outcomes)
        # R's classes are in the order of a factor's levels, and scikit-learn's are sorted.
        self._places = np.searchsorted(self.classes_, outcomes) if y is None else outcomes
        self._is_reversed = not self._is_nominal and bool(self._places[0])
        return self

    def _has_many_classes(self, table: Table) -> bool:
        if (response := parse_formula(self.formula).left) is None:
            return False
        with numerics():
            values = Expression.of(response.text, table, self.names or {}).values(table)
        if isinstance(values, np.ndarray):
            return bool(np.any(values > 1) and len(np.unique(values[values % 1 == 0])) > 2)
        return isinstance(values, Factor) and len(values.present(None)) > 2

    def _by_class(self, values: Array, absent: float) -> Array:
        """A class whose rows have no weight is not in the fit."""
        whole = np.full((*values.shape[:-1], len(self.classes_)), absent)
        whole[..., self._places] = values
        return whole

    def _coefficients(self) -> tuple[Any, Array]:
        """In the shapes of `LogisticRegression`: for the class that sorts last or, of several, with 0 for R's first."""
        check_is_fitted(self)
        if not self._is_nominal:
            (intercept, slopes), sign = super()._coefficients(), -1 if self._is_reversed else 1
            return sign * np.array([intercept]), sign * slopes[None]
        model = model_of(self.fit_)
        table = np.pad(model.coefficients.values.reshape(len(model.equations), -1).T, [(0, 0), (1, 0)])
        table, is_intercept = self._by_class(table, np.nan), model.design.assign < 0
        return table[is_intercept].sum(axis=0), table[~is_intercept].T

    def decision_function(self, X: Any) -> Array:
        """The linear predictor, measured from where the probability is a half, or one for each of several classes."""
        check_is_fitted(self)
        if self._is_nominal:
            return self._by_class(self._predict(X, "latent"), -np.inf)
        eta, (middle, high) = self._predict(X, "link"), self.fit_.family.linkfun(np.array([0.5, 0.75]))
        return eta - middle if (high > middle) != self._is_reversed else middle - eta

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        if self._is_nominal:
            return special.softmax(self.decision_function(X), axis=1)
        probability = self._predict(X, "response")
        return self._by_class(np.column_stack([1 - probability, probability]), 0.0)

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        if (is_unknown := np.isnan(probabilities).any(axis=1)).any():
            raise DataError(
                f"Row {is_unknown.argmax()} has a missing value (NaN) or cannot be estimated, so it has no "
                "class. Impute or drop missing values first."
            )
        return self.classes_[probabilities.argmax(axis=1)]
