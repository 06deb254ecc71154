"""Compare feols, fepois and feglm with fixest on random models, and explain every difference.

python scripts/compare_absorbed.py [count] [seed]

A linear programme says which rows are separated, and the dummies' singular values give the rank.
"""

import re
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from r_bridge import as_json, ask_r, lines, numbers
from scipy import optimize, special

import rglm

IN_R = """function(case) {
  d <- as_frame(case$data); f <- as.formula(case$formula); w <- if (case$weighted) d$w
  v <- if (grepl("~", case$vcov)) as.formula(case$vcov) else case$vcov
  fit <- if (case$family == "gaussian") fixest::feols(f, d, weights = w, fixef.tol = 1e-11) else
    if (case$family == "poisson") fixest::fepois(f, d, weights = w, fixef.tol = 1e-11, glm.tol = 1e-12, glm.iter = 200)
    else fixest::feglm(f, d, binomial(case$family), weights = w, fixef.tol = 1e-11, glm.tol = 1e-12, glm.iter = 200)
  s <- summary(fit, vcov = v)
  list(names = I(names(coef(fit))), table = I(c(s$coeftable[, c(1, 2, 4), drop = FALSE], recursive = TRUE)),
       rows = I(fixest::obs(fit)), fitted = I(fitted(fit)), logLik = c(logLik(fit)), K = fit$nparams,
       effects = I(unlist(attempt(fixest::fixef(fit, fixef.tol = 1e-10)))), text = printed(s),
       r2 = unname(fixest::r2(fit, if (case$family == "gaussian") "ar2" else "apr2")))
}"""
FAMILIES = {"gaussian": rglm.gaussian(), "poisson": rglm.poisson()}
FAMILIES |= {link: rglm.binomial(link) for link in ("logit", "probit")}


def random_case(rng: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    family, n = str(rng.choice(list(FAMILIES))), int(rng.choice([40, 100, 300, 800]))
    sizes = rng.integers(2, max(n // 6, 4)), rng.integers(2, 10), rng.integers(2, 5)
    groups = {
        name: (size * rng.random(n) ** rng.uniform(1, 3)).astype(int) for name, size in zip("abc", sizes, strict=True)
    }
    d = pd.DataFrame(groups | {"x": rng.normal(size=n), "z": rng.normal(size=n), "w": rng.integers(1, 4, n)})
    d["k"] = rng.integers(12, size=n)
    if rng.random() < 0.25:  # disconnected
        d["b"] += 10 * (d.a % 2)
    eta = 0.5 * d.x + rng.normal(size=sizes[0])[d.a] * 0.7 + rng.normal(size=20)[d.b] * 0.4
    terms, effects = ["x", "z"], str(rng.choice(["a", "a + b", "a + b", "b + a", "a + b + c", "a + b^c"]))
    if family == "gaussian":
        d["y"] = eta + rng.normal(size=n) * (1 + d.x.abs())
    else:
        d["y"] = rng.poisson(np.exp(eta)) if family == "poisson" else 1 * (rng.random(n) < special.expit(eta))
    if rng.random() < 0.2:  # collinear
        d["u"] = np.sin(d.a) + rng.integers(2) * d.x
        terms.append("u")
    if family != "gaussian" and rng.random() < 0.25:  # separated, but only with the help of the effects
        d["s"] = np.cos(d.a) + (d.y == 0) * (rng.random(n) < 0.15)
        terms.append("s")
    formula = f"y ~ {' + '.join(terms + ['offset(log(w))'] * (rng.random() < 0.2))} | {effects}"
    vcov = str(rng.choice(["iid", "hetero", "~ a", "~ k", "~ a + k"]))
    return d, {"formula": formula, "family": family, "weighted": bool(rng.random() < 0.3), "vcov": vcov, "terms": terms}


def columns(d: pd.DataFrame, case: dict) -> np.ndarray:
    factors = [each.split("^") for each in case["formula"].partition("| ")[2].split(" + ")]
    return np.hstack([d[case["terms"]], *(pd.get_dummies(d.groupby(own).ngroup()) for own in factors)]).astype(float)


def separated(d: pd.DataFrame, case: dict) -> np.ndarray:
    """The most rows that one direction can move towards their responses, while it moves none away."""
    sides = np.where(d.y == 0, -1, 0 if case["family"] == "poisson" else 1) * (case["family"] != "gaussian")
    x, free, moved = columns(d, case), sides != 0, np.zeros(len(d), bool)
    if count := free.sum():
        found = optimize.linprog(
            np.append(np.zeros(x.shape[1]), -np.ones(count)),
            np.hstack([-sides[free, None] * x[free], np.eye(count)]),
            np.zeros(count),
            np.hstack([x[~free], np.zeros((len(d) - count, count))]),
            np.zeros(len(d) - count),
            [(None, None)] * x.shape[1] + [(0, 1)] * count,
        )
        moved[free] = found.x[-count:] > 0.5
    return moved


def fitted(d: pd.DataFrame, case: dict, **more: object) -> rglm.Absorbed:
    fitter = {"gaussian": rglm.feols, "poisson": rglm.fepois}.get(case["family"], rglm.feglm)
    more |= {"family": case["family"]} if fitter is rglm.feglm else {}
    return fitter(case["formula"], d, weights="w" if case["weighted"] else None, **{"vcov": case["vcov"]} | more)


def verdict(d: pd.DataFrame, case: dict, theirs: dict) -> str:
    is_separated = separated(d, case)
    try:
        fit = fitted(d, case)
    except rglm.RglmError as error:
        if "No rows are left" in str(error) and (is_separated.all() or "error" in theirs):
            return "every row is separated or alone, which rglm says"
        return f"UNEXPLAINED: {error}"
    used = fit.fitted().index
    if not np.array_equal(fitted(d, case, fixef_rm="infinite_coef").fitted().index, d.index[~is_separated]):
        return "UNEXPLAINED: the separated rows are not those of the linear programme"
    if fit.rank != np.linalg.matrix_rank(columns(d.loc[used], case)):
        return "UNEXPLAINED: the rank is not that of the dummies"
    if "error" in theirs:
        return f"UNEXPLAINED: fixest fails\n{theirs['error']}"
    means = pd.Series(numbers(theirs["fitted"]), np.array(theirs["rows"]) - 1)
    deviances = FAMILIES[case["family"]].unit_deviance(d.y[means.index].to_numpy(float), means.to_numpy())
    if fit.deviance > np.nansum(deviances * d.w[means.index] ** case["weighted"]) * (1 + 1e-9) + 1e-9:
        return "UNEXPLAINED: the likelihood is lower"
    if is_separated[means.index].any():
        return "fixest keeps separated rows"
    if not used.equals(means.index):
        return "UNEXPLAINED: other rows were removed"
    return compared(fit, case, theirs, means)


def compared(fit: rglm.Absorbed, case: dict, theirs: dict, means: pd.Series) -> str:
    table, their_table = (
        fit.summary().coefficients.to_numpy()[:, [0, 1, 3]],
        np.reshape(numbers(theirs["table"]), (3, -1)).T,
    )
    if not np.allclose(fit.fitted(), means, rtol=1e-4, atol=1e-6):
        return "UNEXPLAINED: the fitted means differ"
    if list(fit.coef().index) != theirs["names"]:
        return "fixest estimates a collinear column" if len(table) < len(their_table) else "UNEXPLAINED: other columns"
    is_redundant, is_linear = fit.rank != theirs["K"], case["family"] == "gaussian"
    if is_redundant and is_linear and case["vcov"] == "iid":
        their_table[:, 1] *= np.sqrt((fit.nobs() - theirs["K"]) / fit.df_residual)
        their_table[:, 2] = table[:, 2]
    if not np.allclose(table, their_table, rtol=[1e-5, 1e-4, 2e-3], atol=1e-7):
        return f"UNEXPLAINED: the tables differ\n{table}\n{their_table}"
    if not (is_linear and case["weighted"]) and not np.isclose(fit.logLik(), float(theirs["logLik"]), rtol=1e-8):
        return "UNEXPLAINED: the likelihoods differ"
    if is_redundant:
        return "the same, but that fixest counts redundant effects as parameters"
    if not np.allclose(np.concatenate(list(fit.fixef().values())), numbers(theirs["effects"]), atol=1e-4):
        return "UNEXPLAINED: the effects differ"
    mine, text = (
        re.sub(r"[-\d.,e]*\d|\s", "", "\n".join(lines(each))) for each in (str(fit.summary()), theirs["text"])
    )
    if mine != text:
        return f"UNEXPLAINED: the summaries' words differ\n{fit.summary()}"
    is_plain = not (case["weighted"] or "offset" in case["formula"])
    if np.isclose(fit.r2("ar2" if is_linear else "apr2"), float(theirs["r2"]), atol=1e-7):
        return (
            "the same, but for fixest's likelihood, which ignores the weights"
            if is_linear and case["weighted"]
            else "the same"
        )
    return "UNEXPLAINED: R2 differs" if is_plain or is_linear else "the same, but for the null model of the pseudo R2"


def main(count: int = 300, seed: int = 0) -> None:
    warnings.simplefilter("ignore", rglm.RglmWarning)
    rng = np.random.default_rng(seed)
    cases = [random_case(rng) for _ in range(count)]
    answers = ask_r(IN_R, [case | {"data": as_json(d)} for d, case in cases])
    tally: Counter[str] = Counter()
    for number, ((d, case), theirs) in enumerate(zip(cases, answers, strict=True)):
        found = verdict(d, case, theirs)
        tally[found.partition("\n")[0]] += 1
        if found.startswith("UNEXPLAINED"):
            print(number, len(d), case, found)
    for found, times in tally.most_common():
        print(f"{times:5} {found}")
    sys.exit(any(found.startswith("UNEXPLAINED") for found in tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
