"""A model with several linear predictors, without its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.joint import JointLayout, LinearPredictor, PlacedLayout
from rglm.design.design import Design
from rglm.design.response import RESPONSE_LEVELS
from rglm.errors import LimitError
from rglm.families.vector.family import Equation, Measure, VectorFamily, needs_one_predictor
from rglm.model.coefficients import Coefficients
from rglm.model.model import Conventions, Model
from rglm.model.sections import Section
from rglm.remembered import remembered
from rglm.rlang import limits
from rglm.solver.solution import Solution

CONSTANT = -2  # as a term


@dataclass(frozen=True, eq=False)
class JointCoefficients(Coefficients):
    def blocks(self, block: Block) -> list[Block]:
        layout = self._solution.layout
        assert isinstance(layout, JointLayout)
        return layout.blocks(block)

    def eta(self, block: Block, is_new: bool = True) -> Array:
        if not isinstance(block.layout, PlacedLayout):
            raise needs_one_predictor()
        return super().eta(block, is_new)


class Arrangement:
    """Which column of the model matrix each coefficient multiplies, and in which predictor."""

    def __init__(self, design: Design, family: VectorFamily) -> None:
        self.labels = design.facts.get(RESPONSE_LEVELS, ())
        self.equations, self.has_thresholds = family.equations(self.labels), family.classes == "ordinal"
        self.known = {column.parts: place for place, column in enumerate(design.plan.columns)}
        self.design, self.parts = design, [design.part(part) for part in range(family.formula_parts)]
        self.columns = [self._columns(each.part) for each in self.equations]
        sizes = [max(len(own), each.part is None) for own, each in zip(self.columns, self.equations, strict=True)]
        if sum(sizes) > limits.COLUMNS:
            raise LimitError(
                f"The model would have {sum(sizes):,} coefficients, and the limit is {limits.COLUMNS:,}. "
                "Merge some classes or levels."
            )
        self.places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        if self.has_thresholds:  # the first takes the intercept's part, and stands with the others
            self.places[0] = np.roll(self.places[0], 1)

    def _columns(self, part: int | None) -> Array:
        """A refit may lack some."""
        own = () if part is None else self.parts[part].plan.columns
        return np.array([self.known[column.parts] for column in own if column.parts in self.known], np.intp)

    @remembered
    def layout(self) -> JointLayout:
        predictors = []
        for each, columns, places in zip(self.equations, self.columns, self.places, strict=True):
            offsets = self.design.terms.offsets_of(each.part) if each.part else ()
            held = np.array(sorted(self.known[((place, 0, False),)] for place in offsets), np.intp)
            order = np.argsort(columns) if len(columns) else slice(None)
            predictors.append(LinearPredictor(each.part, columns[order], places[order], held))
        return JointLayout.of(self.design.layout, tuple(predictors), self.has_thresholds)

    @remembered
    def source_columns(self) -> Array:
        """For each coefficient, or -1 for a constant or a threshold."""
        found = np.full(self.layout.width, -1)
        for columns, places in zip(self.columns, self.places, strict=True):
            found[places[self.has_thresholds : len(columns)]] = columns[self.has_thresholds :]
        return found

    def names(self, of_columns: Sequence[str]) -> pd.Index:
        prefixes = np.repeat([each.name for each in self.equations], list(map(len, self.places))).tolist()
        names = [own + of_columns[c] if c >= 0 else own for own, c in zip(prefixes, self.source_columns, strict=True)]
        if self.has_thresholds:
            names[self.places[0][0]] = "|".join(self.labels[:2])
        return pd.Index(names)


class JointModel(Model):
    conventions = Conventions(
        predictions="response",
        residuals="response",
        nested_tests=("Chisq", "LRT"),
        robust_types=("HC0", "HC1", "HC"),
        remedy_for_separation="Merge levels, or use fewer terms",
    )
    shows_constants: ClassVar[bool] = False  # in vcov
    family: Any  # a VectorFamily
    largest_response: float

    @remembered
    def arrangement(self) -> Arrangement:
        return Arrangement(self.design, self.family)

    def coefficients_of(self, solution: Solution) -> Coefficients:
        arrangement = self.arrangement
        listed = np.count_nonzero(arrangement.source_columns >= 0)
        shown: dict[str, Any] = {"listed": listed, "covered": None if self.shows_constants else listed}
        return JointCoefficients(arrangement.names(list(self.design.names)), solution, **shown)

    def coefficients_from(self, record: dict[str, Any]) -> Coefficients:
        names, layout = self.arrangement.names(list(self.design.names)), self.arrangement.layout
        return self.coefficients_of(Coefficients.from_record(record, names, layout)._solution)

    def names_of_coefficients(self, of_columns: Array) -> Array:
        return self.arrangement.names(list(of_columns)).to_numpy(object)

    @property
    def equations(self) -> Sequence[Equation]:
        return self.arrangement.equations

    @property
    def measures(self) -> Mapping[str, Measure]:
        return self.family.measures(self.arrangement.labels)

    @remembered
    def assign(self) -> Array:
        return np.append(self.design.assign, CONSTANT)[self.arrangement.source_columns]

    @property
    def has_test_of_all_terms(self) -> bool:
        return False

    @property
    def errors_by_column(self) -> Array:
        errors = np.zeros(len(self.design.names) + 1)
        np.fmax.at(errors, self.arrangement.source_columns, self.coefficients.each.errors)
        return errors[:-1]

    @property
    def sections(self) -> Sequence[Section]:
        own = self.arrangement
        return [
            Section(own.parts[each.part], np.where(own.source_columns[places] < 0, -1, places), each)
            for each, places in zip(own.equations, own.places, strict=True)
            if each.part is not None
        ]
