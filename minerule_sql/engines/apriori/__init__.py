"""The level-wise search. DuckDB joins and prunes, and a counter only counts."""
