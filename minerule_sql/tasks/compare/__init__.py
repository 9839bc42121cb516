"""COMPARE."""
