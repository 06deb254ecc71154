"""`plot` of an additive model: each smooth with its band."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rglm.arguments import called, refuse_idle
from rglm.arrays import Array
from rglm.data.columns import to_pandas
from rglm.design.smooths.calls import plain_name
from rglm.design.smooths.smooth import Smooth
from rglm.errors import check_fraction, choose
from rglm.inference.wald import critical_value
from rglm.loading import special
from rglm.model.result import Result, fit_of
from rglm.models.gam.checks import inputs_of
from rglm.models.gam.fit import AdditiveFit
from rglm.models.gam.model import AdditiveModel
from rglm.plots.canvas import BLUE, GREY, draw_rug, panels_for, plain, scatter
from rglm.plots.diagnostics import diagnostics, drawing
from rglm.plots.intervals import in_days

_POINTS, _GRID, _TOO_FAR = 200, 60, 0.1


@drawing.register(AdditiveModel)
@called("plot")
def _plot(
    model: AdditiveModel,
    fit: Result,
    /,
    ax: Any = None,
    select: Any = None,
    residuals: bool = False,
    rug: bool | None = None,
    level: float = 0.95,
    which: Any = None,
    id_n: int | None = None,
) -> Any:
    panels: dict[str, Any] = {
        name: value for name, value in {"which": which, "id_n": id_n}.items() if value is not None
    }
    if panels or not model.design.smooths:
        of_smooths = {"select": select is not None, "residuals": residuals, "rug": rug is not None}
        refuse_idle("on the plots of residuals", **of_smooths, level=level != 0.95)
        return diagnostics(fit, ax=ax, **panels)
    check_fraction("level", level)
    smooths = model.design.smooth_columns
    labels = (
        list(smooths) if select is None else [choose("select", each, smooths) for each in np.ravel(select).tolist()]
    )
    has_rows = residuals or rug or model.source_in_memory
    with_rows = fit_of(model, "A rug or a residual", AdditiveFit) if has_rows else None
    axes = panels_for(ax, len(labels), 2 + (len(labels) > 4), (4.4, 3.5), "Choose smooths with select=")
    for label, panel in zip(labels, axes, strict=True):
        (smooth, columns), points = smooths[label], None
        title = plain(
            label.replace(smooth.call.label, f"{smooth.call.label[:-1]},{round(model.edf[columns].sum(), 2) + 0:g})", 1)
        )
        if smooth.basis is None:
            _draw_random(panel, model.coefficients.values[columns], title)
            continue
        if with_rows:
            points, places = inputs_of(with_rows, smooth, smooth.labels.index(label))
        if len(smooth.ranges) > 1:
            _draw_surface(panel, model, smooth, columns, points, title)
            continue
        on_axis = partial(_on_axis, panel, model, smooth)
        if with_rows and points is not None and residuals:
            working = with_rows.per_row(lambda rows: rows.working_residual * np.sqrt(rows.weight), padded=False)
            size = np.sqrt(with_rows.per_row(lambda rows: rows.weight, padded=False).mean())
            partials = _values(model, smooth, columns, points)[0] + working.to_numpy()[places] / size
            scatter(panel, on_axis(points[0]), partials)
            panel.collections[-1].set(color="0.7", zorder=0)  # or they would hide the curve
        x = np.linspace(smooth.ranges[0, 0], smooth.ranges[0, 1], _POINTS)
        values, errors = _values(model, smooth, columns, x[None])
        margins = critical_value(level) * errors
        panel.fill_between(on_axis(x), values - margins, values + margins, color=BLUE, alpha=0.18, linewidth=0)
        panel.plot(on_axis(x), values, color=BLUE)
        panel.axhline(0, linestyle=":", color=GREY)
        panel.set(xlabel=plain(plain_name(smooth.call.covariates[0])), ylabel=title)
        if points is not None and rug is not False:
            draw_rug(panel, points[0], on_axis)
    return axes[0].figure


def _on_axis(ax: Any, model: AdditiveModel, smooth: Smooth, values: Array) -> Any:
    """Dates are shown as dates."""
    name = plain_name(smooth.call.covariates[0])
    if name not in model.design.columns_of("dates"):
        return values
    times = in_days(to_pandas(model.design.type_of(name).conform(values)))
    ax.xaxis.update_units(times)
    ax.tick_params("x", labelrotation=30)
    return np.asarray(ax.convert_xunits(times), float)


def _values(model: AdditiveModel, smooth: Smooth, columns: slice, points: Array) -> tuple[Array, Array]:
    assert smooth.basis
    each, basis = model.coefficients.each, smooth.basis(points)
    values = np.where(model.coefficients.aliased, 0, each.estimates)[columns] @ basis
    return values, np.sqrt(np.einsum("in,in->n", each.left[columns] @ each.left[columns].T @ basis, basis))


def _draw_random(ax: Any, effects: Array, title: str) -> None:
    quantiles = special.ndtri((np.arange(len(effects)) + 0.5) / len(effects))
    scatter(ax, quantiles, np.sort(effects))
    ax.plot(quantiles[[0, -1]], effects.mean() + effects.std() * quantiles[[0, -1]], ":", color=GREY)
    ax.set(xlabel="Normal quantiles", ylabel="Effects", title=title)


def _draw_surface(
    ax: Any, model: AdditiveModel, smooth: Smooth, columns: slice, points: Array | None, title: str
) -> None:
    """Any further covariates are held at the middles of their ranges. Places far from every row are left blank."""
    names, ranges = [plain(plain_name(node)) for node in smooth.call.covariates], smooth.ranges
    x, y = np.meshgrid(*(np.linspace(low, high, _GRID) for low, high in ranges[:2]))
    grid = np.array([x.ravel(), y.ravel(), *(np.full(x.size, ends.mean()) for ends in ranges[2:])])
    values = _values(model, smooth, columns, grid)[0]
    if points is not None:
        from scipy.spatial import KDTree  # slow to import

        shown, spans = points[:2, :: points.shape[1] // 5000 + 1], np.ptp(ranges[:2], axis=1)
        values[KDTree(shown.T / spans).query(grid[:2].T / spans)[0] > _TOO_FAR] = np.nan
        ax.plot(*shown, ".", color="0.2", markersize=2, alpha=0.5, zorder=3)
    size = np.nanmax(np.abs(values)) or 1
    filled = ax.contourf(x, y, values.reshape(x.shape), 12, cmap="RdBu_r", vmin=-size, vmax=size)
    ax.figure.colorbar(filled, ax=ax)
    held = "".join(f", {name} = {ends.mean():.3g}" for name, ends in zip(names[2:], ranges[2:], strict=True))
    ax.set(xlabel=names[0], ylabel=names[1], title=title + held)
