"""`python -m rglm`."""

from rglm.cli.main import program

raise SystemExit(program())
