"""What `glm_nb` and `glmer_nb` share."""

from __future__ import annotations

from rglm.model.model import Model


class EstimatedShape(Model):
    """Negative binomial fits can be compared whatever their theta, and with the Poisson fit that is their limit."""

    @property
    def distribution(self) -> str:
        return f"negative binomial ({self.family.link.name})"

    @property
    def limiting_distribution(self) -> str:
        return f"poisson ({self.family.link.name})"
