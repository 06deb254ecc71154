"""How often the tests of fit reject at 5%, under true models and under false ones.

usage: python scripts/size_of_checks.py [SAMPLES]
"""

import sys
import warnings

import numpy as np
import pandas as pd

import rglm
from rglm import binomial, glm, glm_nb, lm, poisson

TESTS = (rglm.testDispersion, rglm.testZeroInflation, rglm.testUniformity)


def fits(rng: np.random.Generator, rows: int, width: int) -> dict:
    d = pd.DataFrame(rng.normal(size=(rows, width))).add_prefix("x")
    mu, p, overdispersed = np.exp(0.7 + 0.4 * d.x0), rglm.plogis(0.5 * d.x0), rng.gamma(2, 1 / 2, rows)
    counts, successes = rng.poisson(mu), rng.binomial(5, p)
    return {
        "Poisson": glm("y ~ .", poisson, d.assign(y=counts)),
        "binary": glm("y ~ .", binomial, d.assign(y=rng.binomial(1, p))),
        "binomial": glm("cbind(y, 5 - y) ~ .", binomial, d.assign(y=successes)),
        "negative binomial": glm_nb("y ~ .", d.assign(y=rng.poisson(mu * overdispersed))),
        "normal": lm("y ~ .", d.assign(y=rng.normal(d.x0))),
        "Gamma": glm("y ~ .", rglm.Gamma("log"), d.assign(y=mu * overdispersed)),
        "false: overdispersed": glm("y ~ .", poisson, d.assign(y=rng.poisson(mu * overdispersed))),
        "false: 20% more zeros": glm("y ~ .", poisson, d.assign(y=counts * (rng.random(rows) > 0.2))),
        "false: skewed errors": lm("y ~ .", d.assign(y=d.x0 + overdispersed)),
    }


def p_values(fit, rng: np.random.Generator) -> dict[str, float]:
    simulated = rglm.simulateResiduals(fit, seed=rng)
    found = {test.__name__: test(simulated).p_value for test in TESTS}
    return found | ({"dispersiontest": rglm.dispersiontest(fit).p_value} if fit.family.family == "poisson" else {})


if __name__ == "__main__":
    warnings.simplefilter("ignore", rglm.RglmWarning)
    rng, samples = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 400
    for rows, width in ((200, 2), (1000, 100)):
        found = [
            {"model": name, **p_values(fit, rng)}
            for _ in range(samples)
            for name, fit in fits(rng, rows, width).items()
        ]
        table = pd.DataFrame(found).set_index("model")
        rejected = (table <= 0.05).where(table.notna()).astype(float).groupby("model", sort=False).mean()
        print(f"\n{rows} rows, {width} predictors\n{rejected.round(3).to_string()}")
