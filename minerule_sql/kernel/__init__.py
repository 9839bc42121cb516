"""The loops that Numba compiles. They know arrays, and nothing of SQL."""
