"""Runs steps in DuckDB, or lists them without running."""
