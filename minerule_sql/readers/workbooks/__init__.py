"""Workbooks: a sheet's cells, and those cells as a table."""
