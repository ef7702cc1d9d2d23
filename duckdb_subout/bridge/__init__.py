"""DuckDB only: registration, reading files, Arrow in and out, and jobs."""
