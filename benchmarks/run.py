"""From a data frame to standard errors: rglm beside whichever peers are installed.

usage: python benchmarks/run.py [WORKLOAD ...]    (the default is the main eight; `other` is the rest)
"""

import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from measure import HAS_R, added_memory, best_time, in_r
from peers import PEERS, Unsupported
from tabulate import tabulate
from workloads import MAIN, OTHER, WORKLOADS, Workload


def measure(peer: str, work: Workload):
    """Seconds, megabytes, slopes and errors, or None if the peer is absent or cannot do this."""
    warnings.simplefilter("ignore")
    try:
        small = work._replace(rows=min(work.rows, 10_000), factors=tuple(min(levels, 5) for levels in work.factors))
        PEERS[peer](small, small.frame())[0]()  # loads the library's code, which is not the fit's memory
        run, read = PEERS[peer](work, work.frame())
    except (ImportError, Unsupported):
        return None
    result, megabytes = added_memory(run)
    answers, result = read(*result), None
    return best_time(run), megabytes, *answers


def measure_r(work: Workload):
    if not HAS_R or work.rows * work.width > 6e7:
        return None
    fitting = f"vcov(fit <- glm({work.formula}, {work.family}('{work.link}'), d{', weights = w' * work.weighted}))"
    chosen = f"2:{work.numbers + 1}" if work.numbers else "1"
    code = f"""library(splines); before <- sum(gc(reset = TRUE)[, 2]); v <- {fitting}; used <- gc()
    as_json(c(best_time({fitting}), sum(used[, ncol(used)]) - before))
    as_json(coef(fit)[{chosen}]); as_json(sqrt(diag(v))[{chosen}])"""
    (seconds, megabytes), slopes, errors = in_r(work.frame(), code)
    return seconds, megabytes, np.array(slopes), np.array(errors)


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def agrees(ours, theirs) -> bool:
    """Slopes within 1% of a standard error, and errors within 2%, since peers differ on the information used."""
    (slopes, errors), (their_slopes, their_errors) = ours[2:], theirs[2:]
    same_errors = their_errors is None or np.allclose(errors, their_errors, rtol=0.02)
    return bool(same_errors and (np.abs(slopes - their_slopes) < 0.01 * errors).all())


def main(names: list[str]) -> None:
    names = list(OTHER) if names == ["other"] else names or list(MAIN)
    times, memory, ratios = [], [], {}
    for name in names:
        work = WORKLOADS[name]
        results = {peer: in_own_process(measure, peer, work) for peer in PEERS} | {"R": measure_r(work)}
        ours = results["rglm"]
        others = [result[0] for peer, result in results.items() if result and peer != "rglm"]
        ratios[name] = min(others, default=np.nan) / ours[0]
        cells = [
            f"{1e3 * r[0]:,.{2 * (r[0] < 0.02)}f}{'' if agrees(ours, r) else ' (differs)'}" if r else ""
            for r in results.values()
        ]
        times.append([name, f"{work.rows:,}", *cells, f"{ratios[name]:.1f}"])
        frame_size = 8e-6 * work.rows * (len(work.columns) + 1 + work.weighted)
        memory.append([name, f"{frame_size:,.0f}", *(f"{r[1]:,.0f}" if r else "" for r in results.values())])
        print(f"{name} done", file=sys.stderr)
    for title, rows, headings in (
        ("Milliseconds", times, ["Workload", "Rows", *results, "Fastest peer / rglm"]),
        ("Peak megabytes added", memory, ["Workload", "Model frame", *results]),
    ):
        alignment = ["left"] + ["right"] * (len(headings) - 1)
        print(f"\n{title}\n\n{tabulate(rows, headings, 'pipe', disable_numparse=True, colalign=alignment)}")
    large = [ratio for name, ratio in ratios.items() if WORKLOADS[name].rows > 10_000]
    if large:
        print(f"\nGeometric mean of the ratios above 10,000 rows: {np.exp(np.log(large).mean()):.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
