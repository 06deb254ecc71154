"""Families with several linear predictors. Yee (2015), "Vector Generalized Linear and Additive Models"."""
