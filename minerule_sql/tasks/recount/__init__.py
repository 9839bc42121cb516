"""Counts and sums patterns that are given, without a search. APPLY, COMPARE and TOTAL share it."""
