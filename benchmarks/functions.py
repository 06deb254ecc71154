"""Every public function on a small and a large input, beside R where R and the package are installed.

usage: python benchmarks/functions.py [ROWS ...] [--only PATTERN]    (the default is 500 and 50000)

The pattern is sought in lines such as `lmer: confint(fit)`. The calls are in calls.py, and
checks.py and refits.py time the few other functions.
"""

import argparse
import contextlib
import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from calls import MODELS, OTHERS, OWN, VERBS
from checks import PUBLIC, drawn
from measure import HAS_R, afresh, best_time, busy_time, in_r
from workloads import Workload

import rglm

BUDGET = 0.1  # the seconds for which a call is repeated
PATIENCE = 3  # R is stopped once it has taken this many times as long as rglm, and 1.5 s more
IN_R = """
X <- as.matrix(d[paste0("x", 0:3)]); one <- d[1, ]; write.csv(d, "d.csv", row.names = FALSE)
delayedAssign("design", survey::svydesign(~id, weights = ~w, data = d))
drawn <- function(code) { png("plot.png"); on.exit(dev.off()); code }
command <- function(code) system2("Rscript", c("-e", shQuote(code)), stdout = FALSE)
"""


class Normal(rglm.VectorFamily):
    parts = ("mean", "log_sd")

    def mean(self, eta):
        return eta[0]

    def derivatives(self, y, eta):
        z = (y - eta[0]) * (unit := np.exp(-eta[1]))
        return -(z**2) / 2 - eta[1], [z * unit, z**2 - 1], {(0, 0): unit**2, (0, 1): 2 * z * unit, (1, 1): 2 * z**2}


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "rglm", *arguments], check=True, capture_output=True)


def pairs_in(lines: str) -> Iterator[tuple[str, str]]:
    for call, mark, in_r_code in (line.partition("  #") for line in lines.splitlines() if line):
        yield call, in_r_code.strip() or (call if mark else "")


def frame(rows: int) -> pd.DataFrame:
    d, rng = Workload(rows, 4, (4, 7)).frame(), np.random.default_rng(2)
    numbers, group = ["x0", "x1", "x2", "x3"], rng.integers(0, rows // 20, rows)
    d[numbers] = (d[numbers] - d[numbers].mean()) / d[numbers].std()  # or lme4 and nnet struggle
    effect = rng.normal(0, 0.5, rows // 20)[group]
    signal = d.x0 / 2 - d.x1 / 4 + d.f0.cat.codes / 8 + effect
    return d.assign(
        id=pd.Categorical(group),
        y=rng.binomial(1, rglm.plogis(signal + np.sin(2 * d.x2))),
        z=rng.normal(signal),
        w=rng.gamma(8, np.exp(signal / 2) / 8),
        k=rng.negative_binomial(2, 2 / (2 + np.exp(signal + 1))) * rng.binomial(1, 0.8, rows),
        grade=pd.cut(rng.logistic(signal), [-np.inf, -1, 0, 1, np.inf], labels=list("abcd")),
    )


def time_here(call: str, names: dict) -> float | None:
    code, fit = compile(call, call, "eval"), names.get("fit")
    try:
        return busy_time(lambda: eval(code, names | {"fit": fit and afresh(fit)}), BUDGET)
    except rglm.RglmError:
        return None


def time_in_r(d: pd.DataFrame, fitting: str, timed: list[tuple[str, str, float]]) -> list[list[float]]:
    """For each call its time, which is 0 if R cannot make it, and whether it was stopped."""
    if not HAS_R:
        return [[0, False]] * len(timed)
    script = [IN_R, f"try(fit <- {fitting or 'NULL'})"]
    for _, code, ours in timed:
        packages = ", ".join(map(json.dumps, re.findall(r"(\w+)(?:::|(?<=mgcv|lme4)\);)", code)))
        script.append(f"for (package in c({packages})) requireNamespace(package, quietly = TRUE)")
        script.append(f"as_json(busy_time({code or 'stop()'}, {BUDGET}, {PATIENCE * ours + 1.5}))")
    return in_r(d, "\n".join(script))


def compare(rows: int, only: str) -> Iterator[tuple[str, float, float, bool]]:
    d = frame(rows)
    d.assign(id="level" + d.id.astype(str)).to_csv("d.csv", index=False)
    names = PUBLIC | {"d": d, "one": d.head(1), "X": d.filter(like="x"), "drawn": drawn, "command": command}
    names |= {"design": rglm.svydesign("~id", weights="~w", data=d), "Normal": Normal}
    for fitting, fitting_in_r in [*pairs_in(MODELS), ("", "")]:
        model = fitting.partition("(")[0] or "other"
        calls = [(fitting, fitting_in_r), *pairs_in(VERBS + OWN.get(model, ""))] if fitting else pairs_in(OTHERS)
        if calls := [(call, code) for call, code in calls if re.search(only, f"{model}: {call}")]:
            names["fit"] = eval(fitting or "None", names)
            timed = [(call, code, ours) for call, code in calls if (ours := time_here(call, names))]
            for (call, _, ours), (theirs, stopped) in zip(timed, time_in_r(d, fitting_in_r, timed), strict=True):
                yield f"{model}: {call}", ours, theirs, bool(stopped)


def start_up() -> None:
    birthwt = str(Path(__file__).parents[1] / "data" / "birthwt.csv")
    commands = {
        "import pandas, formulaic": ["-c", "import pandas, formulaic"],
        "import rglm": ["-c", "import rglm"],
        "the command": ["-m", "rglm", "low ~ lwt + factor(race)", birthwt, "--family", "binomial"],
    }
    times = dict.fromkeys(commands, np.inf)
    for _ in range(5):
        for name, command in commands.items():
            seconds = best_time(
                lambda c=command: subprocess.run([sys.executable, *c], check=True, capture_output=True), 0
            )
            times[name] = min(times[name], seconds)
    for name, seconds in times.items():
        print(f"{name:26}{1e3 * seconds:6.0f} ms{seconds / times['import pandas, formulaic']:6.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", type=int, default=[500, 50_000])
    parser.add_argument("--only", default="", metavar="PATTERN")
    given = parser.parse_args()
    plt.switch_backend("agg")
    warnings.simplefilter("ignore", rglm.RglmWarning)
    print(f"{'Rows':>9}{'rglm, ms':>11}{'R, ms':>11}{'R / rglm':>10}  Call")
    for size in given.rows:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            for label, ours, theirs, stopped in compare(size, given.only):
                over = ">" * stopped
                beside = f"{f'{over}{1e3 * theirs:.2f}':>11}{f'{over}{theirs / ours:.2f}':>10}" if theirs else ""
                print(f"{size:9}{1e3 * ours:11.2f}{beside:21}  {label}", flush=True)
    if not given.only:
        start_up()
