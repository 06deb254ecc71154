"""Compare multinom, polr, zeroinfl and hurdle with nnet, MASS and pscl on random models, many of them small.

usage: python scripts/compare_categorical.py [CASES OF EACH] [SEED]
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from r_bridge import as_json, ask_r, numbers

import rglm

KINDS = ("multinom", "polr", "zeroinfl", "hurdle")
TERMS = ["x", "x + f", "x * f", "x + z + g", "f + g", "poly(x, 2) + g", "log(t) + z"]
IN_R = """function(case) {
  d <- as_frame(case$data); f <- as.formula(case$formula); tight <- list(reltol = 1e-14, maxit = 5000)
  if (identical(case$options$method, "cauchit")) {  # MASS puts the outer thresholds at 100, short of Cauchy's tails
    m <- ordinal::clm(f, data = d, weights = w, link = "cauchit"); order <- c(names(m$beta), names(m$alpha))
    return(list(loglik = m$logLik, beta = I(coef(m)[order]), se = I(sqrt(diag(vcov(m)))[order]), is_clm = TRUE))
  }
  m <- switch(case$kind,
    multinom = nnet::multinom(f, d, weights = w, Hess = TRUE, trace = FALSE, reltol = 1e-14, maxit = 5000),
    polr = MASS::polr(f, d, weights = w, Hess = TRUE, method = case$options$method, control = tight),
    do.call(getExportedValue("pscl", case$kind), c(list(f, d, weights = d$w), case$options, tight)))
  list(loglik = as.numeric(logLik(m)), beta = I(c(t(coef(m)), m$zeta)), fitted = I(c(fitted(m))),
       se = I(tryCatch(sqrt(diag(vcov(m))), error = function(e) NA)))
}"""


def random_case(kind: str, rng: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    rows, classes = int(rng.choice([40, 100, 300, 1000])), int(rng.integers(3, 6))
    (x, z), f, g = rng.normal(size=(2, rows)), rng.choice(3, rows, p=[0.5, 0.35, 0.15]), rng.integers(0, 2, rows)
    t, w = rng.uniform(0.5, 2, rows), rng.integers(1, 5, rows) if rng.random() < 0.25 else np.ones(rows, int)

    def predictor() -> np.ndarray:
        return rng.normal(0, 0.5, 5) @ [np.ones(rows), x, z, f == 1, g]

    formula, options = (
        f"y ~ {rng.choice(TERMS)}" + " + offset(log(t))" * (kind != "multinom" and rng.random() < 0.15),
        {},
    )
    if kind == "multinom":
        y = np.argmax([predictor() + rng.gumbel(size=rows) for _ in range(classes)], axis=0)
    elif kind == "polr":
        y = np.searchsorted(np.linspace(-1.5, 1.5, classes - 1), predictor() + rng.logistic(size=rows))
        options = {"method": str(rng.choice(["logistic", "logistic", "probit", "cloglog", "loglog", "cauchit"]))}
    else:
        spread = rng.gamma(shape := rng.choice([1, 3, 1000]), 1 / shape, rows)
        y = rng.poisson(np.exp(0.8 + predictor()) * spread) * (
            rng.logistic(size=rows) > predictor() - rng.choice([0, 1, 3])
        )
        formula += str(rng.choice(["", " | 1", " | z", " | g + x", " | f", " | z + offset(log(t))"]))
        options = {"dist": str(rng.choice(["poisson", "poisson", "negbin", "negbin", "geometric"]))}
        options |= {"link": str(rng.choice(["logit"] * 4 + ["probit", "cloglog", "cauchit"]))}
    frame = pd.DataFrame({"y": y, "x": x * rng.choice([1, 1, 20]), "z": z, "t": t, "w": w})
    frame = frame.assign(f=pd.Categorical(f.astype(str)), g=pd.Categorical(g.astype(str)))
    frame = frame.assign(y=pd.Categorical(y.astype(str))) if kind in KINDS[:2] else frame
    return frame, {"kind": kind, "formula": formula, "options": options}


def fitted(frame: pd.DataFrame, kind: str, formula: str, options: dict):
    return getattr(rglm, kind)(formula, frame, weights="w", **options)


def errors_by_differences(fit) -> np.ndarray:
    """From the log density alone, with steps of a hundredth of each standard error."""
    model = fit._model
    coefficients, root = model.coefficients, model.solution.covariance_root

    def log_likelihood(move: np.ndarray) -> float:
        def of_block(block) -> float:
            eta = [own.eta(model.solution.beta + root @ move) for own in coefficients.blocks(block)]
            return block.prior_weights @ model.family.log_density(block.y, np.array(eta))

        return model.source.reduce(of_block)

    steps, corners = 1e-3 * np.eye(root.shape[1]), [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    curvature = [[-sum(j * k * log_likelihood(j * a + k * b) for j, k in corners) / 4e-6 for a in steps] for b in steps]
    root = coefficients.unscaled_root
    return np.sqrt(np.diag(root @ np.linalg.solve(curvature, root.T)))[: len(fit.vcov())]


def verdict(frame: pd.DataFrame, case: dict, theirs: dict) -> str:
    try:
        fit = fitted(frame, **case)
    except rglm.RglmError as error:
        return "both refuse" if "error" in theirs else f"FAULT: refused: {error}"
    if "error" in theirs:
        return "R gives up"
    gain, coefficients = fit.logLik() - theirs["loglik"], fit._model.coefficients
    if gain < -1e-6:
        return f"FAULT: lower likelihood, by {-gain:.2g}"
    if coefficients.is_separated or coefficients.is_nearly_separated:
        return "no finite maximum" if coefficients.is_separated else "a flat ridge"
    if gain > (1e-5 * frame.w.sum() if "is_clm" in theirs else 1e-5):  # clm puts them at 100,000
        return "rglm's likelihood is higher"
    if coefficients.aliased.any():
        return "aliased"
    errors = np.sqrt(np.diag(fit.vcov()))
    wanted = {
        "beta": (coefficients.values[: len(errors)], 0, 0.01 * errors),
        "fitted": (np.ravel(fit.fitted(), "F"), 2e-3, 1e-4),
        "se": (errors, 5e-3, 0),
    }
    wrong = [
        name
        for name, (mine, *within) in wanted.items()
        if name in theirs and not np.allclose(mine, numbers(theirs[name]), *within)
    ]
    if wrong == ["se"] and np.allclose(errors, errors_by_differences(fit), 1e-3):
        return "R's errors are from coarse differences"
    return f"FAULT: {', '.join(wrong)}" if wrong else "agree"


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.RglmWarning)
    count, seed = (int(each) for each in [*sys.argv[1:], *(200, 0)[len(sys.argv) - 1 :]])
    for place, kind in enumerate(KINDS):
        cases = [random_case(kind, np.random.default_rng([seed, place, number])) for number in range(count)]
        answers = ask_r(IN_R, [case | {"data": as_json(frame)} for frame, case in cases])
        verdicts = [verdict(*case, answer) for case, answer in zip(cases, answers, strict=True)]
        for number, (found, (frame, case)) in enumerate(zip(verdicts, cases, strict=True)):
            if found.startswith("FAULT"):
                print(number, found, len(frame), *case.values())
        print(kind, dict(Counter(found.partition(":")[0] for found in verdicts)))
