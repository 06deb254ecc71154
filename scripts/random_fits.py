"""Random problems of every family and link, many of them small enough to be awkward."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from r_bridge import as_json

import rglm

COUNTS = ("log", "identity", "sqrt")
LINKS = {
    "binomial": ("logit", "probit", "cloglog", "cauchit", "log", "identity"),
    "quasibinomial": ("logit", "probit"),
    "poisson": COUNTS,
    "quasipoisson": COUNTS,
    "negative_binomial": COUNTS,
    "gaussian": ("identity", "log", "inverse"),
    "Gamma": ("inverse", "log", "identity"),
    "inverse_gaussian": ("1/mu^2", "inverse", "log", "identity"),
    "quasi": ("log", "power"),
    "tweedie": ("log", "power"),
}
PAIRS = [(family, link) for family, links in LINKS.items() for link in links]
TERMS = [
    "x",
    "x + z",
    "x + g",
    "g * x",
    "x + z + g + h",
    "g * h",
    "0 + g + x",
    "poly(x, 2) + h",
    "x + I(2 * x) + z",
    "o + x",
]
FIT_IN_R = """function(case) {
  d <- as_frame(case$data)
  formula <- as.formula(case$formula, env = globalenv())
  do.call(glm, list(formula, eval(str2lang(case$family)), quote(d), weights = quote(w)))
}"""


class Problem(NamedTuple):
    formula: str
    family: rglm.Family
    family_in_r: str
    data: pd.DataFrame

    def fit(self) -> rglm.GLM:
        return rglm.glm(self.formula, self.family, self.data, weights="w")

    def as_json(self) -> dict:
        return {"formula": self.formula, "family": self.family_in_r, "data": as_json(self.data)}


def random_problem(seed: int, sizes=(12, 20, 40, 100, 300)) -> Problem:
    rng = np.random.default_rng(seed)
    name, link = PAIRS[seed % len(PAIRS)]
    family, in_r = _family(name, link, rng)
    rows = int(rng.choice(sizes))
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.exponential(size=rows)})
    data["g"], data["h"] = (rng.permutation(np.resize(list(levels), rows)) for levels in ("abc", "uv"))
    data["o"] = pd.Categorical(rng.permutation(np.resize(list("pqrs"), rows)), ordered=True)
    signal = rng.choice([0.2, 0.5, 1.2]) * (data.x + 0.5 * (data.g == "b") - 0.3 * data.z).to_numpy() + rng.normal(
        0, 0.7
    )
    data["w"] = rng.integers(1, 4, rows) if rng.random() < 0.3 else 1
    data["x"] = data.x * 10.0 ** rng.integers(-2, 3) + rng.choice([0, 0, 50])
    response = _add_response(data, name, signal, rng)
    formula = f"{response} ~ {rng.choice(TERMS)}"
    if link in ("log", "logit", "cloglog") and rng.random() < 0.25:
        data["t"], formula = rng.uniform(0.5, 1, rows), formula + " + offset(log(t))"
    if rng.random() < 0.15:
        data.loc[rng.integers(rows), "y"] = np.nan
    return Problem(formula, family, in_r, data)


def _family(name: str, link: str, rng: np.random.Generator) -> tuple[rglm.Family, str]:
    if name == "tweedie":
        power = 0 if link == "log" else 0.5
        return rglm.tweedie(1.5, power), f"statmod::tweedie(1.5, {power})"
    if name == "quasi":
        variance = str(rng.choice(["mu", "mu^2", "constant"]))
        ours, theirs = ("log", "'log'") if link == "log" else (rglm.power(1 / 3), "power(1/3)")
        return rglm.quasi(ours, variance), f"quasi({theirs}, '{variance}')"
    if name == "negative_binomial":
        return rglm.negative_binomial(2, link), f"negative.binomial(2, '{link}')"
    return getattr(rglm, name)(link), f"{name.replace('_', '.')}(make.link('{link}'))"


def _add_response(data: pd.DataFrame, name: str, signal: np.ndarray, rng: np.random.Generator) -> str:
    mean = np.exp(0.6 * signal + rng.choice([0, 1, 3]))
    if "binomial" in name and name != "negative_binomial":
        data["n"] = rng.integers(1, 12, len(data)) if rng.random() < 0.4 else 1
        data["y"] = rng.binomial(data.n, rglm.plogis(signal - 0.5))
        return "cbind(y, n - y)" if data.n.max() > 1 else "y"
    if name in ("poisson", "quasipoisson", "negative_binomial", "tweedie"):
        data["y"] = rng.poisson(mean * (1 if name == "poisson" else rng.gamma(2, 0.5, len(data))))
    else:
        shape = rng.choice([2, 10, 50])
        data["y"] = rng.gamma(shape, mean / shape) * 10.0 ** rng.choice([-2, 0, 0, 2])
    return "y"
