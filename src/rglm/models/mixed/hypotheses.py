"""What the tests of types I, II and III of a term ask of the coefficients, in any coding of the factors.

SAS Institute (1978), Technical Report R-101, "Tests of hypotheses in fixed-effects linear models".
"""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array
from rglm.blocks.layout import as_dense
from rglm.design.design import Design
from rglm.design.materializer import columns_by_cell
from rglm.model.fit import Fit
from rglm.solver.algebra import root_by_qr, triangle


def containing(design: Design, term: int) -> list[int]:
    """The terms that are this one crossed with more factors."""
    own, is_factor = set(design.terms.terms[term]), [bool(each and each.contrast) for each in design.variables]
    return [
        n
        for n, other in enumerate(design.terms.terms)
        if own < set(other) and all(is_factor[v] for v in set(other) - own)
    ]


def columns_root(fit: Fit) -> Array:
    """Its columns have the cross-products of the model matrix."""
    return root_by_qr(fit.observations.counted, lambda block: np.ones(len(block)))


def filled_cells_root(fit: Fit, term: int) -> Array | None:
    """The same for one row in each cell that has any, among the factors that a term is crossed with.

    With empty cells, type III is type II on these. It is None if numbers are involved.
    """
    design, terms = fit.design, fit.design.terms.terms
    places = {place for other in (term, *containing(design, term)) for place in terms[other]}
    if not all((variable := design.variables[place]) and variable.contrast for place in places):
        return None
    is_own = np.array([*(places.issuperset(other) for other in terms), True])[design.assign]
    rows = fit.observations.counted.reduce(
        lambda block: np.unique(block.matrix().T * is_own, axis=0), lambda a, b: np.unique(np.vstack([a, b]), axis=0)
    )
    return np.vstack([rows, np.diag(1.0 * ~is_own)])


def in_order(design: Design, root: Array, aliased: Array, term: int, later: list[int]) -> Array:
    """What a term adds to all but the `later` ones."""
    rank = np.where(design.assign == term, 1, 2 * np.isin(design.assign, later))
    order = np.flatnonzero(~aliased)[np.argsort(rank[~aliased], kind="stable")]
    rows, functions = triangle(root[:, order]), np.zeros((len(order), len(aliased)))
    functions[:, order] = rows / rows.diagonal()[:, None]
    return functions[rank[order] == 1]


def on_average(design: Design, term: int) -> Array:
    """A term's own coefficients, averaged with equal weights over the factors that it is crossed with."""
    columns, own = design.plan.columns, np.flatnonzero(design.assign == term)
    functions = np.eye(len(columns))[own]
    for other in np.flatnonzero(np.isin(design.assign, containing(design, term))):
        shares = np.ones(len(own))
        for variable, which, by_contrasts in columns[other].parts:
            parts = [next((part for part in columns[place].parts if part[0] == variable), None) for place in own]
            if not (described := design.variables[variable]) or not described.contrast:
                shares *= [part is not None and part[1] == which for part in parts]
                continue
            values = as_dense(columns_by_cell(((described, by_contrasts),)))[:, which]
            if parts[0] is None:
                shares *= values.mean()
                continue
            coding = as_dense(columns_by_cell(((described, parts[0][2]),)))
            basis = np.column_stack([coding, np.ones(len(coding))]) if parts[0][2] else coding
            shares *= np.linalg.lstsq(basis, values)[0][[part[1] for part in parts if part]]
        functions[:, other] = np.where(np.abs(shares) > 1e-12, shares, 0)
    return functions
