"""Fit, print, save and predict from each kind of model. It needs no extras, so it can check a bare installation."""

import platform
import tempfile
import warnings
from pathlib import Path

import rglm

warnings.simplefilter("error")
warnings.simplefilter("ignore", rglm.SeparationWarning)
DATA = Path(__file__).parents[1] / "data"
births, quine, sleep = (rglm.read_table(DATA / f"{name}.csv") for name in ("birthwt", "quine", "sleepstudy"))
FITS = [
    (rglm.glm("low ~ lwt + factor(race)", rglm.binomial, births), births),
    (rglm.glm("low ~ lwt + smoke", rglm.binomial, births, method="firth"), births),
    (rglm.glm("I(lwt > 120) ~ lwt", rglm.binomial, births), births),
    (rglm.glm_nb("Days ~ Eth + Age", quine), quine),
    (rglm.lm("bwt ~ poly(lwt, 2) + smoke", births), births),
    (rglm.aov("bwt ~ factor(race)", births), births),
    (rglm.svyglm("bwt ~ smoke", rglm.svydesign("~1", weights="lwt", data=births)), births),
    (rglm.lmer("Reaction ~ Days + (Days | Subject)", sleep), sleep),
    (rglm.glmer("Days ~ Eth + (1 | Age)", quine, rglm.poisson), quine),
    (rglm.glmer_nb("Days ~ Eth + (1 | Age)", quine), quine),
    (rglm.feols("Reaction ~ Days | Subject", sleep), sleep),
    (rglm.fepois("Days ~ Eth | Age", quine), quine),
    (rglm.feglm("low ~ lwt | race", births, "logit"), births),
    (rglm.gam("bwt ~ s(lwt) + smoke", data=births), births),
    (rglm.cv_glmnet("bwt ~ lwt + age + smoke", births, seed=1), births),
    (rglm.multinom("race ~ lwt", births), births),
    (rglm.polr("race ~ lwt", births), births),
    (rglm.zeroinfl("Days ~ Eth", quine), quine),
    (rglm.hurdle("Days ~ Eth", quine), quine),
]

with tempfile.TemporaryDirectory() as folder:
    for fit, data in FITS:
        predictions = rglm.predict(fit, data)
        assert str(fit) and len(rglm.tidy(fit)) and predictions.notna().all(), fit.call
        rglm.save_model(fit, file := Path(folder) / "model.rglm")
        assert rglm.predict(rglm.load_model(file), data).equals(predictions), fit.call
print(f"{len(FITS)} fits work on Python {platform.python_version()}.")
