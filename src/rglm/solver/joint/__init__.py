"""The maximum of a likelihood with several linear predictors, by Newton's method on orthonormal columns."""
