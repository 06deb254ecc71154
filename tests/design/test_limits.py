"""Input past a limit is refused before it can use up memory or time."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rglm

UNDER_CAPS = """
import resource
import numpy as np, pandas as pd, rglm
data = pd.DataFrame(np.random.default_rng(0).random((50, 41))).add_prefix("x").rename(columns={"x0": "y"})
many = pd.DataFrame({"id": np.arange(300_000)}).assign(y=1.0, a=lambda d: d.id % 3000, b=lambda d: d.id % 2999)
rglm.glm("y ~ x1", data=data)
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
crossed = "*".join(data.columns[1:])
for terms, frame in [
    ("x1" + " + x1" * 10**6, data), ("(" * 10**4 + "x1" + ")" * 10**4, data), ("-" * 10**4 + "x1", data),
    ("I(" + "x1^" * 10**4 + "2)", data), (".^40", data), (crossed, data), (crossed.replace("*", ":"), data),
    (" + ".join([".^2"] * 5000), data), ("I(x1 %in% 1:1e12)", data), ("cut(x1, seq(0, 1, 1e-12))", data),
    ("cut(x1, 1e9)", data), ("poly(x1, 1e9)", data), ("poly(x1, x2, x3, x4, degree = 90)", data), ("ns(x1, 1e9)", data),
    ("factor(id)", many), ("factor(id %/% 10)", many), ("factor(a):factor(b)", many), ("interaction(a, b, a)", many),
    ("paste(id)", many), ("cbind(" + "id, " * 20000 + "id)", many),
]:
    try:
        rglm.glm("y ~ " + terms, data=frame)
    except rglm.LimitError as error:
        assert "limit" in str(error)
    else:
        raise SystemExit("not refused: " + terms[:40])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_fit_under_caps():
    run = subprocess.run([sys.executable, "-c", UNDER_CAPS], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-1000:]


@pytest.mark.parametrize("kind", [float, bool])
def test_thousands_of_terms_are_within_the_limits(kind):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (5, 2001))).add_prefix("x").astype(kind)
    matrix = rglm.model_matrix("x0 ~ " + " + ".join(data.columns[1:]), data)
    assert np.array_equal(matrix.iloc[:, 1:], data.iloc[:, 1:])
