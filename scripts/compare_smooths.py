"""Compare gam with mgcv on random models.

usage: python scripts/compare_smooths.py [CASES] [SEED]
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from r_bridge import as_json, ask_r, numbers

import rglm

PUBLIC = {name: getattr(rglm, name) for name in rglm.__all__}
TERMS = ["s(x)", "s(x) + s(z)", "s(x, k = 6) + z + f", "s(x, bs = 'cr') + s(z, bs = 'cc')", "s(x, bs = 'ps') + f"]
TERMS += ["s(x, z, k = 15)", "te(x, z, k = 4)", "s(x) + s(z) + ti(x, z, k = 4)", "s(x, by = f, k = 6) + f"]
TERMS += ["s(x) + s(g, bs = 're')", "s(x, by = u, k = 6) + s(z)", "s(x, k = 5, fx = TRUE) + s(z)", "s(x, m = 3) + u"]
TERMS += ["te(x, z, bs = c('tp', 'cc'), k = 4)", "s(x) + s(g, bs = 're') + s(g, u, bs = 're')", "s(x, m = 1) + f"]
FAMILIES = ["gaussian()"] * 4 + ["binomial()", "poisson()"] * 2
FAMILIES += ["Gamma('log')", "quasipoisson()", "binomial('probit')", "gaussian('log')", "nb()"]
IN_R = """function(case) {
  suppressMessages(library(mgcv)); d <- as_frame(case$data)
  m <- gam(as.formula(case$formula), eval(parse(text = case$family)), d, weights = w, method = case$method,
           select = case$select, control = gam.control(epsilon = 1e-10, newton = list(conv.tol = 1e-9)))
  s <- summary(m); p <- predict(m, se.fit = TRUE)
  list(score = m$gcv.ubre[[1]], fit = I(p$fit), se = I(p$se.fit), edf = I(s$edf), ref = I(s$s.table[, 2]), aic = AIC(m),
       statistic = I(s$s.table[, 3]), p = I(s$s.table[, 4]), totals = I(c(s$r.sq, s$dev.expl, m$sig2)), sp = I(m$sp))
}"""


def random_case(rng: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    family = str(rng.choice(FAMILIES))
    rows = int(rng.choice([60, 150, 400])) * (2 if "binomial" in family else 1)
    x, (z, u), (f, g) = (
        rng.beta(1, rng.choice([1, 3]), rows),
        rng.random((2, rows)),
        rng.integers(0, [[3], [8]], (2, rows)),
    )
    sizes = rng.choice([0, 0.4, 1], 4)
    eta = 0.5 + 0.5 * x + sizes[0] * np.sin(6 * x) + sizes[1] * np.cos(6.3 * z) * (1 + sizes[2] * x) + 0.3 * (f == 1)
    eta += sizes[3] * rng.normal(0, 0.5, 8)[g]
    w = rng.uniform(0.5, 2, rows) if family == "gaussian()" and rng.random() < 0.3 else np.ones(rows)
    draws = {
        "gaussian": lambda: (np.exp(eta) + 3 if "log" in family else eta) + rng.normal(0, 0.6, rows) / np.sqrt(w),
        "binomial": lambda: rng.binomial(1, rglm.plogis(eta - 0.7)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "Gamma": lambda: rng.gamma(4, np.exp(eta) / 4),
    }
    y = draws.get(family.partition("(")[0], lambda: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, rows)))()
    frame = pd.DataFrame({"y": y, "x": (50 * x).round(rng.choice([0, 6])), "z": 10 * z, "u": u + 0.5, "w": w})
    frame = frame.assign(f=pd.Categorical(f.astype(str)), g=pd.Categorical(g.astype(str)))
    method = str(rng.choice(["REML", "REML", "ML"] + ["GCV.Cp"] * 2 * (family != "nb()")))
    formula = f"y ~ {rng.choice(TERMS)}" + " + offset(u / 3)" * (rng.random() < 0.1)
    return frame, {"formula": formula, "family": family, "method": method, "select": bool(rng.random() < 0.15)}


def fitted(frame: pd.DataFrame, formula: str, family: str, method: str, select: bool):
    return rglm.gam(formula, eval(family, PUBLIC), frame, "w", method=method, select=select)


def verdict(frame: pd.DataFrame, case: dict, theirs: dict) -> str:
    try:
        fit = fitted(frame, **case)
    except rglm.RglmError as error:
        return "both refuse" if "error" in theirs else f"FAULT: refused: {error}"
    if "error" in theirs:
        return "R gives up"
    scale = 2 if fit.method in ("REML", "ML") else len(frame) / (1 if fit.method == "UBRE" else theirs["score"])
    if abs(gain := scale * (theirs["score"] - fit.gcv_ubre)) > 2e-3:
        return "rglm's criterion is better" if gain > 0 else f"FAULT: a worse criterion, by {-gain:.2g}"
    summary, predicted = fit.summary(), fit.predict(se_fit=True)
    edf, reference, statistic, p_value = summary.s_table.to_numpy().T
    mine = {
        "fit": (predicted.fit, 0, 0.02 * predicted.se_fit.mean()),
        "se": (predicted.se_fit, 0.01, 1e-3),
        "edf": (edf, 5e-3, 0.02),
        "ref": (reference, 5e-3, 0.03),
        "totals": ([summary.r_sq, summary.dev_expl, summary.scale], 1e-3, 1e-3),
        "aic": (fit.AIC(), 1e-3, 0),
        "statistic": (statistic, 0.03, 0.02),
        "p": (np.where(edf > 0.01, p_value, numbers(theirs["p"])), 0.05, 2e-4),
    }
    wrong = [
        name
        for name, (values, *tolerances) in mine.items()
        if not np.allclose(values, numbers(np.ravel(theirs[name])), *tolerances, equal_nan=True)
    ]
    if "ref" in wrong and set(wrong) <= {"ref", "statistic"} and (case["select"] or "'re'" in case["formula"]):
        return "the same p-value, but an infinite penalty leaves the rank to rounding"
    return f"FAULT: {', '.join(wrong)}" if wrong else "agree"


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.RglmWarning)
    count, seed = (int(each) for each in [*sys.argv[1:], *(300, 0)[len(sys.argv) - 1 :]])
    cases = [random_case(np.random.default_rng([seed, number])) for number in range(count)]
    answers = ask_r(IN_R, [case | {"data": as_json(frame)} for frame, case in cases])
    verdicts = [verdict(*case, answer) for case, answer in zip(cases, answers, strict=True)]
    for number, (found, (frame, case)) in enumerate(zip(verdicts, cases, strict=True)):
        if found.startswith("FAULT"):
            print(number, found, len(frame), *case.values())
    print(dict(Counter(found.partition(":")[0] for found in verdicts)))
