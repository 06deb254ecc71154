"""The library's messages, with the command's options and R's values in place of Python's."""

from __future__ import annotations

import ast
import re
from argparse import Namespace
from dataclasses import dataclass
from typing import Any, Literal

from rglm.cli.functions import FITTERS, REPORTS, SUPPLIED, parameters
from rglm.cli.options import MODEL, OWN_OPTIONS, OWN_REPORTS, READING
from rglm.rlang.syntax import quote_name

# Patterns for the remedies that are not simply an argument's name and value.
_REMEDIES = {
    r"give predict (?=\w+=)": "add ",
    r"Use newdata=[^,]*, or fit": "Fit",
    r"Use wald_test(?=[,.])": "Use --print Anova --with test_statistic=Wald",
    r"with update\(fit, data=\.\.\.\)": "from FORMULA and FILE",
    "method='firth'": "--method firth",
    r"control=glm_control\((maxit=\d+)\)": r"\1",
    r"\(formula, data\)": "",
    "Fit it (with|as a term of) ": "Fit it with --method ",
    r"use predictions\(fit, newdata\)": "use --print avg_predictions, or predictions(fit, newdata) in Python",
    r"tidy\(fit\), coef\(fit, s=...\) or predict\(fit, newdata, s=...\)": "--tidy, --print coef or --predict",
    ", whose values roc and confusionMatrix take": ", the last two --with s=PENALTY",
    "confint_default, or tidy with conf_method='wald'": "--tidy --conf-method wald",
    r"data=, as a frame in memory\. Of a Dask frame, call compute\(\) first": "one file, and not a folder",
    r" For others, give weights=\.| One of your own must be in env=.*|, or with an ordered pd\.Categorical": "",
    r"^A diagnostic plot needs .* kind\.$": r"\g<0> Add --effect COLUMN or --plot-kind coefficients.",
    "Use ref= without observed, for a curve of ratios or differences": "Use --plot-kind coefficients",
    "(?<=be a |or a )dict|(?<=list or )dict": "named list",
    "with `subset`": "with --subset",
    "True or False": "TRUE or FALSE",
}
_QUOTED = r"(?<!\w)'[^']*'"
_DICT = r"\{'[^{}]*\}"
_VALUE = rf"{_QUOTED}|{_DICT}|\.\.\.|[-\w.]*\w"
_PYTHON = re.compile(
    rf"""{_QUOTED}  # the user's own words, which stay as they are
      | (?P<dict>{_DICT})
      | \b(?P<function>{"|".join([*REPORTS, *OWN_REPORTS])})\(fit(?:,\ (?P<arguments>[^()]*))?\)
      | (?<![\w(])(?<!--with\ )(?<!--set\ )(?P<name>[A-Za-z]\w*)=(?!=)(?P<value>{_VALUE})?
      | ^(?P<subject>[a-z_]+)(?=\ (?:must|has\ no\ effect|does\ not\ apply))""",
    re.VERBOSE,
)
_OF_EVERY_REPORT = {name: option for name, option in OWN_OPTIONS.items() if name not in ("type", "new_levels")}
_OF_REPORT = {
    "anova": {"test": "anova"},
    "predict": {name: name for name in ("type", "new_levels", "se_fit", "interval")}
    | {name: f"predict_{name}" for name in READING},
}


@dataclass
class Wording:
    """Which option gives an argument depends on what the command is doing."""

    options: Namespace
    stage: Literal["fit", "report", "files"] = "fit"

    def of(self, message: object) -> str:
        text, *echo = str(message).split("\n")  # later lines show the user's formula
        for pattern, remedy in _REMEDIES.items():
            text = re.sub(pattern, remedy, text)
        if unknown := re.match(r"\w+ has no argument '(\w+)'\.", text):
            if option := self._own_option(unknown[1]):
                return f"{option} does not apply to this model. Leave it out."
            text = unknown[0] + re.sub(f"'({'|'.join(SUPPLIED)})', ", "", text[unknown.end() :])
        return "\n".join([_PYTHON.sub(self._translated, text), *echo])

    def _own_option(self, name: str) -> str | None:
        if self.stage == "fit":
            own = {each: each for each in (*MODEL, *READING, "text")}
        else:
            own = _OF_EVERY_REPORT | _OF_REPORT.get(self.options.report, {})
        return "--" + own[name].replace("_", "-") if name in own else None

    def _translated(self, found: re.Match[str]) -> str:
        name, value = found["name"], _in_r(found["value"] or "")
        if found["dict"]:
            return _in_r(found["dict"])
        if function := found["function"]:
            pairs = re.findall(rf"(\w+)=({_VALUE})", found["arguments"] or "")
            if len(pairs) == (found["arguments"] or "").count(",") + bool(found["arguments"]):
                report = f"--{function}" if function in OWN_REPORTS else f"--print {function}"
                return report + "".join(f" --with {key}={_in_r(text)}" for key, text in pairs)
        if found["subject"]:
            return self._own_option(found["subject"]) or found[0]
        if not name or name in SUPPLIED:
            return found[0]
        if option := self._own_option(name):
            return option if value in ("", "TRUE") else f"{option} {value}"
        if self.stage == "report":
            return f"--with {name}={value}"
        is_of_fitter = self.stage == "fit" and self.options.method and name in parameters(FITTERS[self.options.method])
        return f"--set {name}={value}" if is_of_fitter else found[0]


def _in_r(python: str) -> str:
    def spelt(value: Any, is_inner: bool = True) -> str:
        if isinstance(value, dict):
            return f"list({', '.join(f'{quote_name(key)} = {spelt(each)}' for key, each in value.items())})"
        if isinstance(value, list):
            return f"c({', '.join(map(spelt, value))})"
        if isinstance(value, str):
            return f'"{value}"' if is_inner or " " in value else value
        return str(value).upper() if isinstance(value, bool) else "NULL" if value is None else str(value)

    try:
        return python if python == "..." else spelt(ast.literal_eval(python), is_inner=False)
    except (ValueError, SyntaxError, TypeError):
        return python
