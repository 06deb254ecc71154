"""Compare tests, diagnostics and printed tables with R's, on random problems that both fit in the same way.

usage: python scripts/compare_inference.py [COUNT] [SEED]
"""

import contextlib
import io
import sys
import warnings
from collections import Counter

import numpy as np
from r_bridge import ask_r, lines, numbers
from random_fits import FIT_IN_R, random_problem

import rglm


def traced(fit, **options):
    with contextlib.redirect_stdout(io.StringIO()) as trace:
        rglm.step(fit, **options)
    return trace.getvalue()


def plus_z(fit):
    return fit.update(". ~ . + I(z^2)")


TEXTS = {
    "anova(fit)": rglm.anova,
    "anova(fit, test = 'Rao')": lambda fit: fit.anova(test="Rao"),
    "anova(fit, test = 'Cp')": lambda fit: fit.anova(test="Cp"),
    "anova(fit, update(fit, . ~ . + I(z^2)), test = 'Chisq')": lambda fit: fit.anova(plus_z(fit), test="Chisq"),
    "anova(update(fit, . ~ . + I(z^2)), fit, test = 'Rao')": lambda fit: plus_z(fit).anova(fit, test="Rao"),
    "drop1(fit, test = 'LRT')": lambda fit: fit.drop1(test="LRT"),
    "drop1(fit, test = 'F')": lambda fit: fit.drop1(test="F"),
    "drop1(fit, test = 'Rao', k = 3)": lambda fit: fit.drop1(test="Rao", k=3),
    "add1(fit, ~ . + h * z + o, test = 'Chisq')": lambda fit: fit.add1("~ . + h * z + o", test="Chisq"),
    "add1(fit, ~ . + I(z^2), test = 'F')": lambda fit: fit.add1("~ . + I(z^2)", test="F"),
    "lmtest::coeftest(fit, sandwich::vcovHC(fit, 'HC1'))": lambda fit: fit.coeftest(fit.vcovHC("HC1")),
    "lmtest::lrtest(fit, update(fit, . ~ . + I(z^2)))": lambda fit: fit.lrtest(plus_z(fit)),
}
TRACES = {
    "step(fit)": traced,
    "step(fit, ~ . + h * z + o)": lambda fit: traced(fit, scope="~ . + h * z + o"),
}
VALUES = {
    "confint(fit)": rglm.confint,
    "confint(fit, level = 0.8)": lambda fit: fit.confint(level=0.8),
    "c(logLik(fit), attr(logLik(fit), 'df'), BIC(fit))": lambda fit: [fit.logLik(), fit.logLik().df, fit.BIC()],
    "hatvalues(fit)": rglm.hatvalues,
    "cooks.distance(fit)": rglm.cooks_distance,
    "rstandard(fit, type = 'pearson')": lambda fit: fit.rstandard("pearson"),
    "rstudent(fit)": rglm.rstudent,
    "dfbetas(fit)": rglm.dfbetas,
    "residuals(fit, 'partial')": lambda fit: fit.residuals("partial"),
    "weights(fit, 'working')": lambda fit: fit.weights("working"),
    "predict(fit, type = 'terms', se.fit = TRUE)$se.fit": lambda fit: fit.predict(type="terms", se_fit=True).se_fit,
    "predict(fit, type = 'response', se.fit = TRUE)$se.fit": lambda fit: fit.predict(None, "response", True).se_fit,
    "as.matrix(car::vif(fit))[, 1]": lambda fit: fit.vif()["GVIF"],
    "sandwich::vcovCL(fit, d[c('o', 'g')])": lambda fit: fit.vcovCL("~ o + g"),
    "sandwich::vcovCL(fit, d$o, 'HC1')": lambda fit: fit.vcovCL("o", "HC1"),
} | {
    f"sandwich::vcovHC(fit, '{kind}')": lambda fit, kind=kind: fit.vcovHC(kind)
    for kind in ("const", "HC2", "HC4", "HC4m", "HC5")
}
IN_R = f"""function(case) {{
  d <<- as_frame(case$data)
  fit <- ({FIT_IN_R})(case)
  run <- function(code) eval(str2lang(code))
  c(list(coef = I(coef(fit)), iter = fit$iter),
    sapply(unlist(case$texts), function(code) attempt(printed(run(code))), simplify = FALSE),
    sapply(unlist(case$traces), function(code) attempt(I(capture.output(invisible(run(code))))), simplify = FALSE),
    sapply(unlist(case$values), function(code) attempt(I(as.vector(run(code)))), simplify = FALSE))
}}"""


def verdict(code: str, fit: rglm.GLM, theirs) -> str:
    try:
        ours = (TEXTS | TRACES | VALUES)[code](fit)
    except rglm.RglmError as error:
        return "both refuse" if isinstance(theirs, dict) else f"only rglm refuses: {error}"
    if isinstance(theirs, dict):
        return "only R refuses"
    if code not in VALUES:
        pairs = [pair for pair in zip(lines(str(ours)), lines(theirs), strict=False) if pair[0] != pair[1]]
        return "agree" if lines(str(ours)) == lines(theirs) else "differ: " + "\n    ".join(sum(pairs[:2], ()))
    ours, theirs = np.asarray(ours, float).ravel(order="F"), np.array(numbers(theirs))
    if ours.shape == theirs.shape and np.allclose(
        ours, theirs, 2e-6, 1e-9 * np.nanmax(np.abs(ours), initial=0), equal_nan=True
    ):
        return "agree"
    return f"differ: {ours[:6]}\n    {theirs[:6]}"


def main(count: int = 310, seed: int = 0) -> None:
    warnings.simplefilter("ignore", rglm.RglmWarning)
    problems = [random_problem(seed + number, sizes=(60, 200)) for number in range(count)]
    asked = {"texts": list(TEXTS), "traces": list(TRACES), "values": list(VALUES)}
    tally = Counter()
    answers = ask_r(IN_R, [problem.as_json() | asked for problem in problems])
    for number, (problem, answer) in enumerate(zip(problems, answers, strict=True), seed):
        if "error" in answer or (fit := problem.fit()).iter != answer["iter"] or fit.separated or fit.boundary:
            continue
        for code in TEXTS | TRACES | VALUES:
            kind, _, detail = verdict(code, fit, answer[code]).partition(": ")
            tally[code, kind] += 1
            if detail:
                print(f"{kind}: {code} [{number}] {problem.family_in_r} {problem.formula}\n    {detail[:600]}")
    for code in TEXTS | TRACES | VALUES:
        print(f"{code:60}", {kind: times for (asked_code, kind), times in tally.items() if asked_code == code})


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
