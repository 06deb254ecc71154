"""Which random effects a prediction is to use: lme4's `re.form`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arguments import refuse_idle
from rglm.blocks.block import Block
from rglm.design.design import Design
from rglm.design.expansion import terms_of
from rglm.design.groups import UNSEEN, Grouping
from rglm.errors import ArgumentError, listing


def terms_kept(design: Design, re_form: Any) -> list[int]:
    """None means all of them, and `"~0"`, `"NA"` or NaN means none."""
    own = [term.text for term in design.terms.grouped]
    refuse_idle("on a model without random effects", re_form=re_form is not None and not design.terms.random)
    if re_form is None:
        return list(range(len(own)))
    if re_form is False or re_form == "NA" or (isinstance(re_form, float) and math.isnan(re_form)):
        return []
    wanted = terms_of(re_form, ()) if isinstance(re_form, str) and "~" in re_form else None
    if wanted is None or wanted.terms or not {term.text for term in wanted.grouped} <= set(own):
        raise ArgumentError(
            f"re_form must be '~0' for no random effects, or a formula of some of "
            f"{listing((f'({text})' for text in own), quote=False)}, but it is {re_form!r}."
        )
    return sorted(own.index(term.text) for term in wanted.grouped)


def with_only(groupings: Sequence[Grouping], kept: Sequence[int], block: Block) -> Block:
    """The rows, in no group of the other terms. The block may have the codes of all the terms, or just of those."""
    if not kept or block.members is None:
        return replace(block, members=None, slopes=None)
    owners = [n for n, each in enumerate(groupings) for _ in range(each.width - each.term.intercept)]
    is_kept, is_whole = np.isin(owners, kept), len(block.members) == len(groupings)
    members, slopes = np.full((len(groupings), len(block)), UNSEEN), np.zeros((len(owners), len(block)))
    members[kept] = block.members[kept] if is_whole else block.members
    if block.slopes is not None:
        slopes[is_kept] = block.slopes[is_kept] if is_whole else block.slopes
    return replace(block, members=members, slopes=slopes)
