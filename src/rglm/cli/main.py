"""Running the command."""

from __future__ import annotations

import gc
import io
import os
import sys
import warnings
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import rglm
from rglm.cli.files import naming_sheets, read_numbered
from rglm.cli.functions import FITTERS, parameters
from rglm.cli.options import PER_ROW, parse, reading_arguments
from rglm.cli.reports import report_text
from rglm.cli.values import family_of, values_for
from rglm.cli.wording import Wording
from rglm.errors import ArgumentError, DataError, RglmError, RglmWarning, import_extra
from rglm.progress import progress


def program() -> int:
    gc.freeze()  # searching the imported modules for garbage takes longer than a small fit
    return main()


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments, rglm.__version__)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # another would rewrite names and cells
    wording = Wording(options)
    with warnings.catch_warnings():
        warnings.simplefilter("default", RglmWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"rglm: warning: {wording.of(message)}", file=sys.stderr)
        try:
            if options.save:
                _check_replaceable(Path(options.save).expanduser())
            with progress("rglm"), redirect_stdout(sys.stderr):  # a fit's trace is no part of the result
                fit = rglm.load_model(options.model) if options.model else _fit(options)
                wording.stage = "report"
                text = report_text(fit, options)
                wording.stage = "files"
                if options.plot:
                    _save_plot(fit, options)
                if options.save:
                    rglm.save_model(fit, options.save)
            if text:
                print(text.rstrip("\n"), flush=True)
        except BrokenPipeError:  # the reader, such as head, has all it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (RglmError, OSError, MemoryError) as error:
            print(f"rglm: error: {wording.of(error) or 'there is not enough memory.'}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("rglm: interrupted", file=sys.stderr)
            return 130
    return 0


def _check_replaceable(path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        try:
            rglm.load_model(path)
        except RglmError:
            raise ArgumentError(
                f"--save would overwrite '{path}', which is not a saved model. Choose another name, such as fit.rglm."
            ) from None


def _fit(options: Namespace) -> Any:
    fitter, texts = FITTERS[options.method], dict(options.fit_arguments)
    family = texts.pop("family", "gaussian")
    arguments = {name: texts.pop(name) for name in PER_ROW if name in texts}
    arguments |= values_for(rglm.svydesign if options.method == "svyglm" else fitter, texts)
    if "family" in parameters(fitter):
        arguments["family"] = family_of(family, arguments.pop("link", None))
    # With an empty env, the formula reaches only the file's columns and the language's functions.
    with naming_sheets(options.file, options.name, "--name"):
        return fitter(options.formula, data=_data(options), env={}, **arguments)


def _data(options: Namespace) -> Any:
    layout = reading_arguments(options) | {"text": options.text}
    if not Path(options.file).is_dir():
        return read_numbered(Path(options.file), layout, {})
    if unused := [name for name, value in layout.items() if value is not None]:
        raise ArgumentError(f"--{unused[0]} does not apply to a folder of Parquet files. Leave it out.")
    dataframe = import_extra("dask.dataframe", "dask")
    try:
        return dataframe.read_parquet(options.file)
    except (ValueError, OSError) as error:
        reason = str(error).rpartition("Original Message: ")[2].partition("\n")[0]  # without Dask's own preamble
        raise DataError(f"Cannot read '{options.file}' as a folder of Parquet files: {reason}") from error


def _save_plot(fit: Any, options: Namespace) -> None:
    if Path(options.plot).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ArgumentError(f"Cannot save a plot as '{options.plot}'. End the name in .png, .svg or .pdf.")
    import_extra("matplotlib", "plot").use("agg")
    given = {name: text for name, text in options.report_arguments.items() if name in ("vcov", "cluster")}
    errors = values_for(rglm.summary, given)  # so that the plot's intervals are those of the table
    intervals: dict[str, Any] = {"level": options.level}
    if errors:
        clusters = errors.get("cluster") and "~" + given["cluster"].removeprefix("~")
        intervals["vcov"] = clusters or errors.get("vcov")
    if options.effect:
        effect, by = (name and name.strip("`") for name in (options.effect, options.by))
        drawn = fit.plot_effect(effect, by, **intervals)
    elif options.plot_kind == "coefficients":
        drawn = fit.plot_coefficients(**intervals)
    else:
        drawn = getattr(fit, {"roc": "plot_roc", "calibration": "plot_calibration"}.get(options.plot_kind, "plot"))()
    drawn.figure.savefig(options.plot, dpi=150)
