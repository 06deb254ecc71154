"""An R expression of the data's columns that is no part of the model, such as the weights of new rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rglm.caller import user_names
from rglm.data.table import Table
from rglm.design.bindings import Bindings, bind
from rglm.design.interpreter import Scope
from rglm.rlang.parser import column_or_expression
from rglm.rlang.state import State
from rglm.rlang.syntax import Node
from rglm.rlang.values import Matrix, Vector


@dataclass(frozen=True)
class Expression:
    node: Node
    bindings: Bindings
    extras: Mapping[str, Vector | Matrix]

    @staticmethod
    def of(text: str, table: Table, names: Mapping[str, Any] | None = None) -> Expression:
        node = column_or_expression(text, table)
        bindings, table = bind([node], table, user_names() if names is None else names, Bindings())
        return Expression(node, bindings, table.extras)

    def values(self, table: Table) -> Vector | Matrix:
        return Scope(table.with_extras(self.extras), self.bindings, State()).variables([self.node])[0]
