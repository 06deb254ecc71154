"""Compare dredge, model_avg, cv_glm, the bootstrap's limits and svyglm with R's, on random input.

usage: python scripts/compare_choice.py [CASES] [SEED]    (it needs R with MuMIn, boot and survey)
"""

import re
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from r_bridge import as_json, ask_r, lines, numbers

import rglm
from rglm.inference.choice.bootstrap_limits import TYPES, limits_of

FAMILIES = [
    ("yes", "binomial()"),
    ("yes", "binomial('probit')"),
    ("cbind(count, k)", "binomial()"),
    ("count", "poisson()"),
    ("size", "gaussian()"),
    ("size", "Gamma('log')"),
]
TERMS = ["x", "Zeta", "group", "f", "x * f", "Zeta * group", "log(k)", "I(x^2)", "poly(Zeta, 2)", "ns(x, df = 3)"]
TERMS += ["scale(k)", "f/x", "group * f", "offset(Zeta/9)", "I(k > 1)", "scale(k):f"]

IN_R = {
    "dredge": """function(case) {
      library(MuMIn); d <<- as_frame(case$data); options(na.action = na.fail)
      fit <- eval(parse(text = case$call)); table <- eval(parse(text = case$dredge))
      average <- model.avg(table); text <- printed(table); summarised <- printed(summary(average))
      list(text = I(text[-seq_len(match('---', text))]), names = I(names(coef(average))),
           summary = I(summarised[-seq_len(match('Component models: ', summarised))]),
           values = c(table$logLik, table$weight, coef(average, full = TRUE), confint(average, level = 0.9)))
    }""",
    "cv_glm": """function(case) {
      d <<- as_frame(case$data); list(values = boot::cv.glm(d, eval(parse(text = case$call)))$delta)
    }""",
    "limits": """function(case) {
      t <- unlist(case$t); b <- boot::boot(1:9, function(d, i) mean(d[i]), length(t))
      ci <- boot::boot.ci(b, case$level, c('bca', 'norm', 'basic', 'perc'), t0 = case$t0, t = t, L = unlist(case$L))
      list(values = c(ci$bca[4:5], ci$normal[2:3], ci$basic[4:5], ci$percent[4:5]))
    }""",
    "svyglm": """function(case) {
      library(survey); d <<- as_frame(case$data); options(survey.lonely.psu = case$lonely)
      design <<- eval(parse(text = case$design)); fit <- eval(parse(text = case$call))
      list(values = c(coef(fit), SE(fit), df.residual(fit), deviance(fit), summary(fit)$dispersion),
           misses_aliasing = fit$rank > qr(model.matrix(fit))$rank)
    }""",
}


def random_frame(rng, rows):
    d = pd.DataFrame({"x": rng.uniform(1, 5, rows), "Zeta": rng.normal(size=rows), "k": rng.integers(1, 5, rows)})
    d["group"], d["f"] = (pd.Categorical(rng.choice(list(levels), rows)) for levels in ("abc", "uv"))
    eta = 0.3 * d.Zeta + 0.15 * d.x - 0.4 * (d.f == "u")
    d["yes"], d["count"] = rng.binomial(1, rglm.plogis(eta)), rng.poisson(np.exp(eta))
    return d.assign(size=rng.gamma(6, np.exp(eta) / 6), over=rng.negative_binomial(2, 1 / (1 + np.exp(eta))))


def random_model(rng):
    response, family = FAMILIES[rng.integers(len(FAMILIES))]
    while True:  # R has no settled answer for a model that holds a column twice
        right = " + ".join(rng.choice(TERMS, rng.integers(2, 4), replace=False))
        if not (("ns(" in right and right.count("x") > 1) or ("poly(" in right and right.count("Zeta") > 1)):
            return f"{response} ~ {'0 + ' * (rng.random() < 0.1)}{right}", family


def fitted(rng, rows):
    d, (formula, family), kind = random_frame(rng, rows), random_model(rng), rng.random()
    if kind < 0.2:
        formula = ("size" if kind < 0.1 else "over") + formula[formula.index(" ~") :]
        name = "lm" if kind < 0.1 else "glm.nb"
        return d, f"{name}({formula}, d)", getattr(rglm, name.replace(".", "_"))(formula, d)
    weights = "k" if kind < 0.4 else None
    fit = rglm.glm(formula, eval(family, vars(rglm)), d, weights=weights)
    return d, f"glm({formula}, {family}, d{', weights = k' * bool(weights)})", fit


def dredge_case(rng):
    (d, call, fit), rank, most = fitted(rng, 150), str(rng.choice(["AICc", "AIC", "BIC"])), int(rng.integers(2, 9))
    table = rglm.dredge(fit, rank, m_lim=(0, most))
    average = rglm.model_avg(table)
    values = [table.logLik, table.weight, average.coef(full=True), *average.confint(level=0.9).to_numpy().T]
    ours = {
        "text": lines(str(table))[2:],
        "summary": lines(str(average.summary()))[3:],
        "names": list(average.coef().index),
    }
    return {"data": as_json(d), "call": call, "dredge": f"dredge(fit, rank = {rank}, m.lim = c(0, {most}))"}, ours | {
        "values": np.concatenate(values)
    }


def cv_glm_case(rng):
    d, call, fit = fitted(rng, 70)
    while call.startswith("lm"):  # R's gives NaN
        d, call, fit = fitted(rng, 70)
    return {"data": as_json(d), "call": call}, {"values": rglm.cv_glm(d, fit).delta}


def limits_case(rng):
    replicates, influences, level = rng.gamma(5, size=rng.integers(50, 1000)), rng.gamma(2, size=40) - 2, 0.9
    acceleration = np.sum(influences**3) / (6 * np.sum(influences**2) ** 1.5)
    values = np.concatenate([limits_of(kind, 4.8, replicates, acceleration, level).values for kind in TYPES])
    return {"t": replicates.tolist(), "t0": 4.8, "L": influences.tolist(), "level": level}, {"values": values}


def svyglm_case(rng):
    d, lonely = random_frame(rng, 400), str(rng.choice(["remove", "certainty", "adjust", "average"]))
    d["stratum"] = rng.integers(0, 6, len(d))
    d["psu"] = rng.integers(0, np.array([rng.integers(1, 3), 3, 6, 8, 9, 12])[d.stratum])
    d["ssu"], d["half"], d["w"] = rng.integers(0, 4, len(d)), rng.integers(0, 2, len(d)), rng.uniform(1, 9, len(d))
    d["N1"], d["N2"], d["share"] = 12 + d.stratum % 5, 4 + d.psu, (1 + d.stratum) / 6
    d.loc[rng.random(len(d)) < 0.05 * rng.integers(2), "Zeta"] = np.nan
    parts = [
        {"ids": "~1", "strata": "~stratum", "weights": "~w", "fpc": "~share"},
        {"ids": "~interaction(stratum, psu)", "probs": "~I(1/w)"},
        {"ids": "~psu", "strata": "~stratum", "weights": "~w"},
        {"ids": "~psu + ssu", "strata": "~stratum", "weights": "~w"},
        {"ids": "~psu + ssu", "strata": "~stratum", "fpc": "~N1 + N2"},
        {"ids": "~psu + ssu", "strata": "~stratum + half", "fpc": "~N1 + N2", "weights": "~w"},
    ][rng.integers(6)]
    formula, family = random_model(rng)
    formula = formula.replace("poly(Zeta", "poly(k")
    subset = [None, "x > 2", "stratum > 1 | psu > 1"][rng.integers(3)]
    if "half" in parts.get("strata", "") or "N2" in parts.get("fpc", ""):
        lonely = lonely.replace("average", "adjust")  # some cluster may have no stratum to average over
    design = rglm.svydesign(**parts, data=d, nest=True, lonely_psu=lonely)
    fit = rglm.svyglm(formula, design, subset, eval(family, vars(rglm)))
    known = fit.tidy().dropna()
    values = [*known.estimate, *known["std.error"], fit.df_residual, fit.deviance, fit.dispersion]
    case = {"data": as_json(d), "lonely": lonely}
    case["design"] = f"svydesign({', '.join(f'{k} = {v}' for k, v in parts.items())}, data = d, nest = TRUE)"
    case["call"] = f"svyglm({formula}, design, {subset or 'NULL'}, {family}, epsilon = 1e-13)"
    return case, {"values": np.array(values)}


def words(text):
    """Without the p-values, since MuMIn rounds small ones to nothing."""
    return [
        re.sub(r"(\d\.\d{3}) +(< ?)?[\d.e-]+[ *.]*$", r"\1", line).split()
        for line in lines(text)
        if "cannot be" not in line
    ]


def difference(ours, theirs, tolerance):
    if "error" in theirs:
        return "R fails"
    if theirs.get("misses_aliasing"):  # its tolerance for that is epsilon / 1000
        return "R keeps an aliased column"
    values = np.array(numbers(theirs["values"]))
    scale = np.nanmax(np.abs(values)) / 1000
    if values.shape != ours["values"].shape or not np.allclose(
        ours["values"], values, tolerance, tolerance * scale, True
    ):
        return "values differ"
    return next(
        (f"{key} differs" for key in ours if key != "values" and words(ours[key]) != words(theirs[key])), "agree"
    )


def without_noise(text):
    """A coefficient that is exactly 0, as in a group with half successes, comes out as rounding error."""
    return [re.sub(r"-?\d\.\d+e-1[5-9]", "0", line) for line in lines(text)]


def cause(function, case, ours, theirs, tolerance):
    """Where the printed digits differ, see whether they are noise, or whether R's change when it iterates on."""
    outcome = difference(ours, theirs, tolerance)
    if outcome == "text differs" and words(without_noise(ours["text"])) == words(without_noise(theirs["text"])):
        return "a zero is rounded otherwise"
    if outcome.endswith("differs") and case["call"].startswith("glm.nb"):
        (settled,) = ask_r(function, [case | {"call": case["call"][:-1] + ", control = glm.control(1e-13, 200))"}])
        if difference(ours, settled, tolerance) == "agree":
            return "R stops early"
    return outcome


if __name__ == "__main__":
    count, seed = int(sys.argv[1]) if sys.argv[1:] else 100, int(sys.argv[2]) if sys.argv[2:] else 0
    warnings.simplefilter("ignore", rglm.RglmWarning)
    for topic, function in IN_R.items():
        rng = np.random.default_rng(seed)
        cases, answers = zip(*(globals()[f"{topic}_case"](rng) for _ in range(count)), strict=True)
        outcomes = Counter()
        for case, ours, theirs in zip(cases, answers, ask_r(function, cases), strict=True):
            is_loose = topic == "svyglm" or "glm.nb" in case.get("call", "")
            outcomes[outcome := cause(function, case, ours, theirs, 1e-5 if is_loose else 1e-6)] += 1
            if outcome != "agree":
                print(f"  {outcome}: {case.get('call')} {case.get('design', '')} {theirs.get('error', '')}")
        print(topic, dict(outcomes))
