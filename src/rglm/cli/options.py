"""The command's arguments."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NoReturn

from rglm.cli.functions import FITTERS, REPORTS, SUPPLIED, parameters
from rglm.cli.values import python_name
from rglm.errors import suggestion
from rglm.report.tables.table import FILE_ENDINGS

_EXAMPLES = """examples:
  rglm "low ~ lwt + factor(race)" data/birthwt.csv --family binomial
  rglm "low ~ lwt + smoke" data/birthwt.csv --family binomial --tidy markdown --exponentiate
  rglm "low ~ lwt + smoke" data/birthwt.csv --family binomial --predict mothers.csv --type response
  rglm "bwt ~ lwt + smoke" data/birthwt.csv --method lm --save weight.rglm
  rglm --model weight.rglm --predict mothers.csv --interval prediction
  rglm "incidents ~ type" data/ships.csv --family poisson --offset "log(service)" --subset "service > 0" --anova
  rglm "Reaction ~ Days + (Days | Subject)" data/sleepstudy.csv --method lmer --set REML=FALSE
  rglm "Days ~ Eth + Age | Sex" data/quine.csv --method zeroinfl --set dist=negbin --print avg_slopes
  rglm "Days ~ Eth + Age" data/quine.csv --family "tweedie(1.5, 0)" --print emmeans --with specs=Age type=response
  rglm "low ~ lwt + smoke" data/birthwt.csv --family binomial --print tbl_regression --output table.docx
"""
PER_ROW = ("weights", "offset", "subset")
MODEL = ("family", "link", "maxit", *PER_ROW)  # the fitters' arguments that have options of their own
OWN_REPORTS = ("tidy", "predict", "anova", "confint", "interpret")  # likewise, of the functions that print
_FORMATS = ("text", "csv", "json", "markdown", "html", "latex")
_OF_PRINTED_TABLES = {"fmt", "stars", "title", "notes", "caption", "estimate_fun", "pvalue_fun"}
_PAIRS: dict[str, Any] = {"metavar": "NAME=VALUE", "nargs": "+", "action": "extend"}
READING: dict[str, dict[str, Any]] = {
    "sep": {"metavar": "MARK", "help": 'the separator, with " " for spaces'},
    "decimal": {"metavar": "MARK", "choices": [".", ","], "help": "the decimal mark, . or ,"},
    "skip": {"metavar": "N", "type": int, "help": "the number of lines above the header"},
    "encoding": {"metavar": "NAME", "help": "such as cp1252 (default UTF-8)"},
    "name": {"metavar": "NAME", "help": "a workbook's sheet, an .RData file's data frame, or a zip archive's file"},
}


class _Once(argparse.Action):
    """argparse would keep the last of two values, and an empty one would read as if the option were absent."""

    def __call__(self, command: Any, options: Any, value: Any, spelt: str | None = None) -> None:
        if spelt and getattr(options, self.dest) is not None:
            command.error(f"{spelt} is given twice" + ". Join the conditions with &" * (self.dest == "subset"))
        if value == "":
            command.error(f"{spelt or self.metavar} is empty. Give it a value" + ", or leave it out" * bool(spelt))
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"rglm: error: {message}\n")


def parser(version: str) -> argparse.ArgumentParser:
    command = _Parser(
        "rglm",
        usage="rglm FORMULA FILE [options]\n       rglm --model FILE [options]",
        description="Fit a regression model and print R's summary of it.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.register("action", None, _Once)
    command.add_argument("formula", nargs="?", metavar="FORMULA", help='an R formula, in quotes: "y ~ x + factor(g)"')
    command.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="text, Parquet, Feather, Excel, R, Stata, SPSS, SAS or zip; or a folder of Parquet files, through Dask",
    )
    command.add_argument("--version", action="version", version=f"rglm {version}")

    model = command.add_argument_group("model").add_argument
    model("--method", metavar="FITTER", help=f"{', '.join(FITTERS)} (default glm)")
    model("--set", **_PAIRS, help="the fitter's other arguments, such as dist=negbin, REML=FALSE or cluster=state")
    model(
        "--family",
        help="gaussian (default), binomial, poisson, Gamma, inverse_gaussian, quasibinomial, quasipoisson, "
        'negative_binomial, which estimates theta, or a call such as "tweedie(1.5, 0)"',
    )
    model("--link", help="logit, probit, cloglog, cauchit, log, identity, inverse, sqrt or 1/mu^2")
    model("--weights", metavar="EXPR", help="a column, or an R expression")
    model("--offset", metavar="EXPR", help='such as "log(exposure)"')
    model("--subset", metavar="EXPR", help='such as "age > 18"')
    model("--maxit", type=int, metavar="N", help="the most iterations (default 100)")

    saved = command.add_argument_group("saved models").add_argument
    saved("--save", metavar="FILE", help="also save the model, without its rows")
    saved("--model", metavar="FILE", help="use a saved model, in place of FORMULA and FILE")

    outputs = command.add_argument_group("what to print in place of the summary")
    output, only = outputs.add_argument, outputs.add_mutually_exclusive_group().add_argument
    only("--tidy", nargs="?", const=True, choices=["csv", "json", "markdown"], help="the coefficients, with intervals")
    only("--predict", metavar="FILE", help="that file's rows as CSV, with their predictions")
    only("--anova", nargs="?", const=True, metavar="TEST", help="the analysis of deviance (Chisq, F, Rao or Cp)")
    only("--confint", action="store_true", help="profile-likelihood intervals")
    only("--interpret", action="store_true", help="a sentence for each coefficient")
    only("--print", metavar="FUNCTION", help=", ".join(REPORTS))
    output("--with", **_PAIRS, help="other arguments for what is printed, such as specs=race or s=lambda.min")
    output("--output", metavar="FORMAT", help=f"{', '.join(_FORMATS)}, or for a paper's table a file such as t.docx")
    output("--all", action="store_true", help="the whole summary, even with over 500 coefficients")
    output("--exponentiate", action="store_true", help="odds or rate ratios, for --tidy, --confint and tables")
    output("--conf-method", choices=["wald", "profile"], help="the intervals of --tidy (default wald)")
    output("--level", type=float, help="the coverage of intervals (default 0.95)")
    output("--type", help="what --predict gives: link, response, class, probs and so on (default as in R)")
    output("--se-fit", action="store_true", help="add standard errors and limits to --predict")
    output("--interval", choices=["confidence", "prediction"], help="the same, with limits for a mean or a new row")
    output("--new-levels", choices=["error", "nan"], help="for a level that the fit never saw (default error)")

    picture = command.add_argument_group("pictures").add_argument
    picture("--plot", metavar="FILE", help="also save a plot, as .png, .svg or .pdf")
    picture("--plot-kind", choices=["diagnostics", "coefficients", "roc", "calibration"], help="default diagnostics")
    picture("--effect", metavar="COLUMN", help="plot the fitted mean against this column")
    picture("--by", metavar="COLUMN", help="with a curve for each level of this one")

    reading = command.add_argument_group("reading FILE, if its layout is ambiguous").add_argument
    reading_new = command.add_argument_group("reading the file of --predict").add_argument
    for name, settings in READING.items():
        reading(f"--{name}", **settings)
        reading_new(f"--predict-{name}", **settings).help = f"as --{name}"
    reading("--text", metavar="COLUMN", action="append", help="keep this column's codes as text. It may be repeated")
    return command


def reading_arguments(options: argparse.Namespace, prefix: str = "") -> dict[str, Any]:
    return {name: getattr(options, prefix + name) for name in READING}


# An option that would do nothing by itself is a mistake, and is not passed over.
_NEEDS = {
    "exponentiate": ("tidy", "confint", "print"),
    "output": ("print", "tidy", "confint", "anova", "interpret"),
    "conf_method": ("tidy",),
    "type": ("predict",),
    "se_fit": ("predict",),
    "interval": ("predict",),
    "new_levels": ("predict",),
    "plot_kind": ("plot",),
    "effect": ("plot",),
    "by": ("effect",),
    **{f"predict_{name}": ("predict",) for name in READING},
}
OWN_OPTIONS = {name: name for name in ("exponentiate", "conf_method", "type", "new_levels", "level")}
OWN_OPTIONS["conf_level"] = "level"


def parse(arguments: list[str] | None, version: str) -> argparse.Namespace:
    command = parser(version)
    options = command.parse_args(arguments)
    _check_source(command, options)
    if not options.model:
        _choose_fitter(command, options)
    _choose_report(command, options)
    for option, needed in _NEEDS.items():
        if getattr(options, option) is not command.get_default(option) and not any(
            getattr(options, other) for other in needed
        ):
            command.error(f"--{option.replace('_', '-')} goes with {' or '.join('--' + other for other in needed)}")
    if options.effect and options.plot_kind:
        command.error("--effect and --plot-kind each choose the plot, so give only one")
    intervals = (options.tidy, options.confint, options.interpret, options.se_fit, options.interval, options.effect)
    prints_intervals = options.print and parameters(REPORTS[options.print]).keys() & {"level", "conf_level"}
    if options.level is None:
        options.level = 0.95
    elif not (any(intervals) or prints_intervals or options.plot_kind == "coefficients"):
        command.error("--level goes with --tidy, --confint, --interpret, --se-fit, or another result with intervals")
    return options


def _check_source(command: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """The model is either fitted or loaded, and what is saved must not land on what is read."""

    def refuse(names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(options, name) is not None:
                command.error(f"{name.upper() if name in ('formula', 'file') else '--' + name} {reason}")

    if options.model:
        fitting = ("formula", "file", "method", "set", *MODEL, *READING, "text")
        refuse(fitting, "is for fitting, and --model is fitted already. New rows go in --predict, with its own options")
    elif options.file is None:
        for greedy in ("set", "with", "anova"):
            if getattr(options, greedy) not in (None, True):
                command.error(f"give FORMULA and FILE before --{greedy}, which takes the words after it as its own")
        command.error("give FORMULA and FILE, or --model. rglm --help has examples")
    table = None if options.output in _FORMATS else options.output
    for option, written in (("save", options.save), ("output", table)):
        others = (options.file, options.predict, options.plot, *((options.model, options.save) * (option != "save")))
        if written and Path(written).resolve() in (Path(file).resolve() for file in others if file):
            command.error(f"--{option} would overwrite '{written}'. Choose another name")


def _choose_fitter(command: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Leaves the fitter's name in `method`, and the text of its arguments in `fit_arguments`."""
    own = {name: str(value) for name in MODEL if (value := getattr(options, name)) is not None}
    method, given = python_name(options.method or "glm"), _pairs(command, "set", options.set, own)
    if method not in FITTERS:
        command.error(f"unknown --method '{options.method}'. {suggestion(method, FITTERS)}")
    if method == "firth":
        given.setdefault("family", "binomial")  # it takes no other
    if python_name(given.get("family", "")) in ("negative_binomial", "nb", "nb()"):  # theta is to be estimated
        if f"{method}_nb" in FITTERS:
            method = f"{method}_nb"
            del given["family"]
        elif method == "gam":
            given["family"] = "nb"
    if {"control", "maxit"} <= given.keys():
        command.error("--maxit and --set control= both set the iterations, so give only one")
    known = parameters(FITTERS[method])
    if "family" in known:
        known["link"] = False
    _check_arguments(command, f"--method {method}", "set", given, known, own)
    options.method, options.fit_arguments = method, given


def _choose_report(command: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Leaves the function's name in `report`, and the text of its arguments in `report_arguments`."""
    given = options.report_arguments = _pairs(command, "with", getattr(options, "with"), {})
    for name, option in OWN_OPTIONS.items():
        if name in given and getattr(options, option):
            command.error(f"--with {name}= and --{option.replace('_', '-')} are the same, so give only one")
    if "test" in given and isinstance(options.anova, str):
        command.error(f"--with test= and --anova {options.anova} each choose the test, so give only one")
    if options.predict and given.keys() & {"se_fit", "interval"}:
        command.error("for the errors of predictions, use --se-fit or --interval in place of --with")
    if supplied := [name for name in given if name in SUPPLIED]:
        command.error(f"--with cannot give {supplied[0]}, which comes from the command's own options")
    options.report = next(
        (name for name in OWN_REPORTS if getattr(options, name)), python_name(options.print or "summary")
    )
    if options.tidy:
        if options.output and options.tidy is not True:
            command.error(f"--tidy {options.tidy} and --output each choose the format, so give only one")
        options.output = options.output or ("csv" if options.tidy is True else options.tidy)
    if options.output in ("csv", "json") and options.report in ("modelsummary", "tbl_regression"):
        for name in given.keys() & _OF_PRINTED_TABLES:
            command.error(f"--with {name} has no effect on --output {options.output}, which holds only the numbers")
    if options.all and options.report != "summary":
        command.error("--all goes with the summary. For every row of a table, use --output csv")
    if options.output not in (None, *_FORMATS) and Path(options.output).suffix.lower() not in FILE_ENDINGS:
        command.error(
            f"--output is {', '.join(_FORMATS)}, or a file whose name ends in {', '.join(FILE_ENDINGS)} for a paper's "
            "table. For any other file, redirect the output, as in --output csv > table.csv"
        )
    if options.print is not None:
        name = options.print = python_name(options.print)
        if name not in REPORTS:
            hint = f"Use --{name}." if name in OWN_REPORTS else suggestion(name, REPORTS)
            command.error(f"unknown --print '{name}'. {hint}")
        own = {"exponentiate": "TRUE"} if options.exponentiate else {}
        known = parameters(REPORTS[name]) | ({"s": False, "exact": False} if name == "coef" else {})  # of a path
        _check_arguments(command, f"--print {name}", "with", given | own, known, own)


def _pairs(
    command: argparse.ArgumentParser, option: str, words: list[str] | None, given: dict[str, str]
) -> dict[str, str]:
    given = dict(given)
    for word in words or ():
        name, _, text = (part.strip() for part in word.partition("="))
        if not (python_name(name).isidentifier() and text):
            command.error(f"--{option} takes NAME=VALUE, in quotes if it has spaces, but was given {word!r}")
        if python_name(name) in given:
            command.error(f"{name} is given twice")
        given[python_name(name)] = text
    return given


def _check_arguments(
    command: argparse.ArgumentParser,
    what: str,
    option: str,
    given: dict[str, str],
    known: dict[str, bool],
    own: dict[str, str],
) -> None:
    for name in given:
        if name not in known:
            spelt = f"--{name}" if name in own else f"--{option} {name}"
            command.error(f"{spelt} does not apply to {what}, which takes {', '.join(known) or 'no arguments'}")
    for name, is_needed in known.items():
        if is_needed and name not in given:
            command.error(f"{what} needs --{option} {name}=...")
