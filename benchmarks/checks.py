"""The checks of a fit, beside R where it has a counterpart and the package is installed.

usage: python benchmarks/checks.py [ROWS ...]    (the default is 1000 and 1000000)
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from measure import HAS_R, added_memory, afresh, best_time, in_r
from tabulate import tabulate

import rglm

PUBLIC = {name: getattr(rglm, name) for name in rglm.__all__}
RISKS, COUNTS = "y ~ x1 + x2 + x3 + g", "k ~ x1 + x2 + x3 + g + offset(log(t))"
MOST_SIMULATED_IN_R = 100_000  # DHARMa keeps every draw
CURVE = "pROC::roc(d$y, {}, quiet = TRUE)"
CALLS = {
    "testDispersion(risks)": "DHARMa::testDispersion(risks, plot = FALSE)",
    "testDispersion(counts)": "DHARMa::testDispersion(counts, plot = FALSE)",
    "dispersiontest(counts)": "AER::dispersiontest(counts)",
    "ci_auc(roc(risks))": f"pROC::ci.auc({CURVE.format('p')})",
    "ci_auc(d.y, p)": f"pROC::ci.auc({CURVE.format('p')})",
    "roc_test(roc(d.y, p), roc(d.y, d.x1))": f"pROC::roc.test({CURVE.format('p')}, {CURVE.format('d$x1')})",
    "confusionMatrix(risks)": "caret::confusionMatrix(factor(as.integer(p > 0.5)), factor(d$y))",
    "confusionMatrix(p > 0.5, d.y)": "caret::confusionMatrix(factor(as.integer(p > 0.5)), factor(d$y))",
    "calibration(risks, d)": "rms::val.prob(predict(risks, d, 'response'), d$y, pl = FALSE)",
    "deviance(counts, d)": "sum(poisson()$dev.resids(d$k, predict(counts, d, 'response'), 1))",
    "r2(risks)": "performance::r2(risks)",
    "lift(counts)": None,
    "drawn(plot_lift(counts))": None,
    "drawn(plot_calibration(risks))": "rms::val.prob(p, d$y)",
    "drawn(plot(simulated))": None,
}


def drawn(plotted) -> None:
    plotted.figure.canvas.draw()
    plt.close("all")


def compare(rows: int) -> list[list[str]]:
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x1", "x2", "x3"])
    d = d.assign(g=pd.Categorical(rng.choice(list("abcde"), rows)), t=rng.uniform(0.5, 2, rows))
    d = d.assign(y=rng.binomial(1, rglm.plogis(d.x1 + d.x2 / 2 - 1)), k=rng.poisson(d.t * np.exp(d.x1 / 2)))
    risks, counts = rglm.glm(RISKS, rglm.binomial, d), rglm.glm(COUNTS, rglm.poisson, d)
    simulated, megabytes = added_memory(lambda: rglm.simulateResiduals(counts))
    print(f"\n{rows:,} rows. simulateResiduals adds {megabytes:.0f} MB.\n")
    names, theirs = PUBLIC | {"d": d, "p": risks.fitted(), "simulated": simulated, "drawn": drawn}, {}
    if HAS_R:
        asked = {code for code in CALLS.values() if code and (rows <= MOST_SIMULATED_IN_R or "DHARMa" not in code)}
        script = f"risks <- glm({RISKS}, binomial, d); counts <- glm({COUNTS}, poisson, d); p <- fitted(risks)\n"
        script += "\n".join(f"as_json(tryCatch(best_time({code}, 1), error = function(e) 0))" for code in asked)
        theirs = {code: seconds for code, (seconds,) in zip(asked, in_r(d, script), strict=True)}
    table = []
    for call, code in CALLS.items():
        compiled = compile(call, call, "eval")
        ours = best_time(lambda c=compiled: eval(c, names | {"risks": afresh(risks), "counts": afresh(counts)}), 1)
        in_r_too = [f"{1e3 * theirs[code]:,.2f}", f"{theirs[code] / ours:.3g}"] if theirs.get(code) else ["", ""]
        table.append([f"`{call}`", f"{1e3 * ours:,.2f}", *in_r_too])
    return table


if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.simplefilter("ignore", rglm.RglmWarning)
    for size in map(int, sys.argv[1:] or [1000, 1_000_000]):
        print(tabulate(compare(size), ["Call", "rglm, ms", "R, ms", "R / rglm"], "pipe", disable_numparse=True))
