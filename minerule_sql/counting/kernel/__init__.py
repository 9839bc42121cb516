"""The compiled counter. Importing any of its modules imports Numba."""
