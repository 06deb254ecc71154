"""Functions of some covariates that give a row for each column of a basis."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.remembered import remembered

_CELLS_FOR_EACH_KNOT, _ENTRIES_AT_ONCE = 8, 2**17


@dataclass(frozen=True, eq=False)
class Piecewise:
    """Polynomials between knots, and beyond both ends. A row costs the same however many knots there are."""

    centre: float
    scale: float
    knots: Array  # these and the origins are in the units that the centre and the scale give
    origins: Array
    coefficients: Array  # by piece, power and column
    is_cyclic: bool = False

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[2])

    def __call__(self, points: Array) -> Array:
        x, (count, order, width) = (points[0] - self.centre) / self.scale, self.coefficients.shape
        if self.is_cyclic:
            x = self.knots[0] + (x - self.knots[0]) % (self.knots[-1] - self.knots[0])
        pieces = self._pieces(x)
        powers, places = np.ones((len(x), order)), np.empty((len(x), order), np.int32)
        x, places[:, 0] = x - self.origins[pieces], order * pieces
        for power in range(1, order):
            powers[:, power], places[:, power] = powers[:, power - 1] * x, places[:, 0] + power
        starts = np.arange(0, order * len(x) + 1, order, dtype=np.int32)
        rows = sparse.csr_array((powers.ravel(), places.ravel(), starts), (len(x), count * order))
        return (rows @ self.coefficients.reshape(-1, width)).T

    @remembered
    def _guesses(self) -> tuple[Array, Array]:
        cells = np.linspace(self.knots[0], self.knots[-1], _CELLS_FOR_EACH_KNOT * len(self.knots) + 1)
        return np.searchsorted(self.knots, cells, "right"), np.concatenate([[-np.inf], self.knots, [np.inf]])

    def _pieces(self, x: Array) -> Array:
        """A table of equal cells finds most of them, several times faster than a search."""
        (table, ends), knots = self._guesses, self.knots
        pieces = table.take(((x - knots[0]) * ((len(table) - 1) / (knots[-1] - knots[0]))).astype(np.intp), mode="clip")
        missed = np.flatnonzero((x < ends.take(pieces)) | (x >= ends[1:].take(pieces)))
        pieces[missed] = np.searchsorted(knots, x[missed], "right")
        return pieces

    def times(self, matrix: Array) -> Self:
        combined = self.coefficients.reshape(-1, self.width) @ matrix
        return replace(self, coefficients=combined.reshape(*self.coefficients.shape[:2], -1))


@dataclass(frozen=True, eq=False)
class Radial:
    """A thin plate spline of several covariates: a function of the distance from each knot, and a polynomial."""

    centre: Array
    knots: Array
    order: int  # of the derivatives that are penalised
    coefficients: Array  # for each knot, and then for each monomial

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[1])

    def __call__(self, points: Array) -> Array:
        points, size = points - self.centre[:, None], max(_ENTRIES_AT_ONCE // self.knots.shape[1], 1)
        runs = (points[:, first : first + size] for first in range(0, max(points.shape[1], 1), size))
        radial, polynomial = np.split(self.coefficients, [self.knots.shape[1]])
        curved = np.hstack([radial.T @ green(self.knots, run, self.order) for run in runs])
        return curved + polynomial.T @ monomials(points, self.order)

    def times(self, matrix: Array) -> Self:
        return replace(self, coefficients=self.coefficients @ matrix)


Margin = Piecewise | Radial


@dataclass(frozen=True, eq=False)
class Basis:
    """One margin, or combinations of the products of several, each of one covariate."""

    margins: tuple[Margin, ...]
    combination: Array | None = None

    def __call__(self, points: Array) -> Array:
        if len(self.margins) == 1:
            return self.margins[0](points)
        columns = self.margins[0](points[:1])
        for margin, x in zip(self.margins[1:], points[1:], strict=True):
            columns = (columns[:, None] * margin(x[None])).reshape(len(columns) * margin.width, -1)
        return columns if self.combination is None else self.combination.T @ columns

    def times(self, matrix: Array) -> Basis:
        if len(self.margins) == 1:
            return Basis((self.margins[0].times(matrix),))
        return Basis(self.margins, matrix if self.combination is None else self.combination @ matrix)

    def to_record(self) -> dict[str, Any]:
        margins = [{name: value for name, value in vars(each).items() if name[0] != "_"} for each in self.margins]
        return {"margins": margins, "combination": self.combination}

    @staticmethod
    def from_record(record: dict[str, Any]) -> Basis:
        margins = (Radial(**each) if "order" in each else Piecewise(**each) for each in record["margins"])
        return Basis(tuple(margins), record["combination"])


def green(knots: Array, points: Array, order: int) -> Array:
    """The thin plate spline's function of distance, for each knot and each point, up to a positive constant."""
    dimension, power = len(knots), order - len(knots) / 2
    if dimension % 2:
        squares = np.asarray(sum((knot[:, None] - x) ** 2 for knot, x in zip(knots, points, strict=True)))
        return squares**power * math.copysign(1, math.gamma(-power))
    # One product gives the squared distances. Its rounding would show only under a square root.
    left = np.vstack([-2 * knots, (knots**2).sum(axis=0), np.ones(knots.shape[1])])
    squares = left.T @ np.vstack([points, np.ones(points.shape[1]), (points**2).sum(axis=0)])
    values = np.log(np.maximum(squares, 1e-300, out=squares))
    values *= squares if power == 1 else squares**power
    return values if (order + dimension // 2) % 2 else np.negative(values, out=values)


def monomials(points: Array, order: int) -> Array:
    """Of every degree below the order, with the first covariate's power varying fastest."""
    powers = (each[::-1] for each in itertools.product(range(order), repeat=len(points)) if sum(each) < order)
    return np.array([np.prod(points ** np.array(each)[:, None], axis=0) for each in powers])
