"""What `feols`, `fepois` and `feglm` return."""

from __future__ import annotations

from rglm.inference.fields import fixef
from rglm.models.absorbed.model import AbsorbedModel
from rglm.models.absorbed.summary import AbsorbedSummary
from rglm.models.verbs import Fitted


class Absorbed(Fitted[AbsorbedSummary]):
    """A fitted model with absorbed effects. Its `coefficients` are those of the terms before the bar."""

    _model: AbsorbedModel

    @property
    def fixef_sizes(self) -> dict[str, int]:
        """The number of groups of each absorbed factor."""
        return {each.term.name: each.count for each in self._model.design.groupings}

    @property
    def removed(self) -> dict[str, int]:
        """The numbers of rows that were `singletons`, in groups with a `perfect` fit, or otherwise `separated`."""
        return dict(self._model.removed)

    @property
    def collin_var(self) -> list[str]:
        """The columns that have no coefficient, because they are collinear."""
        return list(self._model.coefficients.names[self._model.coefficients.aliased])

    fixef = fixef
