"""What each name in a formula refers to: a column, a function of the language, or something of the user's."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.columns import from_python, is_data, is_scalar, to_pandas
from rglm.data.table import Table, as_table
from rglm.errors import DataError, FormulaError, suggestion
from rglm.rlang.blame import blaming
from rglm.rlang.contrasts import KINDS, Contrast
from rglm.rlang.formulaic_hooks import is_formulaic_transform
from rglm.rlang.functions.contrasts import FORMULAIC_CONTRASTS
from rglm.rlang.functions.ordering import SCORES
from rglm.rlang.functions.registry import FUNCTIONS
from rglm.rlang.syntax import Call, Infix, Name, Node, quote_name
from rglm.rlang.values import Logical, Matrix, Value, Vector

CONSTANTS: dict[str, Value] = {"T": Logical(np.ones(1)), "F": Logical(np.zeros(1))}
CONSTANTS |= {name: np.array([math.pi]) for name in ("pi", "np.pi", "math.pi")}
CONSTANTS |= {"np.inf": np.array([math.inf]), "np.nan": np.array([math.nan])}
CONSTANTS |= {f"contr.{kind}": Contrast(kind) for kind in KINDS}
_R_PACKAGES = {"base", "stats", "splines", "forcats", "fixest"}
_NOT_IN_R = {"center", "standardize", "cr", "cc", *FORMULAIC_CONTRASTS}
_NUMPY_NAMES = {name: name for name in ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign")}
_NUMPY_NAMES |= {name: name for name in ("sin", "cos", "tan", "tanh", "floor", "round", "mean", "median", "min", "max")}
_NUMPY_NAMES |= {"ceil": "ceiling", "minimum": "pmin", "maximum": "pmax", "where": "ifelse", "isnan": "is.na"}
_OPTIONS = {"C": ("contr", 1, KINDS), "reorder": ("FUN", 2, tuple(SCORES))}  # an argument's name, place and choices
_FOREIGN = {
    **dict.fromkeys(("s", "te", "ti"), "a penalised smooth. Fit it as a term of gam, or write ns(x, df = 4)"),
    **dict.fromkeys(("t2", "lo"), "a smooth that rglm lacks. Write s(x) or te(x, z), in gam"),
    **dict.fromkeys(("Surv", "strata", "frailty"), "from survival, and rglm fits no survival models"),
    **dict.fromkeys(("diag", "us", "cs", "ar1"), "a covariance structure from lme4. Write (x | g) or (x || g)"),
    "dummy": 'from lme4. Write as.numeric(f == "level")',
    "rcs": (
        "a spline from rms. For rcs(x, 4), write "
        "ns(x, knots = quantile(x, c(0.35, 0.65)), Boundary.knots = quantile(x, c(0.05, 0.95)))"
    ),
    "cluster": "from survival. Use vcovCL(fit, cluster) for clustered errors",
    "Error": "from aov, and rglm fits no error strata",
    "Q": 'for a name in quotes, as in Q("my var")',
}


@dataclass(frozen=True, eq=False)
class Bindings:
    columns: frozenset[str] = frozenset()
    constants: Mapping[str, Value] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # the user's own
    from_env: frozenset[str] = frozenset()  # the caller's own variables of these names do not replace them

    def without(self, names: Set[str]) -> Bindings:
        constants = {name: value for name, value in self.constants.items() if name not in names}
        functions = {name: function for name, function in self.functions.items() if name not in names}
        return Bindings(self.columns, constants, functions, self.from_env - names)

    def of(self, nodes: Iterable[Node]) -> Bindings:
        """Only what some expressions use."""
        names, calls = _parts(tuple(nodes))
        used = {name.key for name in names} | {call.function for call in calls}
        narrowed = self.without({*self.constants, *self.functions} - used)
        return replace(narrowed, columns=self.columns & {name.key for name in names})


def language_name(call: Call) -> str | None:
    """The name under which a call's function is in the language, if it is."""
    module, _, name = call.function.partition(".")
    if module in ("np", "numpy", "math") and name:
        return _NUMPY_NAMES.get(name)
    return call.function if call.function in FUNCTIONS and call.package in (None, *_R_PACKAGES) else None


def unquoted_option(call: Call) -> Node | None:
    """The `sum` in `C(f, sum)` or `reorder(f, x, sum)`, which names a choice and no value."""
    if call.function not in _OPTIONS:
        return None
    keyword, place, choices = _OPTIONS[call.function]
    pairs = list(zip(call.keywords, call.arguments, strict=True))[place:]
    node = next((node for key, node in pairs if key == keyword), next((node for key, node in pairs if not key), None))
    return node if isinstance(node, Name) and node.key in choices else None


@lru_cache(maxsize=256)
def _parts(nodes: tuple[Node, ...]) -> tuple[list[Name], list[Call]]:
    parts = [part for node in nodes for part in node.walk()]
    calls = [part for part in parts if isinstance(part, Call)]
    options = set(map(unquoted_option, calls))
    return list({p.key: p for p in parts if isinstance(p, Name) and p not in options}.values()), calls


def names_used(nodes: Iterable[Node]) -> list[Name]:
    return _parts(tuple(nodes))[0]


def bind(nodes: Sequence[Node], table: Table, outside: Mapping[str, Any], kept: Bindings) -> tuple[Bindings, Table]:
    """Settle every name. Columns come first, then what an earlier fit `kept`, then the names `outside`."""
    names, calls = _parts(tuple(nodes))
    columns, constants = set(), {}
    extras: dict[str, Vector | Matrix] = {}
    for name in names:
        key = name.key
        if key in table:
            columns.add(key)
        elif key in kept.constants:
            constants[key] = kept.constants[key]
        elif (found := _from_outside(name, outside)) is None:
            # Elsewhere, a name such as Treatment is more likely to be a misspelt column.
            is_in_c = any(call.function == "C" and name in call.arguments[1:] for call in calls)
            known = CONSTANTS | FORMULAIC_CONTRASTS if is_in_c else CONSTANTS
            if key not in known:
                raise _unknown_name(name, nodes, table, outside, is_refit=bool(kept.columns))
            constants[key] = known[key]
        elif _is_per_row(found, table):
            columns.add(key)
            extras[key] = table.per_row(found, f"'{key}'")
        else:
            with blaming(key):
                constants[key] = from_python(found)
    functions = {
        call.function: own
        for call in calls
        if (own := kept.functions.get(call.function) or _own_function(call, outside))
    }
    from_env = kept.from_env if _is_callers(outside) else kept.from_env.union(constants, functions, extras)
    return Bindings(frozenset(columns), constants, functions, from_env), table.with_extras(extras)


def changed_names(nodes: Iterable[Node], kept: Bindings, table: Table, outside: Mapping[str, Any]) -> set[str]:
    """The names in newly written expressions that now mean something else than when the fit kept them."""
    names, calls = _parts(tuple(nodes))
    own = {call.function: kept.functions[call.function] for call in calls if call.function in kept.functions}
    changed = {name for name, function in own.items() if outside.get(name, function) is not function}
    for name in names:
        old = kept.constants.get(name.key, table.extras.get(name.key))
        if old is not None and not isinstance(old, Contrast) and (found := _from_outside(name, outside)) is not None:
            new = table.per_row(found, f"'{name.key}'") if _is_per_row(found, table) else from_python(found)
            changed |= set() if to_pandas(new).equals(to_pandas(old)) else {name.key}
    return changed - kept.from_env if _is_callers(outside) else changed


def _is_callers(outside: Mapping[str, Any]) -> bool:
    """Whether these are all the names that the user's line sees, and not an `env`."""
    return isinstance(outside, ChainMap) and "__name__" in outside


def table_from_outside(nodes: Iterable[Node], outside: Mapping[str, Any]) -> Table:
    """With no `data`, the first vector that the formula names sets the rows."""
    for name in names_used(nodes):
        found = _from_outside(name, outside)
        if found is not None and not is_scalar(found):
            index = found.index if isinstance(found, pd.Series | pd.DataFrame) else pd.RangeIndex(len(found))
            return Table(pd.DataFrame(index=index), index)
    raise DataError("There are no data. Give a data frame as `data`.")


def _is_per_row(value: Any, table: Table) -> bool:
    if is_scalar(value) or isinstance(value, set | frozenset) or len(table) < 2:
        return False
    if isinstance(value, pd.Series) and len(value) > len(table):
        return bool(table.index.isin(value.index).all())
    return len(value) == len(table)


def _from_outside(name: Name, outside: Mapping[str, Any]) -> Any:
    if name.owner is None:
        return found if is_data(found := outside.get(name.name)) else None
    owner = outside.get(name.owner)
    if owner is None:
        return None
    frame = as_table(owner)
    if name.name not in frame:
        raise FormulaError(f"'{name.owner}' has no column '{name.name}'. {suggestion(name.name, frame.names)}")
    if isinstance(matrix := frame.matrix(name.name), Matrix):
        return to_pandas(matrix).set_axis(frame.index)
    column = frame.to_pandas([name.name]).iloc[:, 0]
    return column if isinstance(owner, pd.DataFrame) else column.array


def _unknown_name(
    name: Name, nodes: Iterable[Node], table: Table, outside: Mapping[str, Any], is_refit: bool
) -> FormulaError:
    if name.owner:
        return FormulaError(f"There is no data frame '{name.owner}' for {name.text}. Write just '{name.name}'.")
    if hasattr(outside.get(name.name), "model_spec"):
        return FormulaError(
            f"'{name.name}' is a fit, which an expression in quotes cannot use. Compute the values first, as in "
            f"weights=1 / fitted({name.name}) ** 2, or make them a column."
        )
    advice = " A fit keeps its data as they were: for a column added since, use update(fit, data=...)." * is_refit
    comparisons = (part for node in nodes for part in node.walk() if isinstance(part, Infix))
    if any(each.symbols[0] in ("==", "!=") and each.operands[1].text == name.text for each in comparisons):
        advice += f' If it is a value, put it in quotes: "{name.name}".'
    nearest = suggestion(name.name, table.names, quote_name)
    return FormulaError(f"There is no column '{name.name}' in the data. {nearest}{advice}")


def _own_function(call: Call, outside: Mapping[str, Any]) -> Callable[..., Any] | None:
    """The user's function for a call, or None if the language's is meant."""
    found = None if call.package else outside.get(call.function)
    if language_name(call):
        return found if callable(found) and _hides_the_language(found, call.function, outside) else None
    if callable(found):
        return found
    module, _, attribute = call.function.partition(".")
    if isinstance(outside.get(module), ModuleType):
        member = getattr(outside[module], attribute, None)
        if isinstance(member, np.ufunc) or any(member is safe for safe in (np.clip, np.std, np.var)):
            return member
    if call.function in _FOREIGN:
        raise FormulaError(f"{call.text}: {call.function}() is {_FOREIGN[call.function]}.")
    whole_name = f"{call.package}::{call.function}" if call.package else call.function
    raise FormulaError(
        f"The function '{whole_name}' is not in the formula language. {suggestion(call.function, FUNCTIONS)}"
        + " One of your own must be in env=, or for scikit-learn in names=." * (not _is_callers(outside))
    )


def _hides_the_language(function: Any, name: str, outside: Mapping[str, Any]) -> bool:
    """One that the user wrote does, as in R, and so does one given in `env`. Another package's `scale` does not."""
    module = getattr(function, "__module__", None) or ""
    package, own_name = module.partition(".")[0], getattr(function, "__name__", "")
    if name in _NOT_IN_R:
        return package != "patsy" and not is_formulaic_transform(function, name)
    if _is_callers(outside):  # they include all that the user has imported
        return module == outside["__name__"] and not isinstance(function, type)
    spellings = [name, *(theirs for theirs, ours in _NUMPY_NAMES.items() if ours == name)]
    is_the_same = any(function is getattr(library, spelling, None) for library in (np, math) for spelling in spellings)
    return not (is_the_same or (package == "rglm" and own_name == name))
