"""Seeded data for the benchmarks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special


class Workload(NamedTuple):
    rows: int
    numbers: int
    factors: tuple[int, ...] = ()  # the levels of each
    family: str = "binomial"
    link: str = "logit"
    as_text: bool = False
    weighted: bool = False
    missing: bool = False
    extra_terms: str = ""  # beyond main effects, which only formula interfaces can take

    @property
    def columns(self) -> list[str]:
        return [f"x{j}" for j in range(self.numbers)] + [f"f{j}" for j in range(len(self.factors))]

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join([*self.columns, *filter(None, [self.extra_terms])])

    @property
    def width(self) -> int:
        return 1 + self.numbers + sum(levels - 1 for levels in self.factors)

    def frame(self, seed: int = 1) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        common, data = rng.standard_normal(self.rows), {}
        eta = np.full(self.rows, -0.4)
        for name in self.columns[: self.numbers]:
            standard = rng.standard_normal(self.rows) + common / 2
            data[name] = rng.uniform(-50, 50) + rng.uniform(0.5, 20) * standard
            eta += rng.normal(0, 0.6 / self.numbers**0.5) * standard
        for name, levels in zip(self.columns[self.numbers :], self.factors, strict=True):
            popularity = np.arange(1, levels + 1) ** -0.5
            codes = rng.choice(levels, self.rows, p=popularity / popularity.sum())
            column = pd.Categorical.from_codes(codes, [f"level{k:04}" for k in range(levels)])
            data[name] = pd.Series(column).astype(str) if self.as_text else column
            eta += rng.normal(0, 0.3, levels)[codes]
        mean = {"logit": special.expit, "probit": special.ndtr, "log": np.exp, "identity": np.positive}[self.link](eta)
        draw = {
            "binomial": lambda: rng.binomial(1, mean),
            "poisson": lambda: rng.poisson(mean),
            "Gamma": lambda: rng.gamma(2, mean / 2),
            "gaussian": lambda: rng.normal(mean),
        }
        data["y"] = draw[self.family]()
        if self.weighted:
            data["w"] = rng.integers(1, 4, self.rows).astype(float)
        if self.missing:
            data["x0"][rng.random(self.rows) < 0.05] = np.nan
        return pd.DataFrame(data)


MAIN = {
    "tiny": Workload(200, 2, (3,)),
    "small": Workload(5_000, 6, (4, 6)),
    "dense": Workload(1_000_000, 20),
    "probit": Workload(1_000_000, 10, link="probit"),
    "mixed": Workload(1_000_000, 6, (10, 50, 200), "poisson", "log"),
    "cells": Workload(1_000_000, 0, (4, 6, 10, 12)),
    "gamma": Workload(500_000, 8, (12, 30), "Gamma", "log"),
    "wide": Workload(100_000, 200),
}
OTHER = {
    "narrow": Workload(4_000_000, 2),
    "medium": Workload(30_000, 8, (5, 12), "poisson", "log"),
    "levels": Workload(300_000, 3, (400, 600), "poisson", "log"),
    "text": Workload(500_000, 4, (3, 3, 4, 5, 8, 20), as_text=True),
    "gaps": Workload(500_000, 10, (8,), "poisson", "log", weighted=True, missing=True),
    "linear": Workload(1_000_000, 12, (6,), "gaussian", "identity"),
    "crossed": Workload(300_000, 3, (6, 10), extra_terms="f0:f1 + x0:f1"),
    "splines": Workload(300_000, 1, (6,), extra_terms="bs(x0 * x0, df = 6)"),
}
WORKLOADS = MAIN | OTHER
