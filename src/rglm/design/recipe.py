"""All that the user said about which rows and columns make the model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rglm.data.columns import is_scalar
from rglm.data.table import Table
from rglm.design.bindings import Bindings, bind, table_from_outside
from rglm.design.smooths.learning import Smoothing
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, choose, suggestion
from rglm.rlang.contrasts import Contrast, as_contrast
from rglm.rlang.parser import column_or_expression
from rglm.rlang.syntax import Name, Node

PER_ROW_ARGUMENTS = {name: Name(f"({name})") for name in ("weights", "subset", "offset")}
_NOTHING_KEPT = Bindings()


@dataclass(frozen=True, eq=False)
class Recipe:
    terms: Terms
    arguments: Mapping[str, Node] = field(default_factory=dict)  # weights, subset and offset
    na_action: str = "omit"
    contrasts: Mapping[str, Contrast] = field(default_factory=dict)
    bindings: Bindings = field(default_factory=Bindings)
    complete_in: tuple[Node, ...] = ()  # not in the model, but a row in which one is missing is dropped all the same
    smoothing: Smoothing | None = None
    first_subset: Node | None = None  # the subset, if as in fixest it comes before functions such as `scale`

    @property
    def nodes(self) -> list[Node]:
        return [*self.terms.evaluated, *self.arguments.values(), *self.complete_in]

    @property
    def predictors(self) -> list[Node]:
        """What the linear predictor is made of."""
        terms = self.terms
        return [*terms.inputs(terms.variables[place] for place in terms.described), *terms.grouping, *self.offsets]

    @property
    def replayed(self) -> list[Node]:
        """All that may be evaluated on new rows."""
        return [*filter(None, [self.terms.response]), *self.predictors]

    @property
    def needed(self) -> list[Node]:
        """All but the variables whose only effect is to drop the rows in which they are missing."""
        return [*self.replayed, *self.arguments.values()]

    @property
    def offsets(self) -> list[Node]:
        return [*self.terms.offsets, *([self.arguments["offset"]] if "offset" in self.arguments else [])]

    def label(self, node: Node) -> str:
        """What to call an expression in a message."""
        if isinstance(node, Name):
            return next((name for name, hidden in PER_ROW_ARGUMENTS.items() if hidden.key == node.key), node.key)
        return node.text


def make_recipe(
    terms: Terms,
    table: Table | None,
    outside: Mapping[str, Any],
    *,
    per_row: Mapping[str, Any],
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    kept: Bindings = _NOTHING_KEPT,
    complete_in: tuple[Node, ...] = (),
    smoothing: Smoothing | None = None,
    subsets_first: bool = False,
) -> tuple[Recipe, Table]:
    """Settle names and arguments. Values given for each row join the table as columns of their own."""
    arguments = {name: _expression(name, given, table) for name, given in per_row.items() if given is not None}
    terms = terms.with_smooths if smoothing else terms
    recipe = Recipe(terms, arguments, _na_action(na_action), _contrasts(contrasts, terms), kept, complete_in, smoothing)
    table = table_from_outside(recipe.nodes, outside) if table is None else table
    for name, node in arguments.items():
        if not isinstance(per_row[name], str | Node):
            table = with_values(table, node, per_row[name], name)
    options = (node for each in terms.smooths for node in each.options.values())
    bindings, table = bind([*recipe.nodes, *options], table, outside, kept)
    return replace(recipe, bindings=bindings, first_subset=arguments.get("subset") if subsets_first else None), table


def _expression(name: str, given: Any, table: Table | None) -> Node:
    if isinstance(given, str):
        return column_or_expression(given, () if table is None else table)
    return given if isinstance(given, Node) else PER_ROW_ARGUMENTS[name]


def with_values(table: Table, node: Node, values: Any, what: str) -> Table:
    assert isinstance(node, Name)
    if what == "offset" and is_scalar(values):
        values = [values] * len(table)
    return table.with_extras({node.key: table.per_row(values, what)})


def _na_action(given: Any) -> str:
    short = given.removeprefix("na.").removeprefix("na_") if isinstance(given, str) else given
    return choose("na_action", short, ("omit", "exclude", "fail"))


def _contrasts(given: Mapping[str, Any] | None, terms: Terms) -> dict[str, Contrast]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ArgumentError("contrasts must be a dict, such as {'tension': 'contr.sum'}.")
    coded = (
        node for place, node in enumerate(terms.variables) if place in terms.described or node not in terms.grouping
    )
    labels = {node.key if isinstance(node, Name) else node.text: node.text for node in coded}
    labels |= {label: label for label in labels.values()}
    for name in given:
        if name not in labels:
            raise ArgumentError(
                f"contrasts names '{name}', which is not in the formula's terms. {suggestion(name, labels)}"
            )
    return {labels[name]: value if isinstance(value, Contrast) else as_contrast(value) for name, value in given.items()}
