"""Types for a CSV file's columns that hold for every row, and that change no item or key."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import duckdb

from minerule_sql.binder.types import INTEGERS
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier, literal
from minerule_sql.session.column_uses import Uses

Ask = Callable[..., tuple[str | None, ...]]  # computes aggregates over the file's cells, as text

_FORMAT_OPTIONS = {"DATE": "dateformat", "TIMESTAMP": "timestampformat"}
_NUMBER_OR_DATE = re.compile(
    r"[-+(]?[^\w\s]? ?\d[\d.,'\s]*(?: ?[^\w\s])?|\d\d?[-/.]\d\d?[-/.]\d\d.*"
    r"|(?:\d\d?[- ])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. ]+\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Guess:
    """What DuckDB makes of a sample of a column."""

    type: str
    format: str | None  # of a date or a timestamp
    cells: list[str]  # the first few that are not empty


def struct(types: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: '{kind}'" for name, kind in types.items()) + "}"


class Typing:
    """`own_call` is the start of a call of read_csv, for a hint to finish."""

    def __init__(self, guesses: dict[str, Guess], uses: Uses, own_call: str, span: Span) -> None:
        self._guesses = guesses
        self._uses = uses
        self._own_call = own_call
        self._span = span
        self._names = {column: uses.name_of(column, at) for at, column in enumerate(guesses)}
        self._used = [
            c for c, name in self._names.items() if uses.starred or name in uses.mentioned
        ]
        self._types = dict.fromkeys(guesses, "VARCHAR")

    def settle(
        self, cursor: duckdb.DuckDBPyConnection, rows: str, *, has_header: bool
    ) -> tuple[dict[str, str], str]:
        """The types, and the options for the formats of dates. A clean file takes one pass."""

        def ask(*aggregates: str) -> tuple[str | None, ...]:
            return cursor.sql(f"SELECT {', '.join(aggregates)} FROM {rows}").fetchall()[0]

        pending = {column: self._candidates(column) for column in self._used}
        extra = [self._header_below() if has_header else "count(*) < 0"]
        misfits: dict[str, str | None] = {}
        while (pending := {column: left for column, left in pending.items() if left}) or extra:
            tried = {column: left.pop(0) for column, left in pending.items()}
            found = ask(*(_misfit(column, test) for column, (_, test) in tried.items()), *extra)
            if extra and found[-1]:
                raise self._refusal(
                    "The first line is read as a header, but its cells come again as values.",
                    "If the header is repeated, remove the repeats. If the file has none, write"
                    f" {self._own_call}, header = false).",
                )
            extra = []
            for (column, (kind, _)), misfit in zip(tried.items(), found, strict=False):
                misfits[column] = misfit
                if misfit is None:
                    self._types[column], pending[column] = kind, []
        formats = "".join(self._format(kind, ask) for kind in _FORMAT_OPTIONS)
        for column in self._used:
            self._refuse_text_for_value(column, misfits.get(column))
            self._refuse_merged_codes(column, ask)
        return self._types, formats

    def _header_below(self) -> str:
        """An aggregate. A one-hot column may hold nothing but its own name."""
        columns = list(dict.fromkeys([*self._used, *list(self._guesses)[:2]]))
        again = [
            f"count(*) FILTER ({identifier(column)} = {literal(column)})"
            f" BETWEEN 1 AND count({identifier(column)}) - 1"
            for column in columns
        ]
        return f"list_bool_and([{', '.join(again)}])" if again[1:] else f"{again[0]} AND false"

    def _candidates(self, column: str) -> list[tuple[str, str]]:
        """Types to try in turn, each with a condition that every cell must meet."""
        kind, cell = self._guesses[column].type, identifier(column)
        needs_value = self._uses.needs_value(self._names[column])

        def readable(kind: str) -> tuple[str, str]:
            return kind, f"try_cast({cell} AS {kind}) IS NOT NULL"

        def unchanged(kind: str, text: str = cell) -> tuple[str, str]:
            return kind, f"try_cast({cell} AS {kind})::VARCHAR = {text}"

        if kind == "VARCHAR" or self._orders_of(column):
            return []
        if kind in INTEGERS:
            whole = [unchanged("BIGINT"), unchanged("BIGINT", f"trim({cell})")]
            return [*whole, unchanged("HUGEINT"), readable("DOUBLE")] if needs_value else whole
        if kind == "DATE":
            return [(kind, f"{readable(kind)[1]} AND length({cell}) < 13"), readable("TIMESTAMP")]
        if needs_value or kind.startswith("TIMESTAMP"):
            return [readable(kind)]
        return [unchanged(kind, f"lower(trim({cell}))" if kind == "BOOLEAN" else f"trim({cell})")]

    def _orders_of(self, column: str) -> list[str]:
        """The formats that a date may be in, unless it is in SQL's own."""
        guess = self._guesses[column]
        if guess.type not in _FORMAT_OPTIONS or not guess.format:
            return []
        if all(re.match(r"\d{4}-", cell) for cell in guess.cells):
            return []
        parts = re.fullmatch(r"%([dmy])(.)%[dm].%([dyY])(.*)", guess.format)
        if not parts:
            return [guess.format]
        orders = ["dmY", "mdY"] if parts[3] == "Y" else ["dmy", "mdy", "ymd"]
        return [parts[2].join(f"%{part}" for part in order) + parts[4] for order in orders]

    def _format(self, kind: str, ask: Ask) -> str:
        """Types the dates, or the timestamps, if just one format fits them all."""
        columns = [c for c in self._used if self._guesses[c].type == kind and self._orders_of(c)]
        if not columns:
            return ""
        orders = self._orders_of(columns[0])
        tests = [
            _misfit(column, f"try_strptime({identifier(column)}, {literal(order)}) IS NOT NULL")
            for order in orders
            for column in columns
        ]
        found = list(ask(*tests))
        fits = [
            o for at, o in enumerate(orders) if not any(found[at * len(columns) :][: len(columns)])
        ]
        options = [f", {_FORMAT_OPTIONS[kind]} = {literal(order)}" for order in fits]
        if len(fits) == 1:
            self._types.update(dict.fromkeys(columns, kind))
            return options[0]
        for column in columns:
            if fits and self._uses.needs_value(self._names[column]):
                calls = " or ".join(self._suggested({column: kind}, one) for one in options)
                raise self._refusal(
                    f"The dates in {column} do not say which part is the day and which the month:"
                    f" {', '.join(self._guesses[column].cells[:1])}, ...",
                    f"Write {calls}.",
                )
        return ""

    def _refuse_text_for_value(self, column: str, misfit: str | None) -> None:
        """Text can be compared too, but 10 then comes before 9."""
        name, guess = self._names[column], self._guesses[column]
        if self._types[column] != "VARCHAR" or name not in self._uses.ordered - self._uses.codes:
            return
        odd = [cell for cell in guess.cells if not _NUMBER_OR_DATE.fullmatch(cell)]
        is_padded = len(set(map(len, guess.cells))) == 1 and "".join(guess.cells).isdigit()
        if guess.type == "VARCHAR" and (2 * len(odd) >= len(guess.cells) or is_padded):
            return
        marked = [cell for cell in guess.cells if not re.fullmatch(r"-?\d+(\.\d+)?", cell)]
        example = misfit or next(iter(odd + marked + guess.cells), "")
        raise self._refusal(
            f"{column} is used as a number or a date, but holds text such as {example!r}.",
            f"Say how it is written, as in {self._own_call}, decimal_separator = ','), or with"
            " thousands = ',', nullstr = 'NA', dateformat = '%d %b %Y' or timestampformat."
            f" To compare it as text, write {self._suggested({column: 'VARCHAR'})}.",
        )

    def _refuse_merged_codes(self, column: str, ask: Ask) -> None:
        if self._types[column] != "DOUBLE" or self._names[column] not in (
            self._uses.codes & self._uses.computed
        ):
            return
        cell = f"trim({identifier(column)})"
        if ask(f"count(DISTINCT {cell}) > count(DISTINCT {cell}::DOUBLE)")[0]:
            raise self._refusal(
                f"{column} is an item or a key, and is also used as a number, but the file spells"
                " one number in two ways.",
                f"If they are two codes, write {self._suggested({column: 'VARCHAR'})}."
                f" If they are one number, write {self._suggested({column: 'DOUBLE'})}.",
            )

    def _suggested(self, types: dict[str, str], options: str = "") -> str:
        """A call that keeps the spelling of the other columns, as the bare name does."""
        kept = [c for c in self._used if self._types[c] == "VARCHAR" != self._guesses[c].type]
        kept = [column for column in kept if not self._orders_of(column)]
        return (
            f"{self._own_call}{options}, types = {struct(dict.fromkeys(kept, 'VARCHAR') | types)})"
        )

    def _refusal(self, reason: str, hint: str) -> MineRuleError:
        return MineRuleError(reason, self._span, hint)


def _misfit(column: str, test: str) -> str:
    """An aggregate: a cell that fails the test, or NULL."""
    cell = identifier(column)
    return f"min({cell}) FILTER ({cell} IS NOT NULL AND ({test}) IS NOT TRUE)"
