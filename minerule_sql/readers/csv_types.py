"""Types for a CSV file's columns that hold for every row, and that change no item or key."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from minerule_sql.binder.types import INTEGERS
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier, literal
from minerule_sql.readers.column_uses import Uses

Ask = Callable[..., tuple[str | None, ...]]  # computes aggregates over the file's cells, as text

_FORMAT_OPTIONS = {"DATE": "dateformat", "TIMESTAMP": "timestampformat"}
_TOTALS = ("total", "totals", "total:", "subtotal", "grand total")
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

    def settle(self, ask: Ask, *, has_header: bool) -> tuple[dict[str, str], str]:
        """The types, and the options for the formats of dates. A clean file takes one pass."""
        pending = {column: self._candidates(column) for column in self._used}
        first = next(iter(self._guesses))
        # A first column that turns out to hold only numbers rules out most stray rows for free.
        strays = self._stray_rows(has_header)
        put_off = strays if pending.get(first) and self._uses.grouped else {}
        checks = {} if put_off else strays
        unread = [f"count({identifier(column)})" for column, left in pending.items() if not left]
        misfits: dict[str, str | None] = {}
        while (pending := {column: left for column, left in pending.items() if left}) or checks:
            tried = {column: left.pop(0) for column, left in pending.items()}
            tests = [_misfit(column, test) for column, (_, test) in tried.items()]
            found = ask(*tests, *checks, *unread)  # reading text finds what is not UTF-8
            for refusal, is_found in zip(checks.values(), found[len(tests) :], strict=False):
                if is_found:
                    raise refusal
            for (column, (kind, _)), misfit in zip(tried.items(), found, strict=False):
                misfits[column] = misfit
                if misfit is None:
                    self._types[column], pending[column] = kind, []
            checks, put_off, unread = put_off if misfits.get(first) else {}, {}, []
        formats = "".join(self._format(kind, ask) for kind in _FORMAT_OPTIONS)
        for column in self._used:
            self._refuse_text_for_value(column, misfits.get(column))
            self._refuse_merged_codes(column, ask)
        return self._types, formats

    def _stray_rows(self, has_header: bool) -> dict[str, MineRuleError]:
        """Aggregates that find rows which may not be data, each with its error."""
        names = list(self._guesses)
        first, call = identifier(names[0]), f"{self._own_call})"
        total = f"strlen({first}) < 12 AND lower({first}) IN {_TOTALS}"
        strays = {}
        if any(char.isdigit() for cell in self._guesses[names[0]].cells[:1] for char in cell):
            strays[f"bool_or({total})"] = self._refusal(
                f"A row has the word Total for its {names[0]}.",
                f"If it is data, write {call}. If not, add WHERE lower({first}::VARCHAR) NOT LIKE"
                " '%total%' after that.",
            )
        if not self._uses.grouped and names[1:]:
            cells = ", ".join(map(identifier, names))
            empty = f"{first} IS NULL AND trim(concat({cells}), ' -') = ''"
            # Where blanks are common, as in a one-hot table of x and blank, it is an empty basket.
            strays[
                f"count_if({empty}) = count(*) - count({first}) AND count(*) > count({first})"
                f" AND min({first}) < max({first})"
            ] = self._refusal(
                "The file has a row with no values, which would count as a group.",
                f"If it is one, write {call}. If not, add WHERE {first} IS NOT NULL after that.",
            )
        # A one-hot column may hold nothing but its own name.
        again = [
            f"count_if({identifier(name)} = {literal(name)})"
            f" BETWEEN 1 AND count({identifier(name)}) - 1"
            for name in dict.fromkeys([*names[:2], *self._used[:8]])
        ]
        strays[" AND ".join(again) if has_header and names[1:] else "count(*) < 0"] = self._refusal(
            "The first line is read as a header, but its cells come again as values.",
            "If the header is repeated, remove the repeats. If the file has none, write"
            f" {self._own_call}, header = false).",
        )
        return strays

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
