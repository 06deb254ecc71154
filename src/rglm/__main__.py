"""`python -m rglm`."""

from rglm.cli.main import main

raise SystemExit(main())
