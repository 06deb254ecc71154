"""The cases of `models.py` that have several linear predictors."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from workloads import Workload

IN_R = {
    "multinom": {"nnet": "coef(nnet::multinom(f, d, Hess = TRUE, trace = FALSE, maxit = 1000))[1, 'x0']"},
    "polr": {
        "clm": "coef(ordinal::clm(f, data = d))[['x0']]",
        "MASS": "coef(MASS::polr(f, d, Hess = TRUE))[['x0']]",
    },
    "zeroinfl": {"pscl": "coef(pscl::zeroinfl(f, d))[['count_x0']]"},
    "hurdle": {"pscl": "coef(pscl::hurdle(f, d))[['count_x0']]"},
}
_SLOWEST = {"nnet": 20_000, "MASS": 20_000}  # the most rows that are worth the wait


class Several(NamedTuple):
    """Five classes or a count, on some numbers and a factor. The number to compare is the first slope."""

    fitter: str
    rows: int
    numbers: int

    @property
    def formula(self) -> str:
        return " + ".join([*(f"{'y ~ ' * (j == 0)}x{j}" for j in range(self.numbers)), "f0"])

    def frame(self) -> pd.DataFrame:
        frame, rng = Workload(self.rows, self.numbers, (4,)).frame(), np.random.default_rng(2)
        x = frame.filter(like="x").apply(lambda column: (column - column.mean()) / column.std())
        eta = (x.to_numpy() @ rng.normal(0, 0.8 / self.numbers**0.5, (self.numbers, 5))).T
        if self.fitter == "multinom":
            y = pd.Categorical.from_codes((eta + rng.gumbel(size=eta.shape)).argmax(axis=0), list("ABCDE"))
        elif self.fitter == "polr":
            y = pd.cut(rng.logistic(eta[0]), [-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf], labels=list("ABCDE"))
        else:
            y = rng.poisson(np.exp(0.7 + eta[0] / 2)) * (rng.logistic(eta[1]) < 1)
        return frame.assign(**x, y=y)

    def by_rglm(self, formula, frame):
        import rglm

        def run():
            fit = getattr(rglm, self.fitter)(formula, frame)
            fit.vcov()
            return np.ravel(fit.coef())[int(self.fitter != "polr")]

        return run

    def by_scikit_learn(self, formula, frame):
        from sklearn.linear_model import LogisticRegression

        def run():
            x = pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float)
            fit = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, frame.y)
            return np.diff(fit.coef_[:2, list(x).index("x0")])[0]

        return run

    def by_statsmodels(self, formula, frame):
        import patsy
        from statsmodels.discrete.count_model import ZeroInflatedPoisson

        def run():
            y, x = patsy.dmatrices(formula, frame, return_type="dataframe")
            fit = ZeroInflatedPoisson(y, x, x).fit(disp=0, maxiter=500)
            return fit.params["x0"] + 0 * fit.bse["x0"]

        return run

    def case(self) -> tuple:
        peers = {"multinom": {"scikit-learn": self.by_scikit_learn}, "zeroinfl": {"statsmodels": self.by_statsmodels}}
        prepare = "d$y <- factor(d$y)" * (self.fitter in ("multinom", "polr"))
        in_r = {
            name: (prepare, code) for name, code in IN_R[self.fitter].items() if self.rows <= _SLOWEST.get(name, np.inf)
        }
        return self, {"rglm": self.by_rglm, **peers.get(self.fitter, {})}, in_r


SEVERAL = {
    "multinomial": Several("multinom", 200_000, 10),
    "ordinal": Several("polr", 200_000, 10),
    "zero_inflated": Several("zeroinfl", 200_000, 6),
    "hurdle": Several("hurdle", 200_000, 6),
} | {f"{fitter}_small": Several(fitter, 500, 3) for fitter in IN_R}
