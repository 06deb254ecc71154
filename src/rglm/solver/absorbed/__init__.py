"""Factors with a coefficient for each of very many groups, which are eliminated and never become columns.

D stands for their dummies throughout. A value for each group of every factor is one vector, factor after factor.
"""
