"""`save_model` and `load_model`. docs/saving.md describes the format."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from rglm.arguments import public
from rglm.design.record import from_record, to_record
from rglm.errors import ArgumentError, DataError, RglmError
from rglm.families.records import family_from_record, family_to_record
from rglm.model.model import Model
from rglm.model.predictors import Predictor
from rglm.model.result import Result, model_of
from rglm.model.saving import NewerFormatError, read_record, write_record
from rglm.models.absorbed.fitting import feglm, feols, fepois
from rglm.models.absorbed.model import AbsorbedGlmModel, AbsorbedLinearModel, AbsorbedPoissonModel
from rglm.models.absorbed.result import Absorbed
from rglm.models.gam.fitting import gam
from rglm.models.gam.model import AdditiveModel
from rglm.models.gam.result import GAM
from rglm.models.glm.firth import FirthModel
from rglm.models.glm.fitting import glm
from rglm.models.glm.model import GlmModel
from rglm.models.glm.negative_binomial import NegativeBinomialModel, glm_nb
from rglm.models.glm.result import GLM
from rglm.models.glmnet.result import Penalised
from rglm.models.glmnet.storing import PATH_KINDS, path_from_record, path_to_record
from rglm.models.joint.counts import HurdleModel, InflatedModel, ZeroHeavy
from rglm.models.joint.multinom import Multinom, MultinomialModel, multinom
from rglm.models.joint.polr import OrdinalModel, Polr, polr
from rglm.models.joint.zeros import hurdle, zeroinfl
from rglm.models.lm.aov import AOV, VarianceModel, aov
from rglm.models.lm.fitting import LM, lm
from rglm.models.lm.model import LinearModel
from rglm.models.mixed.fitting import glmer, glmer_nb, lmer
from rglm.models.mixed.model import GeneralisedMixedModel, LinearMixedModel, NegativeBinomialMixedModel
from rglm.models.mixed.result import Mixed
from rglm.models.survey.fitting import svyglm
from rglm.models.survey.model import SurveyModel
from rglm.models.verbs import Fitted


class Kind(NamedTuple):
    model: type[Model]
    result: type[Fitted]
    fitter: Callable[..., Any]


KINDS = {
    "glm": Kind(GlmModel, GLM, glm),
    "firth": Kind(FirthModel, GLM, glm),
    "glm_nb": Kind(NegativeBinomialModel, GLM, glm_nb),
    "lm": Kind(LinearModel, LM, lm),
    "aov": Kind(VarianceModel, AOV, aov),
    "svyglm": Kind(SurveyModel, GLM, svyglm),
    "gam": Kind(AdditiveModel, GAM, gam),
    "multinom": Kind(MultinomialModel, Multinom, multinom),
    "polr": Kind(OrdinalModel, Polr, polr),
    "zeroinfl": Kind(InflatedModel, ZeroHeavy, zeroinfl),
    "hurdle": Kind(HurdleModel, ZeroHeavy, hurdle),
    "lmer": Kind(LinearMixedModel, Mixed, lmer),
    "glmer": Kind(GeneralisedMixedModel, Mixed, glmer),
    "glmer_nb": Kind(NegativeBinomialMixedModel, Mixed, glmer_nb),
    "feols": Kind(AbsorbedLinearModel, Absorbed, feols),
    "fepois": Kind(AbsorbedPoissonModel, Absorbed, fepois),
    "feglm": Kind(AbsorbedGlmModel, Absorbed, feglm),
}
_OPTIONS = {"control", "method", "subset", "REML", "nAGQ", "select", "scale", "gamma", "knots", "sp", "family"}
_OPTIONS |= {"vcov", "ssc", "fixef_rm", "dist", "zero_dist", "link"}


@public
def save_model(fit: Result | Penalised, path: str | os.PathLike[str]) -> None:
    """Save a model, with no rows and no code, in a file that every later release opens. In R: `saveRDS`.

    Args:
        fit: A fitted model whose formula and family use no function of your own.
        path: The file, by custom ending in `.rglm`. It is replaced in one step, or not at all.

    Returns:
        Nothing.

    Examples:
        >>> save_model(fit, "births.rglm")
    """
    if isinstance(fit, Penalised):
        write_record(path_to_record(fit), _as_path(path))
        return
    model, file = model_of(fit), _as_path(path)
    family = family_to_record(model.family)
    model = model.without_rows()
    name = next((name for name, kind in KINDS.items() if kind.model is type(model)), None)
    if name is None:
        raise ArgumentError(
            f"{model.call} is not one of rglm's own models, and a saved model holds no code. Use pickle."
        )
    statistics = {name: getattr(model, name) for name in type(model).statistics()}
    statistics["predictors"] = {column: each._asdict() for column, each in model.predictors.items()}
    record = {"kind": name, "design": to_record(model.design), "family": family, "options": dict(model.options)}
    write_record(record | {"coefficients": model.coefficients.to_record(), "statistics": statistics}, file)


@public
def load_model(path: str | os.PathLike[str]) -> Fitted:
    """Open a file from `save_model`. Nothing in it is run. In R: `readRDS`.

    Args:
        path: The file.

    Returns:
        The model. It prints, summarises and predicts for new rows, and what needs the fitted rows says so.

    Examples:
        >>> save_model(fit, "births.rglm")
        >>> predict(load_model("births.rglm"), {"lwt": 100, "race": 2, "smoke": 0}).round(3).tolist()
        [-0.145]
    """
    file = _as_path(path)
    try:
        record = read_record(file)
        return cast(Fitted, path_from_record(record)) if record["kind"] in PATH_KINDS else _restored(record)
    except OSError as error:
        raise DataError(f"Cannot read '{path}': {error.strerror or error}. Check the path.") from error
    except NewerFormatError:
        raise
    except Exception as error:  # a damaged file can fail in any way
        reason = error if isinstance(error, RglmError) else f"{type(error).__name__}: {error}"
        raise DataError(
            f"'{path}' is damaged, or is not a file from save_model ({reason}). Save the model again."
        ) from error


def _restored(record: dict[str, Any]) -> Fitted:
    if record["kind"] not in KINDS:
        raise NewerFormatError(f"The file holds a model of the kind '{record['kind']}'. Upgrade to a newer rglm.")
    kind, design = KINDS[record["kind"]], from_record(record["design"])
    statistics = {name: record["statistics"][name] for name in kind.model.statistics()}
    statistics["predictors"] = {column: Predictor(**each) for column, each in statistics["predictors"].items()}
    model = kind.model(
        design=design,
        family=family_from_record(record["family"]),
        fitter=kind.fitter,
        options={name: value for name, value in record["options"].items() if name in _OPTIONS},
        **statistics,
    )
    model.coefficients = model.coefficients_from(record["coefficients"])
    # A misshapen statistic must show now, and not at some later use.
    np.reshape(model.column_means, len(design.names))
    result = kind.result(model)
    str(result.summary()), result.glance()
    return result


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"path must name a file, such as 'model.rglm', but it is a {type(path).__name__}.")
    return Path(path)
