"""From text to a tree, with R's tokens and R's precedence. Python's spellings fill only gaps in R's grammar."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Container
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from rglm.errors import FormulaError, LimitError
from rglm.printing.numbers import number_label
from rglm.rlang import limits
from rglm.rlang.formulaic_hooks import is_formulaic, written_out
from rglm.rlang.long_integers import EXACT, LONGEST
from rglm.rlang.syntax import LIST, NESTED_LIST, Call, Group, Infix, Literal, Name, Node, Prefix

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
      | (?P<number>0[xX][0-9a-fA-F]{1,16}L?|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
      | (?P<negated>not\s+in(?![\w.]))
      | (?P<name>[^\W\d][\w.]*|\.[\w.]*)
      | (?P<quoted>`(?:[^`\\]|\\.)+`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%[^%\s]*%|\*\*|//|:::?|<-|[<>=!]=|&&|\|\||[-+*/%^:~<>=!&|(),$\[\]{}])
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_COMPARISON, _POWER = 5, 11
_INFIX = {"|": 2, "||": 2, "&": 3, "&&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": _POWER}
_INFIX |= dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), _COMPARISON) | dict.fromkeys(("%in%", "%%", "%/%"), 8)
_INFIX |= {"//": 7, "%": 7, "in": _COMPARISON, "not in": _COMPARISON}  # with Python's precedence
_PREFIX = {"!": 4, "+": 10, "-": 10}
_CONSTANTS: dict[str, float | bool | None] = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_CONSTANTS |= {"NULL": None, "None": None, "NA": math.nan, "NaN": math.nan, "Inf": math.inf}
_CONSTANTS |= dict.fromkeys(("NA_real_", "NA_integer_", "NA_character_"), math.nan)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_HINTS = {
    "[": "Indexing is not part of the language: write a vector as c(1, 2), or add a column to the data.",
    "=": "To compare, write ==.",
    "<-": "To compare with a negative number, leave a space: x < -1.",
    "~": "A formula has one ~, between the response and the terms.",
    "`": "The name has no closing backtick.",
    '"': "The text has no closing quote.",
    "'": "The text has no closing quote.",
}


class Formula(NamedTuple):
    left: Node | None
    right: Node


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


def formula_text(formula: Any) -> str:
    """Text as it is, and a `formulaic.Formula` written term by term."""
    if isinstance(formula, str):
        return formula
    if is_formulaic(formula):
        return written_out(formula, _as_variable)
    raise FormulaError(f"A formula must be text, such as 'y ~ x', but this is a {type(formula).__name__}.")


def _as_variable(expression: str) -> str:
    return expression if isinstance(parse_expression(expression), Call | Name) else f"I({expression})"


def parse_formula(formula: Any) -> Formula:
    return _parse_formula(formula_text(formula))


@lru_cache(maxsize=128)
def _parse_formula(text: str) -> Formula:
    parser = _Parser(text)
    left = None if parser.sees("~") else parser.expression()
    if parser.next.kind == "end":
        raise parser.error("The formula has no ~. Write it as response ~ terms.")
    parser.expect("~")
    return Formula(left, parser.rest())


@lru_cache(maxsize=128)
def parse_expression(text: str) -> Node:
    return _Parser(text).rest()


def column_or_expression(text: str, columns: Container[str]) -> Node:
    """An argument that is just a column's name needs no backticks."""
    return Name(text) if text in columns else parse_expression(text.strip().removeprefix("~"))


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > limits.FORMULA_LENGTH:
            raise LimitError(
                f"The formula has {len(text):,} characters, and the limit is {limits.FORMULA_LENGTH:,}. "
                "Write . for all the other columns."
            )
        self.text, self.place, self.depth = text, 0, 0
        self.tokens = [
            _Token(str(found.lastgroup), _spelling(found), found.start())
            for found in _TOKEN.finditer(text)
            if found.lastgroup != "space"
        ]
        self.tokens += [_Token("end", "", len(text))] * 2

    @property
    def next(self) -> _Token:
        return self.tokens[self.place]

    def sees(self, symbol: str) -> bool:
        return self.next.text == symbol

    def take(self) -> _Token:
        self.place += 1
        return self.tokens[self.place - 1]

    def expect(self, symbol: str) -> None:
        if not self.sees(symbol):
            raise self.unexpected(f"Expected {symbol} here.")
        self.take()

    def rest(self) -> Node:
        node = self.expression()
        if self.next.kind != "end":
            raise self.unexpected("Join terms with +." if self.next.kind in ("name", "number") else "")
        return node

    def expression(self, tighter_than: int = 0) -> Node:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise LimitError(f"The formula nests past the limit of {limits.NESTING} levels. Compute part as a column.")
        node = self.operand()
        while (precedence := _INFIX.get(self.next.text, 0)) > tighter_than:
            operands, symbols = [node], list[str]()
            while _INFIX.get(self.next.text) == precedence:
                if symbols and precedence == _COMPARISON:
                    raise self.error("Comparisons cannot be chained. Write a < x & x < b.")
                symbols.append(self.take().text)
                operands.append(self.expression(precedence - (precedence == _POWER)))
            node = Infix(tuple(operands), tuple(symbols))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        token = self.next
        if token.text in _PREFIX:
            return Prefix(self.take().text, self.expression(_PREFIX[token.text]))
        if token.text == "(":
            self.take()
            first = self.expression()
            if self.sees(","):  # a tuple
                self.take()
                return _list_of([first, *self.items(")")])
            self.expect(")")
            return Group(first)
        if token.text == "[":
            self.take()
            return _list_of(self.items("]"))
        if token.text == "{":
            self.take()
            inner = self.expression()
            self.expect("}")
            return _call("I", inner)
        if token.kind == "number":
            return _number(self.take().text.removesuffix("L"))
        if token.kind == "string":
            text = _unquoted(self.take().text)
            return Literal(text, json.dumps(text, ensure_ascii=False))
        if token.text in _CONSTANTS:
            return Literal(_CONSTANTS[token.text], self.take().text)
        return self.name_or_call()

    def items(self, closing: str) -> list[Node]:
        items = []
        while not self.sees(closing):
            items.append(self.expression())
            if self.sees(closing):
                break
            if not self.sees(","):
                raise self.unexpected(f"Expected , or {closing} here.")
            self.take()
        self.take()
        return items

    def name_or_call(self) -> Node:
        name, package = self.name(), None
        if self.sees("$"):
            self.take()
            return Name(self.name(), owner=name)
        if self.sees("::"):
            self.take()
            name, package = self.name(), name
        if not self.sees("("):
            return Name(name)
        self.take()
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while not self.sees(")"):
            if arguments and not self.sees(","):
                raise self.unexpected("Expected , or ) here.")
            self.place += bool(arguments)
            has_keyword = self.tokens[self.place + 1].text == "="
            keywords.append(self.name(("name", "quoted", "string")) if has_keyword else None)
            self.place += has_keyword
            arguments.append(self.expression())
        self.take()
        match name, arguments, keywords:
            case "Q", [Literal(value=str(column))], [None] if column:  # patsy's way to quote a name
                return Name(column)
        return Call(name, tuple(arguments), tuple(keywords), package)

    def name(self, kinds: tuple[str, ...] = ("name", "quoted")) -> str:
        if self.next.kind not in kinds:
            raise self.unexpected("Expected a name, a number or ( here.")
        token = self.take()
        return token.text if token.kind == "name" else _unquoted(token.text)

    def unexpected(self, advice: str) -> FormulaError:
        token = self.next
        what = "The text ends too soon." if token.kind == "end" else f"Unexpected {token.text[:40]}."
        if token.text.startswith("%") and len(token.text) > 1:
            advice = "Of R's % operators, only %in%, %% and %/% are supported. Put spaces round Python's %."
        if {token.kind, self.tokens[self.place - 1].kind} <= {"name", "number"}:
            advice += " Put a name with spaces in `backticks`."
        return self.error(f"{what} {_HINTS.get(token.text, advice)}".strip())

    def error(self, message: str) -> FormulaError:
        position = self.next.position
        first = max(0, position - 70)
        shown = re.sub(r"\s", " ", self.text[first : position + 40])
        lead = "..." if first else ""
        return FormulaError(f"{message}\n  {lead}{shown}\n  {' ' * (len(lead) + position - first)}^")


def _spelling(token: re.Match[str]) -> str:
    return "not in" if token.lastgroup == "negated" else "^" if token[0] == "**" else token[0]


def _call(function: str, *arguments: Node) -> Call:
    return Call(function, arguments, (None,) * len(arguments))


def _list_of(items: list[Node]) -> Call:
    is_nested = bool(items) and all(isinstance(item, Call) and item.function == LIST for item in items)
    return _call(NESTED_LIST if is_nested else LIST, *items)


def _number(digits: str) -> Literal:
    """A long integer keeps the digits that R would round away, in its value and in the names that it appears in."""
    if digits[:2].lower() == "0x":
        digits = str(int(digits, 16))
    number = float(digits)
    spelling = number_label(number)
    if not (EXACT <= number < LONGEST and (digits.isdigit() or Decimal(digits) == number)):
        return Literal(number, spelling)
    whole = int(Decimal(digits))
    return Literal(whole, spelling if Decimal(spelling) == whole else str(whole))


def _unquoted(quoted: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", unescaped, quoted[1:-1], flags=re.DOTALL)
