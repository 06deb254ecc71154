"""Time absorbed effects, from the frame to the standard errors, and fixest on two threads if R has it.

python benchmarks/absorbed.py [--no-r] [workload ...]
"""

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rglm

IN_R = """a <- commandArgs(TRUE); d <- read.csv(a[1]); d$f <- factor(d$f); fixest::setFixest_nthreads(2)
run <- function() fixest::se(getExportedValue("fixest", a[2])(as.formula(a[3]), d, notes = FALSE,
                                                              vcov = if (a[4] == "iid") "iid" else as.formula(a[4])))
once <- function() { start <- Sys.time(); run(); as.numeric(Sys.time() - start, units = "secs") }
first <- once(); cat(min(first, if (first < 5) replicate(if (first < 0.2) 20 else 2, once())))"""


def with_response(groups: dict[str, np.ndarray], is_linear: bool, rng: np.random.Generator) -> tuple[pd.DataFrame, str]:
    n = len(groups["a"])
    x, level = 0.5 * rng.normal(size=(n, 1)) + rng.normal(size=(n, 4)), rng.integers(4, size=n)
    eta = x @ [0.3, -0.2, 0.1, 0.4] + 0.2 * level
    eta += sum(rng.normal(scale=0.6, size=codes.max() + 1)[codes] for codes in groups.values())
    frame = pd.DataFrame(x, columns=["x0", "x1", "x2", "x3"]).assign(f=pd.Categorical(level), **groups)
    frame["y"] = eta + rng.normal(size=n) if is_linear else rng.poisson(np.exp(eta))
    return frame, "y ~ x0 + x1 + x2 + x3 + f | " + " + ".join(groups)


def crossed(n: int, sizes: tuple[int, ...], is_linear: bool = False) -> tuple[pd.DataFrame, str]:
    rng = np.random.default_rng(0)
    groups = {name: (size * rng.random(n) ** 2).astype(int) for name, size in zip("ab", sizes, strict=False)}
    return with_response(groups, is_linear, rng)


def workers(count: int = 100_000, firms: int = 10_000, years: int = 5) -> tuple[pd.DataFrame, str]:
    """Each year one worker in ten moves, and only to a firm nearby."""
    rng = np.random.default_rng(0)
    moves = rng.integers(-10, 11, (count, years)) * (rng.random((count, years)) < 0.1)
    firm = (rng.integers(firms, size=(count, 1)) + moves.cumsum(axis=1)) % firms
    return with_response({"a": np.repeat(np.arange(count), years), "b": firm.ravel()}, True, rng)


def gravity(countries: int = 100, years: int = 20) -> tuple[pd.DataFrame, str]:
    """Flows span ten orders of magnitude, and the smaller two fifths are zero."""
    rng = np.random.default_rng(0)
    i, j, t = np.indices((countries, countries, years)).reshape(3, -1)
    size = rng.normal(scale=2, size=(countries, 1)) + rng.normal(scale=0.3, size=(countries, years))
    treaty = 1 * (t >= rng.integers(3 * years, size=(countries, countries))[i, j])
    eta = size[i, t] + size[j, t] + rng.normal(size=(countries, countries))[i, j] + 0.3 * treaty
    flow = np.exp(15 + eta + rng.normal(size=len(i)))
    frame = pd.DataFrame({"i": i, "j": j, "t": t, "f": treaty, "y": flow * (flow > np.quantile(flow, 0.4))})
    return frame[i != j], "y ~ f | i^t + j^t + i^j"


WORKLOADS = {
    "small_linear": ("feols", partial(crossed, 1_000, (50, 10), True), "~ a"),
    "small_poisson": ("fepois", partial(crossed, 1_000, (50, 10)), "~ a"),
    "poisson_tenth": ("fepois", partial(crossed, 100_000, (2_000, 50)), "iid"),
    "poisson": ("fepois", partial(crossed, 1_000_000, (20_000, 500)), "iid"),
    "linear": ("feols", partial(crossed, 1_000_000, (20_000, 500), True), "iid"),
    "linear_clustered": ("feols", partial(crossed, 1_000_000, (20_000, 500), True), "~ a"),
    "workers": ("feols", workers, "iid"),
    "gravity": ("fepois", gravity, "~ i^j"),
}


def in_r(frame: pd.DataFrame, *arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        frame.round(6).to_csv(path := Path(folder, "rows.csv"), index=False)
        done = subprocess.run(["Rscript", "-e", IN_R, path, *arguments], capture_output=True, text=True, check=False)
    return np.nan if done.returncode else float(done.stdout)


def main(arguments: list[str]) -> None:
    warnings.simplefilter("ignore", rglm.RglmWarning)
    print("| Workload | Rows | rglm, ms | Peak, MB | fixest, ms | Ratio |\n|---|---|---|---|---|---|")
    for name in [name for name in arguments if name != "--no-r"] or WORKLOADS:
        fitter, make, vcov = WORKLOADS[name]
        frame, formula = make()
        run, times = partial(getattr(rglm, fitter), formula, frame, vcov), []
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        for _ in range(20 if len(frame) < 10_000 else 3):
            start = time.perf_counter()
            run().vcov()
            times.append(1000 * (time.perf_counter() - start))
        has_r = shutil.which("Rscript") and "--no-r" not in arguments
        mine, theirs = min(times), 1000 * in_r(frame, fitter, formula, vcov) if has_r else np.nan
        print(
            f"| {name} | {len(frame):,} | {mine:,.1f} | {peak:,.0f} | {theirs:,.1f} | {theirs / mine:.1f} |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:])
