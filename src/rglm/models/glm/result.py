"""What `glm` and `glm_nb` return."""

from __future__ import annotations

from rglm.models.glm.model import GlmModel, GlmSummary
from rglm.models.verbs import Fitted
from rglm.solver.control import Control, as_control


class GLM(Fitted[GlmSummary]):
    """A fitted generalised linear model. Its fields are R's, with `_` for `.`."""

    _model: GlmModel

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return self._model.null_deviance

    @property
    def df_null(self) -> int:
        """Its degrees of freedom."""
        return self._model.df_null

    @property
    def aic(self) -> float:
        """NaN for a quasi family."""
        return self._model.criterion(2)

    @property
    def dispersion(self) -> float:
        """The family's fixed value, or else Pearson's estimate."""
        return self._model.coefficients.dispersion

    @property
    def iter(self) -> int:
        """The number of iterations."""
        return self._model.iterations

    @property
    def converged(self) -> bool:
        """Always true: a fit that does not converge raises `ConvergenceError`."""
        return True

    @property
    def boundary(self) -> bool:
        """Whether some fitted means lie on the edge of their valid range."""
        return self._model.on_boundary

    @property
    def separated(self) -> bool:
        """Whether some coefficients have no finite estimate."""
        return self._model.coefficients.is_separated

    @property
    def method(self) -> str:
        """`"glm.fit"`, `"firth"` or `"glm.nb"`."""
        return self._model.method

    @property
    def control(self) -> Control:
        """The settings of the iteration."""
        return as_control(self._model.options["control"])

    @property
    def theta(self) -> float | None:
        """The negative binomial shape that `glm_nb` estimated."""
        return self._model.theta

    @property
    def SE_theta(self) -> float | None:
        """Its standard error."""
        return self._model.theta_error

    @property
    def twologlik(self) -> float:
        """Twice the log-likelihood."""
        return 2 * self._model.log_likelihood
