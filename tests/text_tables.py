"""Results as pipe-separated lines, the form that the manual and the statement files use."""

import duckdb


def as_lines(table):
    """A header and rows. Values are as DuckDB casts them to text, with floats to three places."""
    cells = [
        f"round(#{position}, 3)::VARCHAR" if field.type == "double" else f"#{position}::VARCHAR"
        for position, field in enumerate(table.schema, 1)
    ]
    with duckdb.connect() as con:
        con.register("result", table)
        rows = con.sql(f"SELECT {', '.join(cells)} FROM result").fetchall()
    lines = [table.column_names, *rows]
    return [" | ".join("NULL" if cell is None else cell for cell in line) for line in lines]
