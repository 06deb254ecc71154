import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rglm

os.environ["MPLBACKEND"] = "agg"
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def births():
    return pd.read_csv(ROOT / "data" / "birthwt.csv")


@pytest.fixture
def quine():
    return pd.read_csv(ROOT / "data" / "quine.csv")


@pytest.fixture
def logit(births):
    return rglm.glm("low ~ lwt + factor(race) + smoke", rglm.binomial, births)


@pytest.fixture
def make_frame():
    def make(rows=120, seed=0):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"x": rng.uniform(1, 9, rows), "z": rng.normal(size=rows), "k": rng.integers(1, 4, rows)})
        frame["g"] = rng.choice(["a", "B", "c"], rows)
        frame["f"] = pd.Categorical(rng.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"])
        frame["b"] = rng.random(rows) < 0.5
        frame["y"] = rng.binomial(1, rglm.plogis(0.3 * frame.x - 1.5 + 0.5 * (frame.g == "B")))
        frame["count"] = rng.poisson(np.exp(0.5 + 0.15 * frame.x + 0.3 * frame.b))
        frame["size"] = rng.gamma(8, np.exp(0.1 * frame.x) / 8)
        return frame

    return make


@pytest.fixture
def frame(make_frame):
    return make_frame()
