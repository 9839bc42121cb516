"""Notes on mined columns that are probably not what the user takes them for."""

import re
from collections.abc import Iterable, Iterator

from minerule_sql.binder import files
from minerule_sql.binder.elements import Field, Written
from minerule_sql.binder.query import Column
from minerule_sql.binder.scope import Scope
from minerule_sql.quoting import identifier


def about_columns(sides: Iterable[Written], keys: Iterable[Column], scope: Scope) -> Iterator[str]:
    mined = [(field, side.present) for side in sides if side.columns for field in side.fields]
    fields = list(dict.fromkeys(field for field, _ in mined))
    yield from _keys_among(fields, keys)
    yield from _renamed_twins(fields)
    booleans = (
        f.name for f, present in mined if not present and f.type == "BOOLEAN" and f.is_column
    )
    yield from files.guessed_booleans(scope.tables, list(dict.fromkeys(booleans)))


def _keys_among(fields: list[Field], keys: Iterable[Column]) -> Iterator[str]:
    titles = {key.title.lower() for key in keys}
    for field in fields:
        if field.is_starred and field.name.lower() in titles:
            yield (
                f"{field.name} is a key of the groups or partitions, and is also mined as an item. "
                f"To leave it out, write * EXCLUDE ({identifier(field.name)})."
            )


def _renamed_twins(fields: list[Field]) -> Iterator[str]:
    """DuckDB ignores case in names, so it reads a frame's Milk and milk as Milk and milk_1."""
    names = {field.name.lower(): field.name for field in fields}
    stems = {field.name: re.sub(r"_\d+$", "", field.name) for field in fields}
    twins = [(name, stem) for name, stem in stems.items() if names.get(stem.lower(), stem) != stem]
    for name, stem in twins[:1]:
        more = f" {len(twins) - 1:,} more columns are like it." if twins[1:] else ""
        yield (
            f"The column {name} is probably {stem}, which DuckDB renames because it differs from "
            f"{names[stem.lower()]} only by case.{more} They are counted apart: merge or rename "
            "them in the source."
        )
