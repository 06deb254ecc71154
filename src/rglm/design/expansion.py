"""From a formula's tree to its terms, in R's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from rglm.design.bars import (
    TERM_OPERATORS,
    Bar,
    absorbed_factors,
    column_alone,
    is_bar,
    nested_factors,
    split_at_bar,
    with_powers,
)
from rglm.design.parts import parts_of, with_bars
from rglm.design.terms import GroupedTerm, Terms
from rglm.errors import FormulaError, LimitError
from rglm.rlang import limits
from rglm.rlang.formulaic_hooks import Term, combine, term_of, variables_of
from rglm.rlang.parser import Formula, formula_text, parse_expression, parse_formula
from rglm.rlang.syntax import (
    Call,
    Group,
    Infix,
    Literal,
    Name,
    Node,
    Prefix,
    exact_text,
    is_dot,
    names_in,
    replace_dots,
    ungrouped,
)


def terms_of(formula: Any, columns: Sequence[str], parts: int = 1) -> Terms:
    """Read a formula, in which `.` stands for the columns that the response does not use."""
    text = formula_text(formula)
    return _terms_of(text, tuple(columns) if _has_dot(parse_formula(text).right) else (), parts)


@lru_cache(maxsize=128)
def _has_dot(node: Node) -> bool:
    return any(map(is_dot, node.walk()))


@lru_cache(maxsize=128)
def _terms_of(text: str, columns: tuple[str, ...], parts: int) -> Terms:
    left, right = parse_formula(text)
    if _has_dot(right):
        in_response = {part.name for part in left.walk() if isinstance(part, Name)} if left else set()
        bars = (part for part in right.walk() if isinstance(part, Infix) and is_bar(part) and parts == 1)
        taken = in_response.union(*(names_in(bar.operands[-1]) for bar in bars))
        others = [Name(column) for column in columns if column not in taken]
        if not columns:
            raise FormulaError("The . in the formula stands for the other columns, so it needs `data`.")
        right = replace_dots(right, _sum_of(others) if others else Literal(1.0, "1"))
    expansion = _Expansion(Formula(left, right))
    return expansion.result() if parts == 1 else expansion.in_parts(parts)


def updated(old: Terms, change: Any, reads_powers: bool = False) -> Terms:
    """Apply a formula in which `.` stands for what was on that side before."""
    left, right = parse_formula(change)
    right = with_powers(right) if reads_powers else right
    if left is not None and old.response is not None:
        left = replace_dots(left, old.response, within_calls=True)
    if count := len(old.parts):
        rights = [
            replace_dots(new, own.formula.right) for new, own in zip(parts_of(right, count), old.parts, strict=True)
        ]
        return _Expansion(Formula(left or old.response, with_bars(rights))).in_parts(count)
    (right, beyond), (old_right, old_beyond) = split_at_bar(right), split_at_bar(old.formula.right)
    right = replace_dots(right, old_right)
    if beyond := replace_dots(beyond, old_beyond or Literal(0.0, "0")) if beyond else old_beyond:
        right = Infix((Group(right) if is_bar(right) else right, beyond), ("|",))
    return _Expansion(Formula(left or old.response, right)).result()


def _sum_of(nodes: Sequence[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Infix(tuple(nodes), ("+",) * (len(nodes) - 1))


def _is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "offset"


def _has_bar(node: Node) -> bool:
    return is_bar(node) or (not isinstance(node, Call) and any(map(_has_bar, node.children)))


class _Expansion:
    def __init__(self, formula: Formula) -> None:
        self.formula, self.intercept, self.products = formula, True, 0
        self.variables: dict[str, tuple[int, Node]] = {}
        self.bars: dict[str, tuple[Bar, str, int]] = {}  # each with what it was written as, and how many that stood for
        if formula.left:
            self.variable(formula.left)

    def in_parts(self, count: int) -> Terms:
        rights = parts_of(self.formula.right, count)
        found = [replace(self.result(right), formula=Formula(self.formula.left, right)) for right in rights]
        parts = tuple(replace(part, variables=found[-1].variables) for part in found)
        terms = tuple(sorted(dict.fromkeys(term for part in parts for term in part.terms), key=len))
        whole = replace(parts[-1], formula=self.formula, terms=terms, offsets=parts[0].offsets, parts=parts)
        return replace(whole, intercept=any(part.intercept for part in parts))

    def result(self, part: Node | None = None) -> Terms:
        right, beyond = split_at_bar(part or self.formula.right)
        terms, intercept = self.terms_in(right)
        absorbed = {tuple(n.text for n in each): each for each in (absorbed_factors(beyond) if beyond else ())}
        grouped = [*(self.random(*each) for each in list(self.bars.values())), *map(self.absorbed, absorbed.values())]
        nodes = [node for _, node in self.variables.values()]
        offsets = [term for term in terms if any(_is_offset(nodes[variable]) for variable in term)]
        for term in offsets:
            if len(term) > 1 and not all((v,) in offsets for v in term if _is_offset(nodes[v])):
                raise FormulaError(f"{':'.join(nodes[v].text for v in term)}: an offset cannot be in an interaction.")
        dropped = {*offsets, (0,)} if self.formula.left else set(offsets)
        return Terms(
            self.formula,
            tuple(nodes),
            tuple(term for term in terms if term not in dropped),
            tuple(nodes[term[0]] for term in offsets if len(term) == 1),
            intercept and not absorbed,
            repeats_response=self.formula.left is not None and (0,) in terms,
            grouped=tuple(grouped),
        )

    def terms_in(self, node: Node) -> tuple[list[tuple[int, ...]], bool]:
        """With whether there is an intercept."""
        self.intercept = True
        return sorted(map(variables_of, self.expand(node, adds=True)), key=len), self.intercept

    def bar(self, node: Infix, adds: bool) -> None:
        if len(node.operands) > 2 or any(map(is_bar, node.operands[0].walk())):
            raise FormulaError(f"({node.text}) has more than one bar. Write each random effect as (x | g).")
        columns = [node.operands[0]]
        if node.symbols[0] == "||":
            own = _Expansion(Formula(None, columns[0])).result()
            alone = (column_alone(parse_expression(own.spelt(term))) for term in range(len(own.terms)))
            columns = [*[Literal(1.0, "1")] * own.intercept, *alone] or columns
        bars = [Bar(each, factors) for factors in nested_factors(node.operands[1]) for each in columns]
        for each in bars:
            if adds:
                self.bars.setdefault(each.text, (each, exact_text(node), len(bars)))
            elif not self.bars.pop(each.text, None):
                raise FormulaError(f"({each.text}) cannot be taken out, since the formula does not have it.")

    def random(self, bar: Bar, written: str, parts: int) -> GroupedTerm:
        terms, intercept = self.terms_in(bar.columns)
        if not (terms or intercept) or any(map(_is_offset, bar.columns.walk())):
            raise FormulaError(f"({bar.text}) needs an intercept or a slope before its bar, and no offset.")
        is_whole = parts == sum(each[1] == written for each in self.bars.values())
        return GroupedTerm(
            self.factors(bar.factors), tuple(terms), intercept, bar.text, written if is_whole else bar.text
        )

    def absorbed(self, factors: tuple[Node, ...]) -> GroupedTerm:
        text = "^".join(map(exact_text, factors))
        return GroupedTerm(self.factors(factors), (), True, text, text, is_absorbed=True)

    def factors(self, nodes: tuple[Node, ...]) -> tuple[str, ...]:
        for node in nodes:
            self.variable(node)
        return tuple(node.text for node in nodes)

    def variable(self, node: Node) -> list[Term]:
        if "." in names_in(node):
            raise FormulaError(f"In {node.text}, . cannot stand for columns. Name them instead.")
        return [term_of([self.variables.setdefault(node.text, (len(self.variables), node))[0]])]

    def expand(self, node: Node, adds: bool) -> list[Term]:
        """The terms of a node. `adds` is false under a minus sign, which also reverses the meaning of 0 and 1."""
        node = ungrouped(node)
        match node:
            case Literal():
                if node.value not in (0, 1, None):
                    remedy = f"`{node.value}` for a column" if isinstance(node.value, str) else "I(...) for arithmetic"
                    raise FormulaError(f"{node.text} is not a term: only 0 and 1 are. Write {remedy}.")
                self.intercept = self.intercept if node.value is None else bool(node.value) == adds
                return []
            case Prefix(symbol="+" | "-"):
                terms = self.expand(node.operand, adds == (node.symbol == "+"))
                return terms if node.symbol == "+" else []
            case Infix() if is_bar(node):
                self.bar(node, adds)
                return []
            case Infix() if not {"//", "%"}.isdisjoint(node.symbols):
                raise FormulaError(f"In {node.text}, arithmetic stands among the terms. Write it inside I(...).")
            case Infix() if node.symbols[0] in ("+", "-"):
                return self.add_up(node, adds)
            case Infix() if TERM_OPERATORS.issuperset(node.symbols) and any(map(_has_bar, node.operands)):
                raise FormulaError(f"In {node.text}, a random effect is crossed. Add it by itself, as in + (x | g).")
            case Infix(symbols=("^",)):
                return self.power(self.expand(node.operands[0], adds), node)
            case Infix() if node.symbols[-1] in TERM_OPERATORS:
                return self.multiply_out(node, adds)
        return self.variable(node)

    def add_up(self, node: Infix, adds: bool) -> list[Term]:
        terms: dict[Term, None] = {}
        for symbol, operand in zip(("+", *node.symbols), node.operands, strict=True):
            for term in self.expand(operand, adds == (symbol == "+")):
                if symbol == "+":
                    terms.setdefault(term)
                else:
                    terms.pop(term, None)
            _check_count(len(terms))
        return list(terms)

    def multiply_out(self, node: Infix, adds: bool) -> list[Term]:
        # In x %% 2 %in% g, all up to the last arithmetic operator is one variable.
        head = max((place + 1 for place, symbol in enumerate(node.symbols) if symbol not in TERM_OPERATORS), default=0)
        terms = self.expand(Infix(node.operands[: head + 1], node.symbols[:head]) if head else node.operands[0], adds)
        for symbol, operand in zip(node.symbols[head:], node.operands[head + 1 :], strict=True):
            others = self.expand(operand, adds)
            if not terms or (not others and symbol == ":"):
                raise FormulaError(f"In {node.text}, one side of {symbol} has no terms. Write I(...) for arithmetic.")
            if symbol == "%in%" and others:
                symbol, others = ":", [term_of(variable for term in others for variable in variables_of(term))]
            terms = self.combine(symbol, terms, others) if others else terms
        return terms

    def power(self, terms: list[Term], node: Infix) -> list[Term]:
        exponent = ungrouped(node.operands[1])
        order = exponent.value if isinstance(exponent, Literal) else None
        if not (isinstance(order, float) and order >= 1 and order.is_integer()):
            raise FormulaError(
                f"In {node.text}, ^ crosses terms, so it needs a whole number. Write I({node.text}) for a power."
            )
        crossed = terms
        for _ in range(int(min(order, len(terms))) - 1):
            wider: dict[Term, None] = {}
            for term in terms:
                wider.update(dict.fromkeys(self.combine(":", [term], crossed)))
                _check_count(len(wider))
            crossed = list(wider)
        return crossed

    def combine(self, symbol: str, left: list[Term], right: list[Term]) -> list[Term]:
        products = len(right) * (1 if symbol == "/" else len(left))
        self.products += products + len(left)
        if self.products > limits.TERM_PRODUCTS or products > 10 * limits.TERMS:
            _check_count(limits.TERMS + 1)
        terms = combine(symbol, left, right)
        _check_count(len(terms))
        if max(len(term.factors) for term in terms) > limits.TERM_ORDER:
            raise LimitError(f"A term has more variables than the limit of {limits.TERM_ORDER}. Cross fewer of them.")
        return terms


def _check_count(terms: int) -> None:
    if terms > limits.TERMS:
        raise LimitError(
            f"The formula expands past the limit of {limits.TERMS:,} terms. "
            "Cross fewer variables, or for the lasso give a matrix, as in glmnet(x, y)."
        )
