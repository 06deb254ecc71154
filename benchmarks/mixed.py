"""Mixed models, for benchmarks/models.py."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from workloads import Workload


class Grouped(NamedTuple):
    """Groups of unequal sizes, each with a random intercept and perhaps a slope."""

    rows: int
    numbers: int
    groups: tuple[int, ...]
    family: str = "gaussian"
    slope: str = "1"

    @property
    def fixed(self) -> Workload:
        return Workload(self.rows, self.numbers, (4,), "gaussian", "identity")

    @property
    def formula(self) -> str:
        return self.fixed.formula + "".join(f" + ({self.slope} | id{j})" for j in range(len(self.groups)))

    def frame(self) -> pd.DataFrame:
        frame, rng = self.fixed.frame(), np.random.default_rng(1)
        for name in frame.filter(like="x"):
            frame[name] = (frame[name] - frame[name].mean()) / frame[name].std()
        eta = frame.filter(like="x").to_numpy() @ rng.normal(0, 0.3, self.numbers)
        for j, count in enumerate(self.groups):
            codes = (count * rng.random(self.rows) ** 2).astype(int)
            frame[f"id{j}"] = pd.Categorical.from_codes(codes, [f"id{k}" for k in range(count)])
            eta += rng.normal(0, 0.6, count)[codes] + rng.normal(0, 0.4, count)[codes] * frame.get(self.slope, 0)
        draws = {
            "gaussian": lambda: rng.normal(eta),
            "binomial": lambda: 1 * (rng.logistic(eta) > 0),
            "poisson": lambda: rng.poisson(np.exp(eta)),
        }
        return frame.assign(y=draws[self.family]())

    def contenders(self) -> dict:
        return {"rglm": self.in_rglm} | (
            {"GPBoost": self.in_gpboost} if self.slope == "1" else {"mixedlm-rs": self.in_rust}
        )

    def in_r(self) -> dict:
        """On the large generalised models, lme4 and glmmTMB take from ten seconds to minutes."""
        if self.family == "gaussian":
            return {"lme4": ("", "sqrt(vcov(lme4::lmer(f, d))['x0', 'x0'])")}
        calls = {"lme4": "vcov(lme4::glmer(f, d, {}))", "glmmTMB": "vcov(glmmTMB::glmmTMB(f, d, {}))$cond"}
        peers = {name: ("", f"sqrt({call.format(self.family)}['x0', 'x0'])") for name, call in calls.items()}
        return peers if self.rows < 10_000 else {}

    def in_rglm(self, formula, frame):
        import rglm

        fitter, family = (rglm.lmer, ()) if self.family == "gaussian" else (rglm.glmer, (self.family,))
        return lambda: fitter(formula, frame, *family).vcov().loc["x0", "x0"] ** 0.5

    def in_gpboost(self, formula, frame):
        import formulaic
        import gpboost

        def run():
            y, X = formulaic.model_matrix(self.fixed.formula, frame)
            groups = np.column_stack([column.cat.codes for _, column in frame.filter(like="id").items()])
            model = gpboost.GPModel(group_data=groups, likelihood=self.family.replace("binomial", "bernoulli_logit"))
            model.fit(y.to_numpy().ravel(), X.to_numpy())
            return np.asarray(model.get_coef(std_err=True))[1, X.columns.get_loc("x0")]

        return run

    def in_rust(self, formula, frame):
        from mixedlm_rs import mixedlm

        place = frame.f0.nunique()  # after the intercept and the factor
        return lambda: (
            mixedlm(self.fixed.formula, frame, groups=frame.id0, re_formula=f"~{self.slope}").fit().bse[place]
        )


MIXED = {
    "lmm_small": Grouped(500, 2, (25,), slope="x0"),
    "lmm_slopes": Grouped(200_000, 4, (10_000,), slope="x0"),
    "lmm_crossed": Grouped(100_000, 4, (3_000, 800)),
    "glmm_small": Grouped(1_000, 2, (40,), "binomial"),
    "glmm": Grouped(100_000, 4, (2_000,), "binomial"),
    "glmm_crossed": Grouped(30_000, 4, (600, 150), "poisson"),
}
