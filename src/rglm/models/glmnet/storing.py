"""A path in a saved model."""

from __future__ import annotations

from typing import Any

import numpy as np

from rglm.design.record import from_record, to_record
from rglm.families.records import family_from_record, family_to_record
from rglm.models.glmnet.fitting import refit
from rglm.models.glmnet.model import STORED, PathModel
from rglm.models.glmnet.result import CvGlmnet, Glmnet, Penalised

PATH_KINDS: dict[str, type[Glmnet | CvGlmnet]] = {"glmnet": Glmnet, "cv_glmnet": CvGlmnet}


def path_to_record(fit: Penalised) -> dict[str, Any]:
    model = fit._model
    record = {
        "kind": "cv_glmnet" if model.validation else "glmnet",
        "design": to_record(model.design),
        "family": family_to_record(model.family),
    }
    return record | {"options": dict(model.options), "path": {name: getattr(model, name) for name in STORED}}


def path_from_record(record: dict[str, Any]) -> Glmnet | CvGlmnet:
    result, stored = PATH_KINDS[record["kind"]], {name: record["path"][name] for name in STORED}
    design, family = from_record(record["design"]), family_from_record(record["family"])
    model = PathModel(design=design, family=family, fitter=refit, options=record["options"], **stored)
    names = list(design.names[int(design.terms.intercept) :]) if model.source_kind == "formula" else model.names[1:]
    if (
        model.names[1:] != names
        or not model.path.shape == (len(model.deviances), len(names) + 1)
        or np.isnan(model.path).any()
    ):
        raise ValueError("its path does not match its columns")
    fit = result(model)
    str(fit), fit.coef(), fit.tidy()  # a misshapen part must show now, and not at some later use
    return fit
