"""What `lmer`, `glmer` and `glmer_nb` return."""

from __future__ import annotations

from rglm.inference.fields import fixef
from rglm.models.mixed import by_group, components, shares, tables
from rglm.models.mixed.model import MixedModel
from rglm.models.mixed.summary import MixedSummary
from rglm.models.verbs import Fitted


class Mixed(Fitted[MixedSummary]):
    """A fitted mixed model. Its `coefficients` are the fixed effects."""

    _model: MixedModel

    @property
    def theta(self) -> float | None:
        """The negative binomial shape that `glmer_nb` estimated."""
        return getattr(self._model, "theta", None)

    fixef = fixef
    ranef = by_group.ranef
    plot_ranef = by_group.plot_ranef
    VarCorr = components.VarCorr
    isSingular = components.isSingular
    icc = shares.icc
    ranova = tables.ranova
