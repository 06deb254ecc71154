"""A fit to more rows than fit in memory, and one that loses a worker on the way.

usage: python benchmarks/scale_out.py [MILLIONS_OF_ROWS]    (the default is 100, which needs 4 GB of disk)
"""

import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from measure import kilobytes
from run import in_own_process
from workloads import Workload

import rglm

WORK = Workload(1_000_000, 4, (10, 50))


def write_parts(folder: str, count: int) -> None:
    """Each file has the same predictors in another order, with the response drawn again."""
    frame = WORK.frame()
    probability = rglm.glm(WORK.formula, rglm.binomial, frame).fitted()
    for number in range(count):
        rng = np.random.default_rng(number)
        part = frame.assign(y=rng.binomial(1, probability)).sample(frac=1, random_state=rng)
        part.to_parquet(Path(folder, f"part{number:04}.parquet"), index=False)


def fit_folder(folder: str) -> str:
    start = time.perf_counter()
    fit = rglm.glm(WORK.formula, rglm.binomial, dd.read_parquet(folder))
    fit.vcov()
    seconds, peak = time.perf_counter() - start, kilobytes("VmHWM") / 1e6
    return f"{fit.nobs():,} rows, {fit.rank} columns: {seconds:.0f} s, and {peak:.2f} GB at the whole process's peak"


def lose_a_worker(folder: str) -> str:
    from distributed import Client, LocalCluster

    frame = dd.read_parquet(sorted(map(str, Path(folder).iterdir()))[:8])
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        start = time.perf_counter()
        whole = rglm.glm(WORK.formula, rglm.binomial, frame)
        victim = next(iter(client.run(os.getpid).values()))
        threading.Timer((time.perf_counter() - start) / 2, os.kill, (victim, signal.SIGKILL)).start()
        wounded = rglm.glm(WORK.formula, rglm.binomial, frame)
        assert victim not in client.run(os.getpid).values(), "the fit ended before the worker did"
    is_same = whole.coefficients.equals(wounded.coefficients) and whole.vcov().equals(wounded.vcov())
    return f"With a worker killed in mid-fit, the answer is {'identical' if is_same else 'DIFFERENT'}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_parts(scratch, int(sys.argv[1]) if sys.argv[1:] else 100)
        print(in_own_process(fit_folder, scratch))
        print(lose_a_worker(scratch))
