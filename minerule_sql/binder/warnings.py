"""Mined columns that are probably not what the user takes them for."""

import re
from collections.abc import Iterable, Iterator

from minerule_sql.binder import files
from minerule_sql.binder.elements import Field, Written
from minerule_sql.binder.query import Attribute, Column
from minerule_sql.binder.scope import Scope, as_written
from minerule_sql.binder.types import is_number, is_text
from minerule_sql.errors import MineRuleError
from minerule_sql.quoting import identifier

Mined = list[tuple[Field, Attribute]]


def about_columns(sides: Iterable[Written], keys: Iterable[Column], scope: Scope) -> Iterator[str]:
    mined = [(field, side.present) for side in sides if side.columns for field in side.fields]
    fields = list(dict.fromkeys(field for field, _ in mined))
    yield from _keys_among(fields, keys)
    yield from _renamed_duplicates(fields)
    booleans = (
        f.name for f, present in mined if not present and f.type == "BOOLEAN" and f.is_column
    )
    yield from files.guessed_booleans(scope.tables, list(dict.fromkeys(booleans)))


def key_among_flags(name: str) -> tuple[str, str]:
    """The reason and the hint for a key under the star of PRESENT COLUMNS."""
    written = as_written(name)
    return (
        f"{name} looks like a key, but PRESENT COLUMNS would make it an item of nearly every row.",
        f"Leave it out with * EXCLUDE ({written}). If it is a quantity, write "
        f"* REPLACE ({written} > 0 AS {written}).",
    )


def refuse_mined_keys(sides: Iterable[Written], keys: Iterable[Column], scope: Scope) -> None:
    titles = {key.title.lower() for key in keys}
    for field in (field for side in sides if side.present for field in side.fields):
        if field.is_starred and field.name.lower() in titles:
            reason, hint = key_among_flags(field.name)
            raise MineRuleError(reason, scope.tables.span, hint)


def key_probes(mined: Mined, scope: Scope) -> dict[Attribute, str]:
    """For each column that may be a key, a SELECT of its values. Text such as 001 may be one."""
    return {
        attribute: scope.catalog.complete(f"SELECT {field.sql} AS x {scope.clause}")
        for field, attribute in mined
        if attribute.present and field.is_starred and (is_number(field.type) or is_text(field.type))
    }


def slots(mined: Mined, scope: Scope) -> dict[str, tuple[Attribute, ...]]:
    """Numbered columns such as item1 and item2, under a COLUMNS pattern that matches them."""
    stems: dict[str, list[Attribute]] = {}
    for field, attribute in dict.fromkeys(mined):
        numbered = re.fullmatch(r"(\D*)\d+", field.name)
        if numbered and field.is_column and not (attribute.present or attribute.bins):
            stems.setdefault(numbered[1], []).append(attribute)
    found = {}
    for stem, attributes in stems.items():
        word = stem.strip()
        is_enough = word.isalpha() and sum(word in n for n, _ in scope.schema) == len(attributes)
        escaped = re.escape(stem).replace("\\ ", " ")
        if attributes[1:]:
            found[word if is_enough else rf"^{escaped}\d+$"] = tuple(attributes)
    return found


def _keys_among(fields: list[Field], keys: Iterable[Column]) -> Iterator[str]:
    titles = {key.title.lower() for key in keys}
    for field in fields:
        if field.is_starred and field.name.lower() in titles:
            yield (
                f"{field.name} is a key of the groups or partitions, and is also mined as an item. "
                f"To leave it out, write * EXCLUDE ({identifier(field.name)})."
            )


def _renamed_duplicates(fields: list[Field]) -> Iterator[str]:
    """DuckDB ignores case in names, so it reads a frame's Milk and milk as Milk and milk_1."""
    names = {field.name.lower(): field.name for field in fields}
    stems = {field.name: re.sub(r"_\d+$", "", field.name) for field in fields}
    renamed = [
        (name, stem) for name, stem in stems.items() if names.get(stem.lower(), stem) != stem
    ]
    for name, stem in renamed[:1]:
        more = f" {len(renamed) - 1:,} more columns are like it." if renamed[1:] else ""
        yield (
            f"The column {name} is probably {stem}, which DuckDB renames because it differs from "
            f"{names[stem.lower()]} only by case.{more} They are counted apart: merge or rename "
            "them in the source."
        )
