"""Smoothing parameters: a search round a penalised fit. Wood (2011), J. R. Statist. Soc. B 73, 3.

Every penalty is diagonal on the model's columns, so the whole of it is a vector.
"""
