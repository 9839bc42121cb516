"""Sorts a result, and builds its lists."""
