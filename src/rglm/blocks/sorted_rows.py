"""A few rows gathered into one block, so that not even rounding depends on the order in which they came."""

from __future__ import annotations

from rglm.blocks.block import Block
from rglm.blocks.source import OneBlock, Source


class SortedRows(OneBlock):
    @staticmethod
    def of(source: Source) -> SortedRows:
        return SortedRows(source.reduce(lambda block: block, Block.joined).sorted())
