"""The model matrix, held as runs of rows in which a factor is only its codes."""
