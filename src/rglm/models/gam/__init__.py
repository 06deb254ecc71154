"""`gam`, with what mgcv reports of it."""
