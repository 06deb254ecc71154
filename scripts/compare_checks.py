"""Compare ROC curves, DeLong's test, confusion matrices, dispersiontest, calibration and hold-out deviance with R.

usage: python scripts/compare_checks.py [CASES]    (it needs pROC, caret and AER)
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from r_bridge import as_json, ask_r, lines, numbers

import rglm

IN_R = """function(case) {
  options(width = 80); d <- as_frame(case$data); old <- d[d$is_old, ]; new <- d[!d$is_old, ]
  curve <- function(rows, score) pROC::roc(rows$y, rows[[score]], quiet = TRUE)
  a <- curve(d, "x"); counts <- glm(k ~ x + z + offset(log(t)), poisson, old, weights = w)
  risks <- glm(y ~ x + z, binomial(case$link), old); exact <- glm.control(1e-14, 100)
  figures <- function(fit, family, y, score, exposure, w) {
    shift <- glm(y ~ 1, family, offset = score + exposure, weights = w, control = exact)
    line <- glm(y ~ score, family, offset = exposure, weights = w, control = exact)
    c(coef(summary(shift))[1, 1:2], coef(summary(line))[2, 1:2])
  }
  mu <- predict(counts, new, "response"); p <- predict(risks, new, "response")
  repeated <- update(counts, data = old[rep(seq_len(nrow(old)), old$w), ], weights = NULL)
  classes <- function(v) factor(v, sort(unique(d$truth)))
  list(
    curve = c(a$thresholds[-c(1, length(a$thresholds))], a$sensitivities, a$specificities),
    ci_auc = printed(pROC::ci.auc(a, conf.level = case$level)),
    paired = printed(pROC::roc.test(a, curve(d, "z"), "delong", alternative = case$side, conf.level = case$level)),
    unpaired = printed(pROC::roc.test(curve(old, "x"), curve(new, "z"), "delong", alternative = case$side)),
    confusion = printed(caret::confusionMatrix(classes(d$guess), classes(d$truth), case$positive, mode = case$mode,
                                               prevalence = case$prevalence)),
    dispersiontest = printed(AER::dispersiontest(repeated, case$trafo, case$side)),
    deviance = sum(poisson()$dev.resids(new$k, mu, new$w)),
    calibration = c(figures(counts, poisson, new$k, log(mu / new$t), log(new$t), new$w),
                    figures(risks, binomial, new$y, qlogis(p), 0 * p, 1 + 0 * p), mean((new$y - p)^2))
  )
}"""


def random_case(rng: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    rows, labels = int(rng.choice([80, 200, 1500])), ["no", "yes", "perhaps", "a"][: rng.choice([2, 2, 3, 4])]
    d = pd.DataFrame(rng.normal(size=(rows, 2)).round(rng.choice([0, 1, 6])), columns=["x", "z"])
    d["y"] = rng.binomial(1, rglm.plogis(rng.normal(0, 0.5) * d.x + 0.4 * d.z))
    d["t"], d["w"], d["is_old"] = rng.uniform(0.5, 3, rows), rng.integers(0, 3, rows), np.arange(rows) % 2 == 0
    d["k"] = rng.negative_binomial(5, 5 / (5 + d.t * np.exp(0.4 * d.x)))
    d["truth"] = rng.choice(labels, rows)
    d["guess"] = np.where(
        rng.random(rows) < rng.choice([0, 0.5, 1]), d.truth, rng.choice(labels[: rng.choice([1, 4])], rows)
    )
    options = {
        "level": rng.choice([0.9, 0.95]),
        "link": rng.choice(["logit", "probit"]),
        "side": rng.choice(["two.sided", "less", "greater"]),
        "mode": rng.choice(["sens_spec", "prec_recall", "everything"]),
        "trafo": rng.choice([None, 1, 2, 1.5]),
        "positive": rng.choice([None, "yes"]) if len(labels) == 2 else None,
        "prevalence": rng.choice([None, 0.1]) if len(labels) == 2 else None,
    }
    return d, options


def ours(d: pd.DataFrame, level, link, side, mode, trafo, positive, prevalence) -> dict:
    old, new, a = d[d.is_old], d[~d.is_old], rglm.roc(d.y, d.x)
    counts = rglm.glm("k ~ x + z + offset(log(t))", rglm.poisson, old, weights="w")
    tables = [
        fit.table
        for fit in (
            rglm.calibration(counts, new),
            rglm.calibration(rglm.glm("y ~ x + z", rglm.binomial(link), old), new),
        )
    ]
    return {
        "curve": np.concatenate([a.thresholds[1:-1], a.sensitivities, a.specificities]),
        "ci_auc": rglm.ci_auc(a, conf_level=level),
        "paired": rglm.roc_test(a, rglm.roc(d.y, d.z), alternative=side, conf_level=level),
        "unpaired": rglm.roc_test(rglm.roc("y ~ x", old), rglm.roc("y ~ z", new), alternative=side),
        "confusion": rglm.confusionMatrix(d.guess, d.truth, positive, mode=mode, prevalence=prevalence),
        "dispersiontest": rglm.dispersiontest(counts, trafo, side),
        "deviance": rglm.deviance(counts, new),
        "calibration": np.append([table.iloc[1:, :2] for table in tables], tables[1].iloc[0, 0]),
    }


def agrees(mine, theirs) -> bool:
    if isinstance(mine, np.ndarray | float):  # an error depends on where the iteration stops
        return np.allclose(mine, numbers(np.ravel(theirs)), rtol=1e-4 if np.size(mine) == 9 else 1e-8, atol=1e-12)
    shown, wanted = ([line for line in lines(text) if not line.startswith("data:")] for text in (str(mine), theirs))
    return shown == wanted


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.RglmWarning)
    rng, tally = np.random.default_rng(0), Counter()
    cases = [random_case(rng) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 300)]
    answers = ask_r(IN_R, [{"data": as_json(d), **options} for d, options in cases])
    for number, ((d, options), theirs) in enumerate(zip(cases, answers, strict=True)):
        for name, mine in ours(d, **options).items():
            tally[name] += (is_same := agrees(mine, theirs[name]))
            if not is_same:
                print(f"Case {number}, {name}:\n{mine}\nR:", *np.ravel(theirs[name]), sep="\n")
    print(f"Of {len(cases)} cases, these agree: {dict(tally)}")
    sys.exit(min(tally.values()) < len(cases))
