"""Fuzzing of the script parser: `python -m tests.fuzz SECONDS [SEED]`."""
