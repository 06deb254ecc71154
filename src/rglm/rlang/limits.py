"""Limits on size, each well above real use. docs/formulas.md lists them."""

FORMULA_LENGTH = 200_000
NESTING = 60
TERMS = 5_000
TERM_ORDER = 32
TERM_PRODUCTS = 1_000_000  # formed while a formula expands, repeats included
COLUMNS = 5_000
CELLS = 20_000  # combinations of levels, over all the terms
LEVELS = 100_000
GROUPS = 10_000_000  # the levels of a random or an absorbed effect
SEQUENCE_LENGTH = 1_000_000
DEGREE = 100  # of a polynomial or spline
BASIS_COLUMNS = 1_000
CLASSES = 500  # of a nominal or an ordinal response
