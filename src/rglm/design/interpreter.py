"""Evaluating an expression's tree on a table. Nothing is ever handed to `eval`."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.data.column_types import ColumnType
from rglm.data.table import Table
from rglm.design.bindings import Bindings, language_name, names_used, unquoted_option
from rglm.design.own_functions import call_own
from rglm.errors import DataError, FormulaError, suggestion
from rglm.rlang import operators
from rglm.rlang.blame import blaming
from rglm.rlang.contrasts import Contrast
from rglm.rlang.decimals import FULL_WIDTH, as_decimals, width_of
from rglm.rlang.functions.registry import FUNCTIONS  # which its package fills
from rglm.rlang.state import Learner, State, each
from rglm.rlang.syntax import Call, Group, Infix, Literal, Name, Node, Prefix, names_in
from rglm.rlang.times import counted
from rglm.rlang.values import Logical, Matrix, Value, Vector, taken, text_of
from rglm.threads import in_batches

MANY_ROWS = 50_000  # from here on, threads repay their cost
# Where the result jumps, the eighth digit of a float32 can decide it. Elsewhere it is not worth the time to round.
_JUMPING_SYMBOLS = {"<", ">", "<=", ">=", "==", "!=", "%in%", "%%", "%/%", "in", "not in", "%", "//"}
_JUMPING_FUNCTIONS = {"round", "floor", "ceiling", "trunc", "sign", "as.integer", "as.logical", "cut"}
LABELLING_FUNCTIONS = {"factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "droplevels", "addNA"}
LABELLING_FUNCTIONS |= {"interaction", "as.character", "paste", "paste0"}


class Scope:
    def __init__(self, table: Table, bindings: Bindings, state: State, subset: Node | None = None) -> None:
        """Given a `subset`, the functions in every other expression see only its rows."""
        self.table, self.bindings, self.state, self.subset = table, bindings, state, subset
        self.prefix = ""  # of the names of facts
        self.columns: dict[str, Vector | Matrix] = {}
        self.narrow = {key: width_of(v) for key, v in bindings.constants.items() if width_of(v) < FULL_WIDTH}
        self.decimal_width = FULL_WIDTH  # below that, numbers are read as the decimals that such floats stand for

    def variables(self, nodes: Iterable[Node]) -> list[Vector | Matrix]:
        """Evaluate expressions that must each have a value for every row."""
        nodes = tuple(nodes)
        if self.subset is None or all(isinstance(node, Name) for node in nodes):
            self._load(nodes)
            return each(self._variable, nodes)
        self._load((*nodes, self.subset))
        whole = copy.copy(self)
        whole.prefix = "subset: "  # its own sd(x) is that of all the rows
        condition = whole._variable(self.subset)
        computed = [node for node in nodes if not (isinstance(node, Name) or node is self.subset)]
        within = self._within(condition, computed) if computed else self

        def variable(node: Node) -> Vector | Matrix:
            return condition if node is self.subset else (self if isinstance(node, Name) else within)._variable(node)

        return each(variable, nodes)

    def _within(self, condition: Value, nodes: Sequence[Node]) -> Scope:
        """A scope that has learnt from the chosen rows, and in which each other row repeats one of those."""
        is_chosen = condition.truth == 1 if isinstance(condition, Logical) else np.ones(len(self.table), bool)
        rows = np.flatnonzero(is_chosen)
        if len(rows) or self.state.rows == "partition":
            each(self._of_rows(rows, nodes)._variable, nodes)
        if len(rows):
            return self._of_rows(np.where(is_chosen, np.arange(len(is_chosen)), rows[0]), nodes)
        lenient = copy.copy(self)  # none of these rows will be used, so any level will do
        lenient.state = replace(self.state, unseen=[])
        return lenient

    def _of_rows(self, rows: Array, nodes: Sequence[Node]) -> Scope:
        scope, used = copy.copy(self), {name for node in nodes for name in names_in(node)}
        scope.table = Table(None, self.table.index[rows])
        scope.columns = {name: taken(value, rows) for name, value in self.columns.items() if name in used}
        return scope

    def _load(self, nodes: tuple[Node, ...]) -> None:
        names = [name for name in names_used(nodes) if name.key in self.bindings.columns]
        read = in_batches(self._read, names, parallel=len(self.table) >= MANY_ROWS)
        each(self._conform, zip(names, read, strict=True))

    def _read(self, name: Name) -> Vector | Matrix:
        if name.owner and self.state.rows == "new":
            raise FormulaError(
                f"{name.text} is tied to the data frame '{name.owner}', so it cannot follow new data. "
                f"Fit the model with '{name.name}' and data={name.owner} instead."
            )
        if name.key not in self.table:
            raise DataError(f"The new data have no column '{name.key}'. {suggestion(name.key, self.table.names)}")
        with blaming(name.key):
            return self.table.column(name.key)

    def _conform(self, column: tuple[Name, Vector | Matrix]) -> None:
        name, value = column
        own = ColumnType.of(value)
        learnt = self.state.learn(("column", name.key), lambda: own, ColumnType.merge)
        if own is not learnt and own != learnt:
            with blaming(name.key, [value], self.table.index):
                if name.key not in self.table.extras:  # where effects put their own counts of days
                    learnt.refuse_numbers_for_dates(own)
                value = learnt.conform(value, self.state.unseen)
        if (width := min(own.width, learnt.width)) < FULL_WIDTH:
            self.narrow[name.key] = width
        self.columns[name.key] = value

    def _variable(self, node: Node) -> Vector | Matrix:
        if isinstance(node, Name) and node.key in self.columns:
            return self.columns[node.key]
        value = self.evaluate(node)
        if value is None or isinstance(value, Contrast):
            raise FormulaError(f"'{node.text}' is not a variable: it has no value for each row.")
        if len(value) != len(self.table):
            raise DataError(f"'{node.text}' has {len(value)} values, but the data have {len(self.table)} rows.")
        if self.state.rows != "all" and not self.varies(node):
            raise FormulaError(f"'{node.text}' does not come from the data, so it cannot follow other rows.")
        return value

    def varies(self, node: Node) -> bool:
        """Whether an expression has a value for each row, and is not a constant or a summary."""
        if isinstance(node, Name):
            return node.key in self.bindings.columns
        if isinstance(node, Call) and node.function not in self.bindings.functions:
            return not FUNCTIONS[str(language_name(node))].summarises and any(map(self.varies, node.children))
        return any(map(self.varies, node.children))

    def evaluate(self, node: Node) -> Value:
        match node:
            case Name():
                value = self.columns[node.key] if node.key in self.columns else self.bindings.constants[node.key]
                return as_decimals(value, self.decimal_width) if self.decimal_width < FULL_WIDTH else value
            case Literal():
                return as_decimals(_literal(node), self.decimal_width)
            case Group():
                return self.evaluate(node.inner)
        if self.narrow and (width := self._width_for(node)) < self.decimal_width:
            scope = copy.copy(self)
            scope.decimal_width = width
            return scope.evaluate(node)
        with blaming(node.text, self._columns_in(node), self.table.index):
            if isinstance(node, Prefix):
                return operators.prefix(node.symbol, self.evaluate(node.operand))
            if isinstance(node, Infix):
                return self._infix(node)
            assert isinstance(node, Call)
            return self._call(node)

    def _columns_in(self, node: Node) -> Iterator[Vector | Matrix]:
        yield from (self.columns[name] for name in names_in(node) if name in self.columns)

    def _width_for(self, node: Node) -> int:
        if isinstance(node, Call):
            name = language_name(node)
            jumps = node.function in self.bindings.functions or name in _JUMPING_FUNCTIONS | LABELLING_FUNCTIONS
        else:
            jumps = isinstance(node, Infix) and not _JUMPING_SYMBOLS.isdisjoint(node.symbols)
        return min([FULL_WIDTH, *(self.narrow.get(name, FULL_WIDTH) for name in names_in(node) if jumps)])

    def _learner(self, node: Node, by_row: tuple[bool, ...]) -> Learner:
        """A median of decimals is not quite that of the floats, and it must tie with the decimals."""
        learn = Learner(self.state, ("expression", node.text), by_row, self.prefix)
        return learn.part("decimals") if self.decimal_width < FULL_WIDTH and self._was_narrow(node) else learn

    def _was_narrow(self, node: Node) -> bool:
        """In the fit, since new rows of another width must find the same facts."""
        types = (self.state.facts.get(("column", name)) for name in names_in(node))
        return any(learnt and learnt.width < FULL_WIDTH for learnt in types)

    def _infix(self, node: Infix) -> Value:
        value, varies = self.evaluate(node.operands[0]), self.varies(node.operands[0])
        for place, (symbol, operand) in enumerate(zip(node.symbols, node.operands[1:], strict=True), 1):
            by_row = (varies, self.varies(operand))
            learn = self._learner(node, by_row).part(f"operator {place}")
            value, varies = operators.infix(symbol, value, self.evaluate(operand), learn), any(by_row)
        return value

    def _call(self, node: Call) -> Value:
        option = unquoted_option(node)
        values = each(lambda child: text_of([child.text]) if child is option else self.evaluate(child), node.arguments)
        by_row = tuple(child is not option and self.varies(child) for child in node.arguments)
        learn = self._learner(node, by_row)
        if node.function in self.bindings.functions:
            # A column reaches the user's function as they gave it, and a difference of times as R's number.
            values = [v if isinstance(n, Name) else counted(v) for v, n in zip(values, node.arguments, strict=True)]
            return call_own(self.bindings.functions[node.function], values, node.keywords, learn)
        pairs = zip(node.keywords, node.arguments, strict=True)
        names = [
            keyword or (child.name if isinstance(child, Name) and not child.owner else "") for keyword, child in pairs
        ]
        return FUNCTIONS[str(language_name(node))](values, node.keywords, names, learn)


def _literal(node: Literal) -> Value:
    value = node.value
    if value is None or isinstance(value, str):
        return None if value is None else text_of([value])
    is_logical = isinstance(value, bool) or (math.isnan(value) and node.text == "NA")
    return Logical(np.array([float(value)])) if is_logical else np.array([value])
