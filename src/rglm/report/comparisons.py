"""Words for what one column of a variable compares: two levels, a doubling, or an increase of some size."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from rglm.design.bindings import language_name
from rglm.errors import ArgumentError
from rglm.model.model import Model
from rglm.model.predictors import Predictor
from rglm.report.naming import Names, check_is_used, is_spelt, trend
from rglm.rlang.syntax import Call, Infix, Literal, Name, Node

_LOG_OF_TWO = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}
_WIDE_SPREAD = 100  # beside a standard deviation this large, one unit is too small to picture


class Comparison(NamedTuple):
    subject: str  # "each increase of 10 in lwt"
    noun: str  # "an increase of 10 in lwt"
    units: float = 1  # of the model's column
    handier: tuple[str, float] | None = None  # where one unit is far too small or too large: another noun and units


def joined(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


class Comparisons:
    def __init__(self, model: Model, names: Names, averaging: str, per: Any) -> None:
        self.model, self.design, self.names, self.averaging = model, names.design, names, averaging
        self.nodes, self.steps = model.design.terms.variables, _checked(model, {} if per is None else per)
        self.used_steps: set[str] = set()

    @staticmethod
    def refuse_unused_steps(parts: Sequence[Comparisons]) -> None:
        for key in (key for key in parts[0].steps if not any(key in each.used_steps for each in parts)):
            raise ArgumentError(
                f"per names '{key}', but no coefficient is the effect of a fixed increase in it, as that of a factor, "
                f"a logarithm, a spline or an aliased column is not. Leave it out, or use avg_comparisons."
            )

    # Conditions

    def at_level(self, place: int, which: int) -> str:
        variable = self.design.variables[place]
        assert variable
        level = variable.suffixes[which]
        return f"{self.names.variables[place]} is {level.lower() if variable.is_logical else level}"

    def at_zero(self, place: int) -> str:
        """Where all of a variable's columns are zero."""
        variable, node, name = self.design.variables[place], self.nodes[place], self.names.variables[place]
        assert variable
        for smooth in self.design.smooths:
            if smooth.call.place == place:
                return f"{smooth.call.label} is 0"
        if contrast := variable.contrast:
            if (baseline := contrast.baseline(variable.suffixes)) is not None and not contrast.how_many:
                return self.at_level(place, variable.suffixes.index(baseline))
            if contrast.kind == "matrix" or contrast.how_many:
                return f"all the contrast columns of {name} are 0"
            return f"the levels of {name} are averaged equally{self.averaging}"
        if variable.suffixes[1:]:
            return f"all the columns of {self.names.words(node)} are 0"
        if column := self._wrapped(place, "scale", "standardize", "center"):
            return f"{self.names.words(column)} is at its mean over all the data"
        logged = self._wrapped(place, *_LOG_OF_TWO)
        column, value = logged or self.names.core(place), int(bool(logged))
        spread = predictor.spread if (predictor := self._predictor(column)) else None
        outside = " (outside the data)" * bool(spread and not spread[1] <= value <= spread[2])
        return f"{self.names.words(logged) if logged else name} is {value}{outside}"

    # Comparisons

    def of(self, place: int, which: int) -> Comparison:
        variable, name = self.design.variables[place], self.names.variables[place]
        assert variable
        levels, contrast, mean = variable.suffixes, variable.contrast, f"equally weighted average{self.averaging}"
        if contrast is None:
            return self._of_number(place)
        if (baseline := contrast.baseline(levels)) is not None:
            level = [level for level in levels if level != baseline][which]
            if variable.is_logical and level == "TRUE" and not isinstance(self.names.core(place), Name):
                return _having(f"{name} rather than not")
            if variable.is_logical:
                return _having(f"{name} {level.lower()} rather than {baseline.lower()}")
            return _having(f"{name} = {level} rather than {'the baseline ' * (len(levels) > 2)}{baseline}")
        if contrast.kind == "sum":
            return _having(f"{name} = {levels[which]} rather than the {mean} of all its levels")
        if contrast.kind == "helmert":
            earlier = levels[0] if which == 0 else f"the {mean} of {joined(levels[: which + 1])}"
            step = f"a step of 1/{which + 2} of the way from {earlier} to {name} = {levels[which + 1]}"
            return Comparison(f"{step} (a Helmert contrast)", step)
        step = f"unit of the {trend(which)} contrast across the ordered levels of {name}"
        return Comparison(f"each {step} (not a step from one level to the next)", f"a {step}")

    def _of_number(self, place: int) -> Comparison:
        node, words = self.nodes[place], self.names.words
        # A variable with a label of its own is measured in its own units.
        column, units = (node, 1.0) if self.names.is_labelled(node) else self._linear_in(place)
        for key, size in self.steps.items():
            for measure, each in ((column, units), (node, 1.0)):
                if is_spelt(measure, key):
                    self.used_steps.add(key)
                    return self._increase(measure, size, each)
        if not isinstance(node, Name) and self.names.is_labelled(node):
            return self._increase(node, 1, 1)
        if scaled := self._wrapped(place, "scale", "standardize"):
            step = f"increase of one standard deviation (over all the data) in {words(scaled)}"
            return Comparison(f"each {step}", f"an {step}")
        if isinstance(node, Call) and (logged := self._wrapped(place, *_LOG_OF_TWO)):
            step = f"doubling of {words(logged)}"
            return Comparison(f"each {step}", f"a {step}", _LOG_OF_TWO[str(language_name(node))])
        predictor = self._predictor(column)
        if (
            predictor
            and predictor.spread
            and predictor.is_whole
            and len(predictor.levels) == 2
            and not self._time_unit(column)
        ):
            (low, high), (_, least, greatest) = predictor.levels, predictor.spread
            return _having(f"{words(column)} = {high} rather than {low}")._replace(units=(greatest - least) * units)
        if math.isclose(1 / units, round(1 / units)):
            comparison = self._increase(column, round(1 / units), units)
        else:
            comparison = self._increase(self.names.core(place), 1, 1)
        if predictor and predictor.spread and (deviation := predictor.spread[0]) > 0:
            is_narrow = (predictor.spread[2] - predictor.spread[1]) * units < 1
            if is_narrow or deviation * units >= _WIDE_SPREAD:
                handier = self._increase(column, 10.0 ** math.floor(math.log10(deviation)), units)
                return comparison._replace(handier=(handier.noun, handier.units))
        return comparison

    def _increase(self, node: Node, size: float, units: float) -> Comparison:
        name, unit = self.names.words(node), self._time_unit(node)
        if size == 1:
            step = f"one-{unit or 'unit'} increase in {name}"
            return Comparison(f"each {step}", f"a {step}", units)
        step = f"increase of {Decimal(f'{size:.12g}'):,f}{f' {unit}s' * bool(unit)} in {name}"
        return Comparison(f"each {step}", f"an {step}", size * units)

    def _wrapped(self, place: int, *functions: str) -> Node | None:
        """The column, if the variable is one of these functions of it alone."""
        node = self.nodes[place]
        if not isinstance(node, Call) or node.function in self.design.recipe.bindings.functions:
            return None
        is_plain = [type(argument) for argument in node.arguments] == [Name]
        return node.arguments[0] if is_plain and language_name(node) in functions else None

    def _linear_in(self, place: int) -> tuple[Node, float]:
        """The column that is only shifted or rescaled here, and what one of its units adds. Or else the variable."""
        match inner := self._wrapped(place, "center") or self.names.core(place):
            case Infix(operands=(Name() as column, Literal(value=float(number))), symbols=(symbol,)) if number > 0:
                units = {"+": 1, "-": 1, "*": number, "/": 1 / number}
                return (column, units[symbol]) if symbol in units else (inner, 1)
        return inner, 1

    def _time_unit(self, node: Node) -> str | None:
        if isinstance(node, Name) and node.key in self.design.columns_of("dates"):
            return "second" if self.design.type_of(node.key).unit == 1 else "day"
        return None

    def _predictor(self, node: Node) -> Predictor | None:
        return self.model.predictors.get(node.key) if isinstance(node, Name) else None


def _having(phrase: str) -> Comparison:
    return Comparison(f"having {phrase}", phrase)


def _checked(model: Model, per: Any) -> Mapping[str, float]:
    is_valid = isinstance(per, Mapping) and all(
        isinstance(key, str) and isinstance(size, Real) and 0 < float(size) < math.inf for key, size in per.items()
    )
    if not is_valid:
        raise ArgumentError(f"per must map names to positive numbers, as in {{'age': 10}}, not {reprlib.repr(per)}.")
    for key in per:
        check_is_used(model.design.terms, key, "per")
    return {key: float(size) for key, size in per.items()}
