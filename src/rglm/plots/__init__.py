"""Pictures, drawn with Matplotlib, which is imported on use."""

from rglm.plots import effects, replicates, simulated  # noqa: F401  (they serve `plot` for results that are no fits)
