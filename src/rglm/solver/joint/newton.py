"""Newton's method for a likelihood that may be flat, or curve the wrong way, in some directions."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import EPS, Array
from rglm.solver.algebra import cholesky, solve_with
from rglm.solver.irls import Descent, Run, iterate
from rglm.solver.joint.likelihood import JointLikelihood
from rglm.solver.likelihood import Point

LOST = 1e-14  # a curvature under this share of the largest is rounding
_NEGLIGIBLE, _MOST_STEPS = 1e-14, 200  # a fall in deviance, for each row
_LONGEST = 3.0  # of a step in a linear predictor
_SOUND = 1e-9  # the least pivot, as a share of the largest, to step by Cholesky


class Curvature(NamedTuple):
    root: Array | None
    matrix: Array


@dataclass(frozen=True, eq=False)
class Newton:
    likelihood: JointLikelihood
    free: Array | None = None  # orthonormal directions, if it may not move in all
    ridge: float = 0.0

    def at(self, beta: Array) -> Point:
        point = self.likelihood.at(beta)
        if not self.ridge:
            return point
        pull, gram = self.ridge * beta, np.asarray(point.gram) + self.ridge * np.eye(len(beta))
        return replace(point, objective=point.objective + float(pull @ beta), score=point.score - pull, gram=gram)

    def root(self, point: Point) -> Curvature | None:
        if not point.is_valid:
            return None
        matrix = np.asarray(point.gram if self.free is None else self.free.T @ point.gram @ self.free)
        root = cholesky(matrix) if len(matrix) else None
        is_sound = root is not None and root.diagonal().min() ** 2 > _SOUND * matrix.diagonal().max()
        return Curvature(root if is_sound else None, matrix)

    def step(self, curvature: Curvature, point: Point) -> Array:
        likelihood, score = self.likelihood, point.score if self.free is None else point.score @ self.free
        if curvature.root is not None:
            step = solve_with(curvature.root, score)
        else:
            values, axes = np.linalg.eigh(curvature.matrix)
            pulls = score @ axes
            least = np.abs(pulls) / (_LONGEST * math.sqrt(likelihood.rows) + np.abs(point.beta).max(initial=0))
            step = axes @ (pulls / np.maximum(np.abs(values), least + LOST * np.abs(values).max(initial=1e-100)))
        step = step if self.free is None else self.free @ step
        if likelihood.family.is_concave or step @ step <= _LONGEST**2:  # no row moves further than the step is long
            return step
        # A long step could land on a plateau, such as that where there are no excess zeros, and never come back.
        return step / max(likelihood.stride(point.beta, step, _LONGEST), 1)

    def climb(
        self, start: Array | Point, negligible: float | None = None, most: int = _MOST_STEPS
    ) -> Run[Point, Curvature]:
        point, rows = start if isinstance(start, Point) else self.at(start), self.likelihood.rows
        rounding = 100 * EPS * (abs(point.objective) + rows)
        return iterate(self, point, Descent(negligible or _NEGLIGIBLE * rows, rounding), most)
