"""From a model frame to blocks, following a plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.design.grouping import Product
from rglm.design.groups import Grouping
from rglm.design.model_frame import Rows
from rglm.design.plan import Plan
from rglm.design.response import Response
from rglm.rlang.values import Deferred, Factor, Matrix, Vector, columns_in, taken

Span = slice | Array
_BLOCK_ENTRIES = 700_000  # about 6 MB stays in cache through a pass. With less, threads queue for Python's lock
_FEWEST_ROWS, _MOST_ROWS = 4096, 65_536
_SHARES, _USUAL_ROWS = 10, 16_384  # a pass has about 20 working columns for each block in hand, so blocks are many
_ALWAYS_KEPT = 2_000_000  # entries, or 16 MB, which is about what a fit needs to work in
_MANY_COLUMNS, _RUN = 64, 8
_ROWS_FOR_EACH_COLUMN = 12  # so that adding up X'WX costs little beside forming it
_CELLS_FOR_EACH_ROW = 8  # in the table of two factors, which each block makes anew
_ROWS_FOR_EACH_GROUP = 2  # so that a block's sums by group cost less than its rows


class Encoder:
    def __init__(
        self,
        plan: Plan,
        values: Sequence[Vector | Matrix | Callable[[Span], Array] | None],
        rows: Rows,
        response: Response | None = None,
        offset: Array | None = None,
        undefined: Sequence[str] = (),
        groups: Sequence[tuple[Grouping, Array]] = (),
    ) -> None:
        self.plan, self.rows, self.response, self.offset = plan, rows, response, offset
        self.undefined, self.groups = undefined, groups  # each grouping comes with every row's code
        self._of_slopes = [(each, Encoder(each.plan, values, rows)) for each, _ in groups if each.term.terms]
        self.factors = {place: value for place, value in enumerate(values) if isinstance(value, Factor)}
        self.values = values
        self.numbers: dict[int, Array] = {}
        self.bases: dict[int, Callable[[Span], Array]] = {}
        for place, value in enumerate(values):
            if callable(value) or isinstance(value, Deferred):
                self.bases[place] = value if callable(value) else value.at
            elif not (value is None or isinstance(value, Factor)):
                self.numbers[place] = columns_in(value)

    @property
    def is_bulky(self) -> bool:
        """Whether its blocks would take over twice the memory of the model frame, as splines and products can."""
        plan, stored = self.plan, len(self.plan.dense) + len(self.plan.multipliers) + 1
        if stored * len(self.rows) < _ALWAYS_KEPT or self.groups or any(map(callable, self.values)):
            return False
        given = sum(map(len, self.numbers.values())) + len(self.factors) + len(self.bases) + 1
        return stored + len(plan.groups) > 2 * given

    def detached(self) -> Encoder:
        """With copies of its values, which no later edit of the user's arrays can reach."""
        assert self.response
        values = [value if value is None or callable(value) else taken(value) for value in self.values]
        own = self.response.y, self.response.weights, self.response.trials, self.offset
        y, weights, trials, offset = (None if each is None else each.copy() for each in own)
        return Encoder(self.plan, values, self.rows, Response(np.asarray(y), weights, trials), offset)

    def spans(self, fewest: int = _FEWEST_ROWS) -> list[slice]:
        """How the kept rows divide into blocks. It depends on the model alone, and never on the machine."""
        layout, count = self.plan.layout, len(self.rows)
        size = max(_BLOCK_ENTRIES // max(len(layout.dense), 1), fewest)
        size = min(size, _MOST_ROWS, max(count // _SHARES, _USUAL_ROWS) // (1 + self.is_bulky))
        cells = sorted(piece.cells for piece in layout.pieces)
        size = max(
            size, min(math.prod(cells[-2:]) // _CELLS_FOR_EACH_ROW if len(self.plan.groups) > 1 else 0, 4 * _MOST_ROWS)
        )
        size = max([size, *(_ROWS_FOR_EACH_GROUP * each.count for each, _ in self.groups)])
        if len({each.term.factors for each, _ in self.groups if not each.term.is_absorbed}) > 1:
            size = max(size, count)  # there may be as many pairs of groups as rows
        blocks = 1 if count * max(layout.width, 10) < 200_000 else 2 * math.ceil(count / size / 2)
        size = 256 * math.ceil(max(count, 1) / blocks / 256)
        return [slice(first, min(first + size, count)) for first in range(0, max(count, 1), size)]

    def runs(self) -> list[list[slice]]:
        """Spans to be encoded together. With many columns, a call for each in each block is most of the work."""
        columns = len(self.plan.dense)
        if columns < _MANY_COLUMNS or self.bases:
            return [[span] for span in self.spans()]
        *whole, last = self.spans(min(_ROWS_FOR_EACH_COLUMN * columns, _FEWEST_ROWS))
        return [*(whole[first : first + _RUN] for first in range(0, len(whole), _RUN)), [last]]

    def typical_values(self) -> Array | None:
        """Medians of a sample of rows. As centres they are as good as means, and no outlier can spoil them."""
        count, weights = len(self.rows), self.response.weights if self.response else None
        rows = self._in_table(slice(0, count, count // 64 + 1))
        if weights is not None and not weights[rows].all():  # rows that do not count may hold anything
            counted = np.flatnonzero(self.rows.of(weights))
            count, rows = len(counted), self._in_table(counted[:: len(counted) // 64 + 1])
        if not count:
            return None
        centres, numbers = np.zeros(self.plan.layout.width), {v: each[:, rows] for v, each in self.numbers.items()}
        for place, column in zip(self.plan.layout.dense.tolist(), self.plan.dense, strict=True):
            if column.numbers and not column.factors and all(v in numbers for v, _ in column.numbers):
                sample = sorted(np.asarray(_product(column.numbers, numbers)).tolist())
                low, median, high = sample[len(sample) // 4], sample[len(sample) // 2], sample[3 * len(sample) // 4]
                # A column that lies around zero anyway is left exact, as a spline's basis must be to keep its zeros.
                if abs(median) > min(1, 100 * (high - low)):
                    centres[place] = median
        return centres

    def room(self) -> Array:
        """For the numeric columns of all the blocks. The system provides one large array faster than many."""
        return np.empty((len(self.rows), len(self.plan.dense)))

    def block(self, span: slice, layout: Layout) -> Block:
        return self.blocks([span], layout)[0]

    def blocks(self, run: Sequence[slice], layout: Layout, room: Array | None = None) -> list[Block]:
        """For neighbouring spans of one size."""
        plan, whole, count = self.plan, slice(run[0].start, run[-1].stop), run[0].stop - run[0].start
        rows, shape = self._in_table(whole), (len(run), len(plan.dense), count)
        numbers = {place: columns[:, rows] for place, columns in self.numbers.items()}
        numbers |= {place: basis(rows) for place, basis in self.bases.items()}
        dense = np.empty(shape) if room is None else room[whole].reshape(shape)
        multipliers = np.empty((len(run), len(plan.multipliers), count))
        for place, product in enumerate(plan.multipliers):
            multipliers[:, place] = np.reshape(_product(product, numbers), (len(run), count))
        if len(run) == 1:
            self._fill(dense[0], numbers, rows, layout)
        else:
            numbers = {place: columns.reshape(-1, len(run), count) for place, columns in numbers.items()}
            self._fill(dense.swapaxes(0, 1), numbers, rows, layout)
        return [self._block(span, layout, dense[place], multipliers[place]) for place, span in enumerate(run)]

    def _block(self, span: slice, layout: Layout, dense: Array, multipliers: Array) -> Block:
        plan, response, rows, count = self.plan, self.response, self._in_table(span), span.stop - span.start
        codes = np.empty((len(plan.groups), count), np.int32)
        for place, group in enumerate(plan.groups):
            codes[place] = self._cells(group, rows)
        per_row = (
            (response.y, response.weights, self.offset, response.trials)
            if response
            else (None, None, self.offset, None)
        )
        y, weights, offset, trials = (None if v is None else v[..., rows].astype(float) for v in per_row)
        block = Block(layout, dense, codes, multipliers, np.zeros(count) if y is None else y, weights, offset, trials)
        return self._with_groups(block, span) if self.groups else block

    def _with_groups(self, block: Block, span: slice) -> Block:
        members = np.array([codes[self._in_table(span)] for _, codes in self.groups], np.intp)
        slopes = [own.block(span, each.plan.layout).matrix()[each.term.intercept :] for each, own in self._of_slopes]
        return replace(block, members=members, slopes=np.vstack(slopes) if slopes else None)

    def _in_table(self, span: Span) -> Span:
        return span if self.rows.kept is None else self.rows.kept[span]

    def _fill(self, dense: Array, numbers: dict[int, Array], rows: Span, layout: Layout) -> None:
        shifts = [0.0] * len(dense) if layout.centres is None else layout.centres[self.plan.layout.dense].tolist()
        for out, (product, factors, by_cell), shift in zip(dense, self.plan.dense, shifts, strict=True):
            if by_cell is not None:
                coded = by_cell.take(self._cells(factors, rows)).reshape(out.shape)
                out[:] = _product(product, numbers) * coded if product else coded
            elif shift:
                np.subtract(_product(product, numbers), shift, out=out, dtype=float)
            else:
                out[:] = _product(product, numbers)

    def _cells(self, factors: tuple[int, ...], rows: Span) -> Array:
        """The first factor varies fastest."""
        *faster, slowest = (self.factors[factor] for factor in factors)
        cells = slowest.codes[rows]
        for factor in reversed(faster):
            cells = np.multiply(cells, len(factor.levels), dtype=np.int32) + factor.codes[rows]
        return cells


def _product(product: Product, numbers: dict[int, Array]) -> Array | float:
    if not product:
        return 1.0
    (variable, column), *others = product
    values = numbers[variable][column]
    for variable, column in others:
        values = np.multiply(values, numbers[variable][column], dtype=float)
    return values
