"""Time and peak memory, in Python and in R."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

HAS_R = shutil.which("Rscript") is not None


def best_time(run, budget: float = 3.0) -> float:
    """The best of at least three runs, or of as many as fit in the budget. Very slow work runs once."""
    times = []
    while not times or (sum(times) < budget and len(times) < 500) or (len(times) < 3 and times[0] < 10):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def busy_time(run, budget: float) -> float:
    """The best run within the budget, by the lesser of its clock and CPU times, which suits a shared machine."""

    def clocks():
        return time.perf_counter(), time.process_time() + os.times().children_user + os.times().children_system

    times = []
    while sum(times) < budget or (len(times) == 1 and times[0] < 1):  # the first run may load a module
        before = clocks()
        run()
        times.append(min(now - then for now, then in zip(clocks(), before, strict=True)))
    return min(times)


def afresh(fit):
    """A fit remembers some results, so each run gets one that has worked out nothing yet."""
    own = fit._model
    return type(fit)(type(own)(own.observations, own.family, own.solution, own.fitter, own.options, **own.known))


def kilobytes(field: str) -> int:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def added_memory(run):
    """The result, and the peak resident megabytes that the run added. The peak is known only on Linux."""
    if not Path("/proc/self/clear_refs").exists():
        return run(), float("nan")
    getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)  # freed memory would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    before, result = kilobytes("VmRSS"), run()
    return result, (kilobytes("VmHWM") - before) / 1000


_IN_R = """
best_time <- function(code, budget = 3) {
  code <- substitute(code); times <- c()
  while (!length(times) || (sum(times) < budget && length(times) < 500) || (length(times) < 3 && times[1] < 10)) {
    start <- Sys.time(); eval.parent(code); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
}
busy_time <- function(code, budget, limit) {  # 0 if it fails, and then whether the limit stopped it
  code <- substitute(code); times <- c(); cpu <- function() sum(proc.time()[-3])  # which counts whole milliseconds
  job <- parallel::mcparallel(silent = TRUE, {  # packages catch the error of setTimeLimit
    while (sum(times) < budget || (length(times) == 1 && times[1] < limit / 4)) {
      before <- cpu(); start <- Sys.time(); eval(code, globalenv())
      times <- c(times, min(as.numeric(Sys.time() - start, units = "secs"), cpu() - before + 0.001))
    }
    min(times)
  })
  found <- parallel::mccollect(job, wait = FALSE, timeout = limit)
  if (is.null(found)) { tools::pskill(job$pid, tools::SIGKILL); parallel::mccollect(job); return(c(limit, 1)) }
  c(if (is.numeric(found[[1]])) found[[1]] else 0, 0)
}
as_json <- function(x) cat("[", paste(sprintf("%.17g", x), collapse = ","), "]\\n")
"""


def in_r(frame: pd.DataFrame, code: str) -> list[list[float]]:
    """Run code with the frame as `d`, and return what it passed to `as_json`."""
    with tempfile.TemporaryDirectory() as folder:
        columns = []
        for name, column in frame.items():
            is_number = column.dtype.kind in "if"
            values = column if is_number else column.astype("category").cat.codes
            values.to_numpy(float).tofile(Path(folder, name))
            read = f'readBin("{name}", "double", {len(frame)})'
            kind = "factor" if isinstance(column.dtype, pd.CategoricalDtype) else "identity"
            columns.append(f"{name} = " + (read if is_number else f'{kind}(sprintf("level%04d", {read}))'))
        Path(folder, "run.R").write_text(f"{_IN_R}\nd <- data.frame({', '.join(columns)})\n{code}")
        output = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("[ ")]
