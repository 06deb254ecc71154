"""One pass over the rows of a model with several linear predictors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.joint import JointLayout, LinearPredictor
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source, add_each
from rglm.families.vector.family import VectorFamily
from rglm.solver.algebra import accurate_root, cholesky, gram_of, inverse_of
from rglm.solver.aliasing import Basis, NullSpace, find_basis, is_plainly_sound
from rglm.solver.likelihood import Point
from rglm.solver.totals import Totals

_FEW_CODED = 8  # so few columns of factors are cheaper as numbers, when there are several products to make


class Term(NamedTuple):
    """A predictor as the solver sees it."""

    span: slice  # of the solver's coefficients
    to_block: Array  # from those to the coefficients of a block's columns or, for a constant, to its value
    offset: Array | None  # as coefficients of a block's columns
    part: int | None

    def change(self, block: Block, step: Array) -> Array:
        own = self.to_block @ step[self.span]
        return np.full(len(block), own[0]) if self.part is None else block.times(own)

    def offset_of(self, block: Block) -> Any:
        if self.offset is not None:
            return block.times(self.offset)
        return block.offset if self.part == 0 and block.offset is not None else 0.0

    def sums(self, block: Block, values: Array) -> Array:
        own = values.sum(keepdims=True) if self.part is None else block.products(None, values).vector()
        return own @ self.to_block


@dataclass(frozen=True, eq=False)
class JointLikelihood:
    """Its coefficients are those of orthonormal columns, so a curvature is a mean weight, whatever the units."""

    source: Source
    family: VectorFamily
    terms: tuple[Term, ...]
    axes: Array  # from its coefficients to beta
    null: NullSpace | None
    lengths: Array  # of the stored columns
    rows: int
    weight: float  # the rows' mean, by which everything is divided

    @staticmethod
    def of(
        source: Source, columns: Layout, layout: JointLayout, family: VectorFamily, totals: Totals
    ) -> JointLikelihood:
        parts = {each.part: each for each in layout.predictors}
        found = {part: _Part.of(source, columns, each, family, totals) for part, each in parts.items()}
        is_delicate = any(each.basis.root is not None for each in found.values())
        shared = (
            find_basis(source.map(_without_response, keep=False))
            if is_delicate
            else Basis(columns, np.arange(columns.width))
        )
        terms, axes, nulls, lengths, first = [], [], [], np.zeros(layout.width), 0
        for each in layout.predictors:
            own, unit = found[each.part], np.zeros((layout.width, len(each.places)))
            unit[each.places], lengths[each.places] = np.eye(len(each.places)), own.lengths
            to_block = own.axes if each.part is None else shared.lower(_in_block(columns, each.columns) @ own.axes)
            offset = shared.lower(_in_block(columns, each.offsets).sum(axis=1)) if len(each.offsets) else None
            terms.append(Term(slice(first, first := first + own.axes.shape[1]), to_block, offset, each.part))
            axes.append(unit @ own.axes)
            if null := own.basis.null:
                nulls.append((each.places[null.columns], unit @ null.directions, null.noise))
        whole = NullSpace(*map(np.hstack, zip(*nulls, strict=True))) if nulls else None
        sizes = lengths, totals.rows, totals.weight / totals.rows
        return JointLikelihood(shared.of(source), family, tuple(terms), np.hstack(axes), whole, *sizes)

    @property
    def width(self) -> int:
        return int(self.axes.shape[1])

    def at(self, beta: Array) -> Point:
        value, score, curvature = self.source.reduce(partial(_sums, self.family, self.terms, beta), add_each)
        deviance = -2 * value / self.weight
        is_valid = np.isfinite(deviance + score.sum() + curvature.sum())
        return Point(beta, deviance, deviance if is_valid else np.inf, score / self.weight, curvature / self.weight)

    def starts(self) -> Array:
        """The nearest to each of the family's guesses, by least squares."""
        family, terms = self.family, self.terms

        def sums(block: Block) -> Array:
            weights = [_weights(family, term.part, block) for term in terms]
            return np.array(
                [
                    np.concatenate(
                        [
                            t.sums(block, w * (g - t.offset_of(block)))
                            for t, w, g in zip(terms, weights, own, strict=True)
                        ]
                    )
                    for own in family.starts(block.y, len(terms))
                ]
            )

        return self.source.reduce(sums) / self.weight

    def stride(self, beta: Array, step: Array, allowed: float) -> float:
        """The most that a step moves any predictor, over what is `allowed` and how far out it is already."""
        terms = self.terms

        def most(block: Block) -> float:
            ratios = (np.abs(t.change(block, step)) / (allowed + np.abs(t.change(block, beta))) for t in terms)
            return max(each.max(initial=0) for each in ratios)

        return self.source.reduce(most, max)


def _sums(family: VectorFamily, terms: Sequence[Term], beta: Array, block: Block) -> tuple[float, Array, Array]:
    curvature, prior = np.zeros((len(beta), len(beta))), block.weights
    if not len(block):
        return 0.0, np.zeros(len(beta)), curvature

    def weighted(values: Array) -> Array:
        return values if prior is None else prior * values

    if 0 < block.layout.width - len(block.dense) <= _FEW_CODED:
        block = block.with_columns(block.matrix())
    eta = np.array([term.change(block, beta) + term.offset_of(block) for term in terms])
    values, scores, weights = family.derivatives(block.y, eta)
    score, pending = np.empty(len(beta)), set(range(len(terms)))
    for pair, weight in weights.items() if isinstance(weights, Mapping) else weights:
        j, k = sorted(pair)
        left, right = terms[j], terms[k]
        if right.part is None:  # constants come last
            cross = left.sums(block, weighted(weight))[:, None] * right.to_block
        else:
            products = block.products(weighted(weight), weighted(scores[k]))
            cross, score[right.span] = (
                left.to_block.T @ products.gram() @ right.to_block,
                products.vector() @ right.to_block,
            )
            pending.discard(k)
        curvature[left.span, right.span], curvature[right.span, left.span] = cross, cross.T
    for j in pending:
        score[terms[j].span] = terms[j].sums(block, weighted(scores[j]))
    return float(weighted(values).sum()), score, curvature


def _weights(family: VectorFamily, part: int | None, block: Block) -> Array:
    informs = None if part is None else family.informs(block.y, part)
    return block.prior_weights if informs is None else block.prior_weights * informs


def _in_block(layout: Layout, columns: Array) -> Array:
    """Some columns as combinations of a block's. Without the intercept they lose their centring."""
    matrix = np.eye(layout.width)[:, columns]
    return matrix if columns[:1].tolist() == [0] else layout.centre(matrix)


class _Part(NamedTuple):
    basis: Basis
    axes: Array
    lengths: Array

    @staticmethod
    def of(source: Source, layout: Layout, predictor: LinearPredictor, family: VectorFamily, totals: Totals) -> _Part:
        if (part := predictor.part) is None:
            size = np.sqrt([totals.rows])
            return _Part(Basis(layout, np.arange(1)), 1 / size[None], size)
        columns, share = predictor.columns, totals.rows / totals.weight

        def own(block: Block) -> Block:
            narrow = block if len(columns) == layout.width else block.select(columns)
            return replace(_without_response(narrow), weights=share * _weights(family, part, block))

        rows, basis = source.map(own, keep=False), Basis(layout.select(columns), np.arange(len(columns)))
        root = cholesky(gram := gram_of(rows, _prior))
        if len(columns) and not is_plainly_sound(basis.layout, gram, root):
            rows = (basis := find_basis(rows)).of(rows)
            root = accurate_root(rows, _prior) if len(basis.kept) else None
        axes = np.zeros((len(columns), 0)) if root is None or not len(root) else basis.lift(inverse_of(root))
        return _Part(basis, axes, np.sqrt(gram.diagonal()))


def _prior(block: Block) -> Array:
    return block.prior_weights


def _without_response(block: Block) -> Block:
    """It may be a matrix, which the search for aliased columns cannot take."""
    return replace(block, y=np.zeros(len(block)))
