"""Elastic net paths, for all the rows and for each fold's complement together.

Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear models via coordinate descent", for
the criterion and the path. Each point is found by Newton's method, with active-set solves in place of their cycles.
"""
