"""Compare lmer, glmer and glmer_nb with lme4 and lmerTest on random models, many of them small or singular.

usage: python scripts/compare_mixed.py [CASES] [SEED]
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from r_bridge import as_json, ask_r, numbers

import rglm

RANDOM = ["(1 | a)"] * 3 + ["(x | a)"] * 2 + ["(x || a)", "(0 + x | a)", "(x + z | a)", "(f | a)", "(1 | a/c)"]
RANDOM += ["(1 | a) + (1 | b)", "(x | a) + (1 | b)", "(x | b) + (z | a)", "(1 | a) + (1 | b) + (1 | a:b)"]
RANDOM += ["(x | a) + (1 | a:c) + (1 | b)", "(1 | b) + (1 | c) + (x || a)", "(x | a/c)"]
FIXED = ["1", "x", "x + f", "x * f", "x + z + between", "f * c + x", "poly(x, 2) + f", "0 + f + z"]
FAMILIES = ["REML"] * 4 + ["ML"] * 2 + ["binomial()"] * 2 + ["poisson()"] * 2
FAMILIES += ["trials", "binomial('probit')", "binomial('cloglog')", "theta"]
IN_R = """function(case) {
  suppressMessages(library(lmerTest)); d <- as_frame(case$data); f <- as.formula(case$formula)
  tight <- glmerControl(tolPwrss = 1e-11, optimizer = "bobyqa", optCtrl = list(maxfun = 2e4))
  is_linear <- case$family %in% c("REML", "ML")
  family <- if (!is_linear && case$family != "theta") eval(parse(text = sub("trials", "binomial()", case$family)))
  # lme4 takes differences of a criterion that it solves only roughly, where glmmTMB has exact derivatives.
  if (isTRUE(case$is_in_doubt)) return(I(sqrt(diag(vcov(glmmTMB::glmmTMB(f, d, family))$cond))))
  m <- if (is_linear) lmer(f, d, REML = case$family == "REML", weights = w, control = lmerControl("bobyqa"))
       else if (case$family == "theta") glmer.nb(f, d, control = tight)
       else glmer(f, d, family, nAGQ = case$nodes, control = tight)
  table <- coef(summary(m)); v <- as.data.frame(VarCorr(m))
  list(loglik = as.numeric(logLik(m)), beta = I(table[, 1]), se = I(table[, 2]), vcov = I(v$vcov), grp = I(v$grp),
       fitted = I(fitted(m)), df = if (is_linear) I(table[, "df"]), singular = isSingular(m, 1e-3),
       has_hessian = is_linear || !is.null(m@optinfo$derivs),
       tests = if (is_linear) I(unlist(lapply(1:3, function(type) anova(m, type = type)[, c("DenDF", "F value")]))))
}"""


def random_case(rng: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    groups, family = int(rng.choice([4, 6, 10, 20, 50])), str(rng.choice(FAMILIES))
    rows = max(groups * int(rng.choice([4, 8, 20])), 40) * (1 if "ML" in family else 2)
    a, b, c, f = (
        rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 3))),
        *rng.integers(0, [[7], [3], [3]], (3, rows)),
    )
    x, z = rng.normal(size=(2, rows))
    sizes = rng.choice([0, 0.2, 0.6, 1.2], 5) * (1 if "ML" in family else 0.7)
    eta = 0.3 + 0.4 * x + 0.3 * (f == 1) + sizes[0] * rng.normal(size=groups)[a] + sizes[1] * rng.normal(size=7)[b]
    eta += sizes[2] * rng.normal(size=groups)[a] * x / 2 + sizes[3] * rng.normal(size=(groups, 3))[a, c] / 2
    w, trials = rng.uniform(0.3, 3, rows) if rng.random() < 0.2 else np.ones(rows), rng.integers(1, 12, rows)
    if "ML" in family:
        y = eta + rng.normal(size=rows) / np.sqrt(w)
    elif family in ("poisson()", "theta"):
        y = rng.poisson(np.exp(eta) * (rng.gamma(2, 0.5, rows) if family == "theta" else 1))
    else:
        y = rng.binomial(trials if family == "trials" else 1, rglm.plogis(eta))
    labels = {name: [f"{name}{code:02}" for code in codes] for name, codes in {"a": a, "b": b, "c": c, "f": f}.items()}
    frame = pd.DataFrame({"y": y, "x": x + rng.choice([0, 0, 2]), "z": z, "w": w, "n": trials, **labels})
    frame = frame.assign(between=rng.normal(size=groups)[a], t=rng.uniform(0.5, 2, rows))
    random, offset = str(rng.choice(RANDOM)), " + offset(log(t))" * (rng.random() < 0.15)
    formula = f"{'cbind(y, n - y)' if family == 'trials' else 'y'} ~ {rng.choice(FIXED)} + {random}{offset}"
    nodes = 9 if random == "(1 | a)" and family.startswith("binomial") and rng.random() < 0.6 else 1
    return frame, {"formula": formula, "family": family, "nodes": nodes}


def fitted(frame: pd.DataFrame, formula: str, family: str, nodes: int):
    if "ML" in family:
        return rglm.lmer(formula, frame, family == "REML", weights="w")
    if family == "theta":
        return rglm.glmer_nb(formula, frame)
    return rglm.glmer(formula, frame, eval(family.replace("trials", "binomial()"), vars(rglm)), nAGQ=nodes)


def verdict(frame: pd.DataFrame, case: dict, theirs: dict) -> str:
    try:
        fit = fitted(frame, **case)
    except rglm.RglmError as error:
        return "both refuse" if "error" in theirs else f"FAULT: refused: {error}"
    if "error" in theirs:
        return "R gives up"
    if not np.isfinite(fit.coefficients.dropna()).all():
        return "separated"
    gain, table, variances = fit.logLik() - theirs["loglik"], fit.summary().coefficients, fit.VarCorr()
    if abs(gain) > 1e-5:
        return "rglm's likelihood is higher" if gain > 0 else f"FAULT: lower likelihood, by {-gain:.2g}"
    if fit._model.effects.unidentified:
        return "variances not identified"

    def differs(mine, name: str, rtol: float, atol: float = 0) -> bool:
        return not np.allclose(mine, numbers(theirs[name]), rtol, atol, equal_nan=True)

    errors = table["Std. Error"].to_numpy()
    faults = {
        "estimates": differs(table["Estimate"], "beta", 0, 3e-3 * errors),
        "variances": list(variances.grp) != theirs["grp"] or differs(variances.vcov, "vcov", 0.01, 2e-3),
        "fitted values": differs(fit.fitted(), "fitted", 3e-3, 3e-3),
        "standard errors": differs(errors, "se", 5e-3),
    }
    if "ML" in case["family"]:
        tests = np.concatenate([fit.anova(type=kind)[["DenDF", "F value"]].T.to_numpy().ravel() for kind in (1, 2, 3)])
        faults |= {"df": differs(table["df"], "df", 0.02), "F tests": differs(tests, "tests", 0.02, 1e-3)}
    wrong = [name for name, is_wrong in faults.items() if is_wrong]
    if wrong == ["standard errors"] and not theirs["has_hessian"]:
        return "R's errors take the variances as known"
    if wrong == ["standard errors"] and "ML" not in case["family"]:
        (careful,) = ask_r(IN_R, [case | {"data": as_json(frame), "is_in_doubt": True}])
        if isinstance(careful, list) and np.allclose(errors, numbers(careful), 2e-3):
            return "errors are glmmTMB's, and lme4's are rough"
    return f"FAULT: {', '.join(wrong)}" if wrong else "agree, singular" if fit.isSingular() else "agree"


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.RglmWarning)
    count, seed = (int(each) for each in [*sys.argv[1:], *(500, 0)[len(sys.argv) - 1 :]])
    cases = [random_case(np.random.default_rng([seed, number])) for number in range(count)]
    answers = ask_r(IN_R, [case | {"data": as_json(frame)} for frame, case in cases])
    verdicts = [verdict(*case, answer) for case, answer in zip(cases, answers, strict=True)]
    for number, (found, (frame, case)) in enumerate(zip(verdicts, cases, strict=True)):
        if found.startswith("FAULT"):
            print(number, found, len(frame), *case.values())
    print(dict(Counter(found.partition(":")[0] for found in verdicts)))
