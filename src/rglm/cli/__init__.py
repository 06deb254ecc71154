"""The `rglm` command."""
