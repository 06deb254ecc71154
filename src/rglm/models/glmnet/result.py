"""What `glmnet` and `cv_glmnet` return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.data.table import as_table
from rglm.design.design import Design
from rglm.errors import ArgumentError, DataError, UnservedError, as_numbers, choose
from rglm.families.family import Family
from rglm.inference.prediction.polars import takes_expression
from rglm.inference.prediction.predict import check_classifies, classes_of
from rglm.inference.updating import updated_model
from rglm.model.result import Result, fit_of
from rglm.models.glmnet.matrices import as_matrix
from rglm.models.glmnet.model import VALIDATING, PathFit, PathModel
from rglm.models.glmnet.problem import as_penalties
from rglm.models.glmnet.validation import title_of
from rglm.models.verbs import Fitted
from rglm.plots.paths import draw_path, draw_validation
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_numbers, rounded, significant, zap_small
from rglm.printing.tables import Printed
from rglm.rlang.contrasts import Contrast
from rglm.rlang.levels import OR_PREDICT_NAN
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource, open_new, per_row
from rglm.threads import numerics

_TIE = 1e-12  # losses that differ by less are equal, and the larger penalty is chosen


class _UnservedMethodError(UnservedError, AttributeError):
    """So that `hasattr` still answers."""


class Penalised(Printed):
    """What a path and its cross-validation share. Neither ever changes."""

    _model: PathModel
    _default_s: str | None = None
    _unserved = (
        "is not for a penalised fit, which is a path of shrunken estimates with no standard errors or p-values. Use "
        "tidy(fit), coef(fit, s=...) or predict(fit, newdata, s=...), whose values roc and confusionMatrix take. For "
        "tests, fit the chosen terms to other rows with glm."
    )

    def __init__(self, model: PathModel) -> None:
        vars(self)["_model"] = model

    __setattr__ = Result.__setattr__

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and hasattr(Fitted, name):
                raise _UnservedMethodError(self._unserved, name)
            return object.__getattribute__(self, name)

    @property
    def lambda_(self) -> Array:
        """The penalties, from the largest."""
        return self._model.lambdas.copy()

    @property
    def family(self) -> Family:
        """The distribution and the link."""
        return self._model.family

    @property
    def call(self) -> str:
        """The call, as it is printed."""
        return self._model.call

    @public
    def nobs(self) -> int:
        """The number of rows used, without those of weight zero."""
        return self._model.nobs

    @public
    def deviance(self) -> Array:
        """The deviance at each penalty."""
        return self._model.deviances.copy()

    @public
    def coef(self, s: Any = None, *, exact: bool = True) -> Any:
        """A Series for one penalty `s`, or a column for each of several. Off the path it is fitted, if `exact`."""
        values, labels = self._at(s, exact)
        names = self._model.names
        return pd.Series(values[0], names) if labels is None else pd.DataFrame(values.T, names, labels)

    @takes_expression
    @public
    def predict(
        self,
        newdata: Any = None,
        type: str = "link",
        *,
        s: Any = None,
        exact: bool = True,
        offset: Any = None,
        threshold: float = 0.5,
        new_levels: str = "error",
        allow_new_levels: bool = False,
        newx: Any = None,
        newoffset: Any = None,
    ) -> Any:
        """As `coef`, with a row for each row. `type` is link, response, class, coefficients or nonzero.

        `newx` and `newoffset` are glmnet's names for `newdata` and `offset`.

        With `allow_new_levels`, a level that the fit never saw has coefficients of zero, as the first level has.
        """
        refuse_idle("beside newdata", newx=newx is not None and newdata is not None)
        refuse_idle("beside offset", newoffset=newoffset is not None and offset is not None)
        newdata, offset = newdata if newx is None else newx, offset if newoffset is None else newoffset
        if not isinstance(type, str):
            raise ArgumentError(f"type must be text, such as 'response'. For a penalty, write s={type!r}.")
        model, kind = self._model, choose("type", type, ("link", "response", "class", "coefficients", "nonzero"))
        skips_unseen = choose("new_levels", new_levels, ("error", "nan")) == "nan"
        refuse_idle("without type='class'", threshold=threshold != 0.5 and kind != "class")
        refuse_idle("without newdata", offset=offset is not None and newdata is None)
        if newdata is None or model.source_kind != "formula":
            refuse_idle("without newdata and a formula", new_levels=skips_unseen, allow_new_levels=allow_new_levels)
        if kind in ("coefficients", "nonzero"):
            refuse_idle(f"with type='{kind}'", newdata=newdata is not None)
            found = self.coef(s, exact=exact)
            if kind == "coefficients":
                return found
            chosen = {label: list(each.index[each != 0]) for label, each in pd.DataFrame(found).iloc[1:].items()}
            return chosen if found.ndim == 2 else chosen[0]
        if kind == "class":
            check_classifies(model, "type='class'", threshold)
        values, labels = self._at(s, exact)

        def finished(eta: pd.DataFrame) -> Any:
            table = (
                eta if kind == "link" else pd.DataFrame(model.family.linkinv(eta.to_numpy()), eta.index, eta.columns)
            )
            if kind == "class":
                table = pd.DataFrame({name: classes_of(model, each, threshold) for name, each in table.items()})
            return table if labels else table.iloc[:, 0].rename(None)

        if model.source_kind != "formula":
            with numerics():
                return finished(_eta_of_matrix(model, values, labels, newdata, offset))
        design = model.design
        beta, constant = (
            (design.layout.centre(values.T), 0) if design.terms.intercept else (values.T[1:], values[:, :1])
        )

        def eta(block: Block) -> Array:
            return block.project(beta) + constant + (0 if block.offset is None else block.offset)

        if newdata is None:
            source = fit_of(model, "predict", PathFit, "newdata=").source
        else:
            source = _opened(design, newdata, offset, skips_unseen, allow_new_levels)
        return source.tabulate(lambda part: finished(per_row(part, eta, labels or ["s0"])))

    @public
    def update(self, formula: str | None = None, **arguments: Any) -> Any:
        """Fit again, with another formula or other arguments."""
        model = self._model
        inputs = dict(getattr(model, "inputs", {}))
        if arguments.keys() & {"nfolds", "seed"} or arguments.get("data") is not None:
            inputs.pop("foldid", None)
        arguments = inputs | arguments
        if model.source_kind == "formula":
            return updated_model(model, formula, arguments)
        refuse_idle("on a fit to a matrix. Give x=", formula=formula is not None)
        if lost := [name for name in ("x", "y", *model.design.recipe.arguments) if name not in arguments]:
            raise ArgumentError(f"This model was stored without its inputs. Give {'=, '.join(lost)}= again.")
        return model.again(None, **arguments)

    def _at(self, s: Any, exact: bool) -> tuple[Array, list[str] | None]:
        """The coefficients at each penalty, and their labels unless only one was meant."""
        model, s = self._model, self._default_s if s is None else s
        if s is None:
            return model.path.copy(), [f"s{n}" for n in range(len(model.path))] if len(model.path) > 1 else None
        penalties = as_penalties("s", self._named(s) if isinstance(s, str) else s)
        return model.at(penalties, exact), [f"s{n}" for n in range(len(penalties))] if np.ndim(s) else None

    def _named(self, s: str) -> float:
        raise ArgumentError(f"s must be a number, but it is {s!r}. 'lambda.min' and 'lambda.1se' come from cv_glmnet.")

    @property
    def _counts(self) -> Array:
        return np.count_nonzero(self._model.path[:, 1:], axis=1)


def _opened(design: Design, newdata: Any, offset: Any, skips_unseen: bool, allows_new: bool) -> RowSource:
    """A new level can count as the first only if that has no column, so that it is what the others shrink towards."""
    names = f":{':'.join(design.names)}:"
    factors = tuple(
        (node, each.suffixes)
        for node, each in zip(design.terms.variables, design.variables, strict=True)
        if each and each.contrast == Contrast("treatment") and f":{each.label}{each.suffixes[0]}:" not in names
    )
    try:
        return open_new(replace(design, open_factors=factors * allows_new), newdata, None, offset, skips_unseen)
    except DataError as error:
        if OR_PREDICT_NAN not in str(error):
            raise
        remedy = "allow_new_levels=True gives them coefficients of zero, if the first level is the factor's baseline."
        raise DataError(f"{error} {remedy}") from None


def _eta_of_matrix(model: PathModel, values: Array, labels: list[str] | None, new: Any, offset: Any) -> pd.DataFrame:
    if new is None:
        fit = fit_of(model, "predict", PathFit, "newdata=")
        source: MemorySource = fit.in_memory("predict")
        shift = source.collect(lambda block: np.zeros(len(block)) if block.offset is None else block.offset)
        eta = (fit.matrix @ values[:, 1:].T).T + values[:, :1] + shift
        return pd.DataFrame(source.rows.pad(eta).T, source.rows.index(), labels)
    matrix = as_matrix(new, "newdata", model.names[1:] if model.source_kind == "frame" else None)
    rows, width = matrix.values.shape
    if width != len(model.names) - 1:
        raise DataError(f"newdata has {width} columns, and the fit has {len(model.names) - 1}. Give the same ones.")
    has_offset = bool(model.design.recipe.offsets)
    refuse_idle("on a fit that has none", offset=offset is not None and not has_offset)
    if isinstance(offset, pd.Series) and matrix.rows is not None:
        offset = as_table(pd.DataFrame(index=matrix.rows)).aligned(offset, "offset")
    shift = as_numbers("offset", 0 if offset is None else offset)
    if (has_offset and offset is None) or shift.shape not in ((), (rows,)):
        raise ArgumentError(f"The fit has an offset. Give offset= as a number, or one for each of the {rows} new rows.")
    return pd.DataFrame(
        matrix.values @ values[:, 1:].T + values[:, 0] + (shift + matrix.gaps)[:, None], matrix.rows, labels
    )


class Glmnet(Penalised):
    """A path of penalised fits. Its fields are R's, with `_` for `.`."""

    @property
    def a0(self) -> pd.Series:
        """The intercept at each penalty."""
        return pd.Series(self._model.path[:, 0].copy(), [f"s{n}" for n in range(len(self._model.path))])

    @property
    def beta(self) -> pd.DataFrame:
        """The other coefficients, with a column for each penalty."""
        return self.coef(self._model.lambdas).iloc[1:]

    @property
    def df(self) -> Array:
        """How many of them are not zero."""
        return self._counts

    @property
    def nulldev(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return self._model.null_deviance

    @property
    def dev_ratio(self) -> Array:
        """The share of that which each fit explains."""
        return 1 - self._model.deviances / self.nulldev

    def _parts(self) -> Sequence[str | Cells]:
        columns: dict[str, Any] = {"Df": self.df, "%Dev": rounded(100 * self.dev_ratio, 2)}
        columns["Lambda"] = [significant(penalty, 4) for penalty in self.lambda_]
        cells = {name: format_numbers(zap_small(values, 5), 5) for name, values in columns.items()}
        return [f"\nCall:  {self.call} \n", Cells([str(n + 1) for n in range(len(self.df))], cells)]

    @public
    def tidy(self, return_zeros: bool = False) -> pd.DataFrame:
        """broom's row for each coefficient at each penalty."""
        model = self._model
        term, step = np.nonzero((model.path.T != 0) | bool(return_zeros))
        columns = {"term": np.array(model.names, object)[term], "step": step + 1, "estimate": model.path[step, term]}
        return pd.DataFrame(columns | {"lambda": model.lambdas[step], "dev.ratio": self.dev_ratio[step]})

    @public
    def glance(self) -> pd.DataFrame:
        """The null deviance and the number of rows."""
        return pd.DataFrame([{"nulldev": self.nulldev, "nobs": self.nobs()}])

    @public
    def plot(self, xvar: str = "lambda", label: bool = False, *, ax: Any = None) -> Any:
        """Each coefficient against `"lambda"`, the `"norm"` or the `"dev"` explained. `label` names the largest."""
        model = self._model
        across = {
            "lambda": ("-Log(λ)", _minus_log(model.lambdas)),
            "norm": ("L1 Norm", np.abs(model.path[:, 1:]).sum(axis=1)),
            "dev": ("Fraction Deviance Explained", self.dev_ratio),
        }
        return draw_path(ax, *across[choose("xvar", xvar, across)], model.path[:, 1:], model.names[1:] if label else [])


class CvGlmnet(Penalised):
    """A path with its cross-validated loss. `s` may be `"lambda.min"` or `"lambda.1se"`, which is the default."""

    _default_s = "lambda.1se"

    @property
    def _record(self) -> Any:
        return self._model.validation

    @property
    def cvm(self) -> Array:
        """The mean loss at each penalty."""
        return np.array(self._record["mean"])

    @property
    def cvsd(self) -> Array:
        """Its standard error."""
        return np.array(self._record["error"])

    @property
    def cvup(self) -> Array:
        """The mean plus one standard error."""
        return self.cvm + self.cvsd

    @property
    def cvlo(self) -> Array:
        """The mean less one standard error."""
        return self.cvm - self.cvsd

    @property
    def nzero(self) -> Array:
        """How many coefficients are not zero, besides the intercept."""
        return self._counts

    @property
    def name(self) -> str:
        """What the loss is called."""
        return title_of(self.family, self._record["measure"])

    @property
    def index(self) -> pd.Series:
        """The places of `lambda_min` and `lambda_1se` in the arrays, counted from 0."""
        loss = -self.cvm if self._record["measure"] == "auc" else self.cvm
        least = np.nanmin(loss)
        best = int(np.argmax(loss <= least + _TIE * abs(least)))
        return pd.Series([best, int(np.argmax(loss <= loss[best] + self.cvsd[best]))], ["min", "1se"])

    @property
    def lambda_min(self) -> float:
        """The penalty with the least loss."""
        return float(self.lambda_[self.index["min"]])

    @property
    def lambda_1se(self) -> float:
        """The largest penalty whose loss is within one standard error of that."""
        return float(self.lambda_[self.index["1se"]])

    @property
    def glmnet_fit(self) -> Glmnet:
        """The path of all the rows."""
        own, model = self._model, object.__new__(type(self._model))
        options = {name: value for name, value in own.options.items() if name not in VALIDATING}
        changes = {"options": options, "validation": None}
        vars(model).update(vars(own), **changes)
        if isinstance(model, PathFit):
            model.known = model.known | {"validation": None}
            model.inputs = {name: value for name, value in model.inputs.items() if name not in VALIDATING}
        return Glmnet(model)

    def _named(self, s: str) -> float:
        return float(getattr(self, choose("s", s.replace("_", "."), ("lambda.min", "lambda.1se")).replace(".", "_")))

    def _parts(self) -> Sequence[str | Cells]:
        at = self.index.to_numpy()
        columns = {"Lambda": self.lambda_[at], "Index": at + 1, "Measure": self.cvm[at], "SE": self.cvsd[at]}
        cells = {name: format_numbers(values, 4) for name, values in (columns | {"Nonzero": self.nzero[at]}).items()}
        return [f"\nCall:  {self.call} \n\nMeasure: {self.name} \n", Cells(["min", "1se"], cells)]

    @public
    def tidy(self) -> pd.DataFrame:
        """broom's row for each penalty, in which the estimate is the loss."""
        columns = {"lambda": self.lambda_, "estimate": self.cvm, "std.error": self.cvsd}
        return pd.DataFrame(columns | {"conf.low": self.cvlo, "conf.high": self.cvup, "nzero": self.nzero})

    @public
    def glance(self) -> pd.DataFrame:
        """The two penalties and the number of rows."""
        return pd.DataFrame([{"lambda.min": self.lambda_min, "lambda.1se": self.lambda_1se, "nobs": self.nobs()}])

    @public
    def plot(self, *, ax: Any = None) -> Any:
        """The loss with its standard error, and lines at the two penalties."""
        across = _minus_log(self.lambda_)
        return draw_validation(ax, across, self.cvm, self.cvsd, self.nzero, self.name, self.index.to_dict())


def _minus_log(lambdas: Array) -> Array:
    return -np.log(np.where(lambdas > 0, lambdas, np.nan))
