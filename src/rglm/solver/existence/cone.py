"""The cone of directions d with G d >= 0, where each row of G is one constraint."""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array

_TOLERANCE = 1e-8  # the distance of a unit vector from the cone that counts as none
_VIOLATED = 1e-12  # a unit constraint that fails by more than rounding
_DEPENDENT = 1e-13  # a singular value at which binding constraints repeat each other


def unit_rows(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def nearest_in_cone(target: Array, constraints: Array) -> tuple[Array, Array]:
    """The projection of `target` on the cone, and the constraints that bind. It is a non-negative least squares."""
    from scipy.optimize import nnls  # slow to import, and only separated fits need it

    if not len(constraints):
        return target, constraints
    multipliers, _ = nnls(constraints.T, -target, maxiter=50 * sum(constraints.shape))
    binding = constraints[multipliers > 0]
    nearest = target + multipliers @ constraints
    if len(binding):  # large multipliers leave rounding in the binding constraints
        nearest -= np.linalg.lstsq(binding, binding @ nearest, rcond=_DEPENDENT)[0]
    return nearest, binding


def is_positive_throughout(functions: Array, constraints: Array) -> Array:
    """Which linear functions are positive all through the cone: those that are non-negative sums of constraints.

    The constraints come tightest first. Each one that is solved settles many other functions as well.
    """
    functions = unit_rows(functions)
    verdict = _is_sum_of(functions, constraints)
    if len(constraints) <= constraints.shape[1]:  # the cone is simplicial, so that test is necessary too
        return verdict
    undecided = np.flatnonzero(~verdict)
    tightest = constraints[: 50 + 20 * constraints.shape[1]]
    while len(undecided):
        first, others = undecided[0], undecided[1:]
        witness, binding = nearest_in_cone(-functions[first], tightest)
        if np.linalg.norm(witness) > _TOLERANCE and (constraints @ witness).min() < -_VIOLATED:
            witness, binding = nearest_in_cone(-functions[first], constraints)
        if np.linalg.norm(witness) <= _TOLERANCE:
            settled = _is_sum_of(functions[others], binding)
            verdict[first] = verdict[others[settled]] = True
        else:
            settled = functions[others] @ witness < -_TOLERANCE * np.linalg.norm(witness)
        undecided = others[~settled]
    return verdict


def _is_sum_of(functions: Array, constraints: Array) -> Array:
    """Sufficient in general, and necessary if the constraints are linearly independent."""
    inverse = np.linalg.pinv(constraints[: 2 * constraints.shape[1]])
    amounts = np.maximum(functions @ inverse, 0)
    return np.linalg.norm(amounts @ constraints[: inverse.shape[1]] - functions, axis=1) <= _TOLERANCE
