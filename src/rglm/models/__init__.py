"""The functions that fit models, and the result that they return."""
