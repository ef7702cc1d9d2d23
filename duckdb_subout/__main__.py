"""`python -m duckdb_subout` is the `subout` command."""

import sys

from .cli import main

sys.exit(main())
