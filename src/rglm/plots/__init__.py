"""Pictures, drawn with Matplotlib, which is imported on use."""

# They serve `plot` for results that are no fits.
from rglm.plots import effects, performance, replicates, simulated  # noqa: F401
