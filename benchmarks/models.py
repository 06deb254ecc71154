"""The models and tools beside `glm`, each against its peers in Python and in R.

usage: python benchmarks/models.py [CASE ...]
"""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from categorical import SEVERAL
from lasso import LASSO
from measure import HAS_R, afresh, best_time, in_r
from mixed import MIXED
from run import in_own_process
from tabulate import tabulate
from workloads import Workload


class Case(NamedTuple):
    """From the formula and the frame, each contender makes the function to time. That gives one number to compare."""

    work: Workload
    contenders: dict[str, Callable]
    in_r: dict[str, tuple[str, str]]  # the code to prepare and the code to time, in which `f` is the formula


def rglm_lm(formula, frame):
    import rglm

    return lambda: rglm.lm(formula, frame).vcov().loc["x0", "x0"] ** 0.5


def pyfixest_lm(formula, frame):
    import pyfixest

    return lambda: pyfixest.feols(formula, frame, vcov="iid", copy_data=False, store_data=False, lean=True).se()["x0"]


def statsmodels_lm(formula, frame):
    import statsmodels.formula.api as smf

    return lambda: smf.ols(formula, frame).fit().bse["x0"]


def rglm_slopes(formula, frame):
    import rglm

    fit = rglm.glm(formula, rglm.binomial, frame)
    return lambda: afresh(fit).avg_slopes().set_index("term")["std.error"]["x0"]


def statsmodels_slopes(formula, frame):
    import statsmodels.formula.api as smf

    fit = smf.logit(formula, frame).fit(disp=0)
    return lambda: fit.get_margeff().summary_frame()["Std. Err."]["x0"]


def rglm_gam(formula, frame):
    import rglm

    family = rglm.binomial if frame.y.nunique() == 2 else rglm.gaussian
    return lambda: rglm.gam(formula, family, frame, method="REML").vcov().iloc[1, 1] ** 0.5


class Wavy(NamedTuple):
    """A smooth of each number, and a factor."""

    rows: int
    numbers: int
    family: str

    @property
    def formula(self) -> str:
        return " + ".join(["y ~ f0", *(f"s(x{j})" for j in range(self.numbers))])

    def frame(self):
        frame, rng = Workload(self.rows, self.numbers, (4,)).frame(), np.random.default_rng(1)
        eta = sum(0.6 * np.sin(rng.uniform(1, 2) * (x - x.mean()) / x.std()) for _, x in frame.filter(like="x").items())
        return frame.assign(y=1 * (rng.logistic(eta) > 0) if self.family == "binomial" else rng.normal(eta))

    def case(self) -> Case:
        calls = {
            "bam(discrete)": "bam(f, {}, d, discrete = TRUE, nthreads = 2)",
            "gam": "gam(f, {}, d, method = 'REML')",
        }
        peers = {name: ("library(mgcv)", f"sqrt({call.format(self.family)}$Vp[2, 2])") for name, call in calls.items()}
        return Case(self, {"rglm": rglm_gam}, peers)


SLOPES = {"rglm": rglm_slopes, "statsmodels": statsmodels_slopes}
SLOPES_IN_R = {
    "marginaleffects": ("m <- glm(f, binomial, d)", "with(marginaleffects::avg_slopes(m), std.error[term == 'x0'])")
}
LINEAR = {"rglm": rglm_lm, "pyfixest": pyfixest_lm, "statsmodels": statsmodels_lm}
LINEAR_IN_R = {"R lm": ("", "sqrt(vcov(lm(f, d))['x0', 'x0'])")}
CASES = {
    "lm": Case(Workload(1_000_000, 12, (4,), "gaussian", "identity"), LINEAR, LINEAR_IN_R),
    "lm_small": Case(Workload(300, 3, (4,), "gaussian", "identity"), LINEAR, LINEAR_IN_R),
    "avg_slopes": Case(Workload(200_000, 8, (4,)), SLOPES, SLOPES_IN_R),
    "avg_slopes_small": Case(Workload(500, 3, (4,)), SLOPES, SLOPES_IN_R),
}
CASES |= {name: Case(*case) for name, case in LASSO.items()}
CASES |= {name: Case(*work.case()) for name, work in SEVERAL.items()}
CASES |= {"smooth_small": Wavy(1000, 2, "gaussian").case(), "smooth": Wavy(100_000, 4, "binomial").case()}
CASES |= {name: Case(work, work.contenders(), work.in_r()) for name, work in MIXED.items()}


def measure(name: str, contender: str):
    warnings.simplefilter("ignore")
    case = CASES[name]
    try:
        run = case.contenders[contender](case.work.formula, case.work.frame())
    except ImportError:
        return None
    return float(run()), best_time(run)


def measure_r(case: Case, prepare: str, code: str):
    script = f"f <- {case.work.formula}\n{prepare}\nas_json(c({code}, best_time({code})))"
    return in_r(case.work.frame(), script)[0]


def main(names: list[str]) -> None:
    rows = []
    for name in names or CASES:
        case = CASES[name]
        results = {contender: in_own_process(measure, name, contender) for contender in case.contenders}
        results |= {peer: measure_r(case, *code) for peer, code in case.in_r.items() if HAS_R}
        answer, seconds = results.pop("rglm")
        peers = sorted((result[1], peer, result[0]) for peer, result in results.items() if result)
        cells = [
            f"{peer} {1e3 * time:,.{2 * (time < 0.02)}f}" + " (differs)" * (not np.isclose(theirs, answer, rtol=0.02))
            for time, peer, theirs in peers
        ]
        ratio = f"{peers[0][0] / seconds:.1f}" if peers else ""
        rows.append(
            [name, f"{case.work.rows:,}", f"{1e3 * seconds:,.{2 * (seconds < 0.02)}f}", ", ".join(cells), ratio]
        )
    print(tabulate(rows, ["Case", "Rows", "rglm, ms", "Peers, ms", "Fastest / rglm"], "pipe", disable_numparse=True))


if __name__ == "__main__":
    main(sys.argv[1:])
