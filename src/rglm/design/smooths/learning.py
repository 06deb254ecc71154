"""Learning a smooth from the rows that are fitted. Everything that it needs of them adds up over partitions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.source import add_each
from rglm.design.interpreter import Scope
from rglm.design.smooths.bases import Basis, Piecewise
from rglm.design.smooths.calls import SmoothCall, plain_name
from rglm.design.smooths.options import MarginOptions, Options, options_of
from rglm.design.smooths.penalties import Penalty, centring, diagonalised
from rglm.design.smooths.smooth import Smooth, covariate
from rglm.design.smooths.splines import MOST_KNOTS, Spline, cubic, difference_penalised, thin_plate
from rglm.errors import ArgumentError, DataError
from rglm.rlang.blame import blaming
from rglm.rlang.levels import learn_levels
from rglm.rlang.state import Learner, each
from rglm.rlang.values import Factor, Logical, Matrix, Vector, labelled
from rglm.threads import ordered_map

_MOST_DISTINCT = 200_000  # beyond this, knots come from a sample of the distinct values
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Smoothing:
    """gam's arguments that shape the bases."""

    selects: bool = False
    knots: Mapping[str, Sequence[float]] | None = None


def learn_smooth(
    call: SmoothCall, smoothing: Smoothing, scope: Scope, values: Mapping[str, Vector | Matrix], counted: Array | None
) -> Smooth:
    learn, levels = Learner(scope.state, ("model", "smooth", str(call.place))), {}
    options = options_of(call, scope)
    is_random = options.margins[0].kind == "re"
    for node in call.inputs if is_random else filter(None, [call.by]):
        if isinstance(value := values[node.text], Factor | Logical):
            levels[node.text] = learn_levels(learn.part(node.text), value, labelled(value), counted)
    numeric = [node for node in call.covariates if node.text not in levels]
    points = np.array([_counted(node.text, values[node.text], counted) for node in numeric])
    skips_first = bool(call.by and getattr(values[call.by.text], "is_ordered", False))
    if is_random:
        width = math.prod(len(levels.get(node.text, "1")) for node in call.covariates)
        ridge = np.ones((1 - options.is_fixed, width))
        return Smooth(call, None, levels, skips_first, ridge, _given(options, ridge), None, np.zeros((0, 2)))
    ends = learn(
        "ends", lambda: np.column_stack([points.min(1, initial=np.inf), -points.max(1, initial=-np.inf)]), np.minimum
    )
    ranges, knots = ends * [1, -1], [(smoothing.knots or {}).get(plain_name(node)) for node in numeric]
    splines = each(lambda own: _spline(learn.part(str(own.covariates)), own, points, ranges, knots), options.margins)
    is_centred = call.by is None or call.by.text in levels
    basis, penalties, free, means = _joined(learn, call.function, options.margins, splines, points, ranges, is_centred)
    if means is not None:
        within, free = centring(means), max(free - 1, 0)
        basis = basis.times(within)
        penalties = [Penalty(within.T @ matrix @ within, min(rank, within.shape[1])) for matrix, rank in penalties]
    middle, steps = ranges.mean(axis=1, keepdims=True), np.diag(np.ptp(ranges, axis=1) / 2)
    slopes = np.subtract(*np.hsplit(basis(middle + np.hstack([steps, -steps])), 2))
    columns, diagonals = learn.state.derive((*learn.about, "axes"), lambda: diagonalised(penalties, free, slopes))
    if smoothing.selects and free:
        diagonals = np.vstack([diagonals, ~diagonals.any(axis=0)])
    diagonals = diagonals[: 0 if options.is_fixed else None]
    return Smooth(
        call, basis.times(columns), levels, skips_first, diagonals, _given(options, diagonals), columns, ranges
    )


def _counted(text: str, value: Vector | Matrix, counted: Array | None) -> Array:
    with blaming(text):
        return covariate(value) if counted is None else covariate(value)[counted]


def _given(options: Options, penalties: Array) -> Array:
    if options.given is None:
        return np.full(len(penalties), np.nan)
    if len(options.given) != len(penalties):
        raise ArgumentError(f"sp needs {len(penalties)} values, one for each penalty. A negative one is estimated.")
    return np.where(options.given < 0, np.nan, options.given)


def _spline(learn: Learner, options: MarginOptions, points: Array, ranges: Array, knots: Sequence[Any]) -> Spline:
    own, given, (kind, width, orders, _) = points[options.covariates], knots[options.covariates.start], options
    low, high = ranges[options.covariates.start]

    def made(sums: tuple[Array, Array, int]) -> Spline:
        distinct, centre = sums[0], sums[1] / sums[2]
        if (count := distinct.shape[1]) < (2 if kind == "ps" else width) or (np.ptp(distinct, axis=1) == 0).any():
            raise DataError(
                f"its covariates have {count} distinct value{'s' * (count > 1)}, and k is {width}. "
                + (f"Give k = {count} or less." if 3 <= count < width else "Write them as ordinary terms.")
            )
        if kind == "tp":
            chosen = distinct[:, np.unique(np.linspace(0, count - 1, MOST_KNOTS).round().astype(int))]
            return thin_plate(chosen, centre, width, orders[0])
        if kind == "ps":
            first, last = (low, high) if given is None else given
            return difference_penalised(first - 1e-3 * (last - first), last + 1e-3 * (last - first), width, *orders)
        if given is not None and len(given) == width:
            return cubic(np.sort(given), kind == "cc")
        values = np.union1d(distinct[0], [low, high, *(() if given is None else given)])
        return cubic(np.quantile(values, np.linspace(0, 1, width)), kind == "cc")

    if given is not None and len(given) not in {"cr": [width], "cc": [2, width], "ps": [2], "tp": []}[kind]:
        raise ArgumentError("knots takes k values for bs = 'cr' or 'cc', or the two ends for 'cc' or 'ps'.")

    def merged(left: Any, right: Any) -> Any:
        return _distinct(np.hstack([left[0], right[0]])), *add_each(left[1:], right[1:])

    return learn("spline", lambda: (_distinct(own), own.sum(axis=1), own.shape[1]), merged, made)


def _distinct(points: Array) -> Array:
    """In rising order. Of too many, those with the least hashes, which do not depend on the order of the rows."""
    points = np.sort(points) if len(points) == 1 else points[:, np.lexsort(points[::-1])]
    points = points[:, np.append(True, np.diff(points).any(axis=0))[: points.shape[1]]]
    if points.shape[1] <= _MOST_DISTINCT:
        return points
    hashes = reduce(lambda total, own: pd.util.hash_array(total ^ own), (points + 0.0).view(np.uint64), np.uint64(0))
    return points[:, np.sort(np.argpartition(hashes, _MOST_DISTINCT)[:_MOST_DISTINCT])]


def _moments(learn: Learner, name: str, basis: Callable[[Array], Array], points: Array) -> tuple[Array, Array]:
    """The mean of each column, and of its square."""

    def of_run(first: int) -> tuple[Array, Array, int]:
        columns = basis(points[:, first : first + _ROWS_AT_ONCE])
        return columns @ np.ones(columns.shape[1]), np.einsum("ij,ij->i", columns, columns), columns.shape[1]

    runs = range(0, max(points.shape[1], 1), _ROWS_AT_ONCE)
    sums, squares, rows = learn(name, lambda: reduce(add_each, ordered_map(of_run, runs)), add_each)
    return sums / rows, squares / rows


def _joined(
    learn: Learner,
    function: str,
    options: Sequence[MarginOptions],
    splines: list[Spline],
    points: Array,
    ranges: Array,
    is_centred: bool,
) -> tuple[Basis, list[Penalty], int, Array | None]:
    """The basis, its penalties, the dimension that they leave free, and the means if it is still to be centred."""
    if function == "s" and options[0].kind == "tp":  # each column has a mean square of 1
        means, squares = _moments(learn, "moments", splines[0].margin, points)
        margin, penalty, free = _changed(splines[0], np.diag(squares**-0.5))
        knots = (
            margin.centre + margin.scale * margin.knots[None]
            if isinstance(margin, Piecewise)
            else margin.centre[:, None] + margin.knots
        )
        penalty = _scaled(penalty, np.abs(margin(knots)).sum(axis=0).max())
        return (
            Basis((margin,)),
            [Penalty(penalty, len(penalty) - free)],
            free,
            means / np.sqrt(squares) if is_centred else None,
        )
    if function == "ti":
        sums = each(lambda j: _moments(learn, f"margin {j}", splines[j].margin, points[[j]])[0], range(len(splines)))
        splines = [_changed(own, centring(means), 1) for own, means in zip(splines, sums, strict=True)]
    if function != "s":
        splines = [
            _by_values(own, *ends) if kind in ("tp", "ps") else own
            for own, ends, (kind, *_) in zip(splines, ranges, options, strict=True)
        ]
    basis, identities = Basis(tuple(own.margin for own in splines)), [np.eye(own.margin.width) for own in splines]
    width = math.prod(map(len, identities))

    def largest_row() -> float:
        runs = range(0, points.shape[1], _ROWS_AT_ONCE)
        return max(
            (np.abs(basis(points[:, first : first + _ROWS_AT_ONCE])).sum(axis=0).max() for first in runs), default=0
        )

    size, penalties = learn("largest row", largest_row, max), []
    for j, (margin, penalty, free) in enumerate(splines):
        matrix = reduce(np.kron, [*identities[:j], penalty, *identities[j + 1 :]])
        penalties.append(Penalty(_scaled(matrix, size), width - free * width // margin.width))
    centres = _moments(learn, "moments", basis, points)[0] if is_centred and function != "ti" else None
    return basis, penalties, math.prod(own.free for own in splines), centres


def _changed(spline: Spline, matrix: Array, constraints: int = 0) -> Spline:
    return Spline(spline.margin.times(matrix), matrix.T @ spline.penalty @ matrix, max(spline.free - constraints, 0))


def _by_values(spline: Spline, low: float, high: float) -> Spline:
    """In a product, each coefficient is the margin's value at a point, so that each penalty is an average curvature."""
    return _changed(spline, np.linalg.pinv(spline.margin(np.linspace(low, high, spline.margin.width)[None]).T))


def _scaled(penalty: Array, largest_row: float) -> Array:
    """So that a smoothing parameter has no units, and is on mgcv's scale."""
    return penalty * largest_row**2 / np.abs(penalty).sum(axis=0).max()
