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
from rglm.cli.functions import FITTERS, parameters
from rglm.cli.options import PER_ROW, parse, reading_arguments
from rglm.cli.reports import report_text
from rglm.cli.values import family_of, value_of
from rglm.data.files.reading import read_file
from rglm.errors import ArgumentError, DataError, RglmError, RglmWarning, import_extra
from rglm.progress import progress

_REMEDIES = {
    "give predict new_levels='nan'": "add --new-levels nan",
    "with update(fit, data=...)": "from FORMULA and FILE",
    "method='firth'": "--method firth",
    "(formula, data)": "",
    "Fit it with ": "Fit it with --method ",
    "Fit it as a term of gam": "Fit it with --method gam",
    "use predictions(fit, newdata)": "use --print avg_predictions, or predictions(fit, newdata) in Python",
    "tidy(fit), coef(fit, s=...) or predict(fit, newdata, s=...)": "--tidy, --print coef or --predict",
    ", whose values roc and confusionMatrix take": ", the last two --with s=PENALTY",
    "give re_form='~0'": "add --with re_form=~0",
    "Give parametric=True": "Add --with parametric=TRUE",
    "confint_default, or tidy with conf_method='wald'": "--tidy --conf-method wald",
    "data=, as a frame in memory. Of a Dask frame, call compute() first": "one file, and not a folder",
    " For others, give weights=.": "",
    " One of your own must be in env=, or for scikit-learn in names=.": "",
}


def program() -> int:
    gc.freeze()  # searching the imported modules for garbage takes longer than a small fit
    return main()


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments, rglm.__version__)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # another would rewrite names and cells
    with warnings.catch_warnings():
        warnings.simplefilter("default", RglmWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"rglm: warning: {_in_shell(str(message))}", file=sys.stderr
        )
        try:
            if options.save:
                _check_replaceable(Path(options.save).expanduser())
            with progress("rglm"), redirect_stdout(sys.stderr):  # a fit's trace is no part of the result
                fit = rglm.load_model(options.model) if options.model else _fit(options)
                text = report_text(fit, options)
                if options.plot:
                    _save_plot(fit, options)
                if options.save:
                    rglm.save_model(fit, options.save)
            if text:
                print(text.rstrip("\n"), flush=True)
        except BrokenPipeError:  # the reader, such as head, has all it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (RglmError, OSError, MemoryError) as error:
            print(f"rglm: error: {_in_shell(str(error)) or 'there is not enough memory.'}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("rglm: interrupted", file=sys.stderr)
            return 130
    return 0


def _in_shell(message: str) -> str:
    for in_python, option in _REMEDIES.items():
        message = message.replace(in_python, option)
    return message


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
    arguments = {name: text if name in PER_ROW else value_of(text) for name, text in texts.items()}
    if "family" in parameters(fitter):
        arguments["family"] = family_of(family, arguments.pop("link", None))
    # With an empty env, the formula reaches only the file's columns and the language's functions.
    return fitter(options.formula, data=_data(options), env={}, **arguments)


def _data(options: Namespace) -> Any:
    layout = reading_arguments(options)
    if not Path(options.file).is_dir():
        return read_file(Path(options.file), layout, {})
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
    if options.effect:
        drawn = fit.plot_effect(options.effect, options.by, level=options.level)
    elif options.plot_kind == "coefficients":
        drawn = fit.plot_coefficients(level=options.level)
    else:
        drawn = getattr(fit, {"roc": "plot_roc", "calibration": "plot_calibration"}.get(options.plot_kind, "plot"))()
    drawn.figure.savefig(options.plot, dpi=150)
