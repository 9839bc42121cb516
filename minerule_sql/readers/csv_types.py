"""DuckDB's types for a CSV file's columns, but for those that would change an item or a key."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from minerule_sql.binder.files import SPELLED_NUMBERS
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier, literal
from minerule_sql.readers.column_uses import Uses

Ask = Callable[[str], list[tuple[Any, ...]]]  # runs a SELECT from `cells`, the file as text

_FORMAT_OPTIONS = {"DATE": "dateformat", "TIMESTAMP": "timestampformat"}
TOTALS = ("total", "totals", "total:", "subtotal", "grand total")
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

    @property
    def orders(self) -> list[str]:
        """The formats that a date may be in, unless it is in SQL's own."""
        if self.type not in _FORMAT_OPTIONS or not self.format:
            return []
        if all(re.match(r"\d{4}-", cell) for cell in self.cells):
            return []
        parts = re.fullmatch(r"%([dmy])(.)%[dm].%([dyY])(.*)", self.format)
        if not parts:
            return [self.format]
        orders = ["dmY", "mdY"] if parts[3] == "Y" else ["dmy", "mdy", "ymd"]
        return [parts[2].join(f"%{part}" for part in order) + parts[4] for order in orders]


def struct(types: dict[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: '{kind}'" for name, kind in types.items()) + "}"


class Typing:
    """`own_call` is the start of a call of read_csv, for a hint to finish.

    Where the cells are not a CSV file's, `only_hint` stands for all such hints.
    """

    def __init__(
        self,
        guesses: dict[str, Guess],
        uses: Uses,
        ask: Ask,
        own_call: str,
        span: Span,
        only_hint: str = "",
    ) -> None:
        self._guesses = guesses
        self._grouped = uses.grouped
        self._ask = ask
        self._own_call = own_call
        self._only_hint = only_hint
        self._span = span
        among = partial(uses.among, list(guesses))
        words = {name for name, guess in guesses.items() if guess.type in ("VARCHAR", "BOOLEAN")}
        ranged = among("ranged") | (among("cut") - words)
        self._ordered = among("ordered") | ranged
        self._spelled = (among("spelled") - ranged) | (among("cluster") - self._ordered)
        self._computed = among("computed") | self._ordered
        self._combined = among("combined") & self._spelled
        if self._combined & self._computed:
            self._computed |= self._combined
        self._used = [c for c in guesses if c in self._spelled or c in self._computed]
        self._types = {column: guess.type for column, guess in guesses.items()}
        for column in among("amount").difference(self._used):
            if self._types[column] == "BIGINT":  # which would round a late 0.4 to 0
                self._types[column] = "DOUBLE"

    def settle(self, *, has_header: bool) -> tuple[dict[str, str], str]:
        """The types, and the options for the formats of dates. A clean file takes one pass."""
        pending = {column: left for column in self._used if (left := self._candidates(column))}
        # Counting text finds what is not UTF-8.
        texts = [f"count({identifier(c)})" for c in self._used if self._types[c] == "VARCHAR"]
        once = [self._may_have_strays(), *texts]
        while pending or once:
            tests = [_misfit(column, left[0][1]) for column, left in pending.items()]
            found = self._aggregates(*tests, *once)
            if once and found[len(tests)]:
                self._refuse_strays(has_header)
            for (column, left), misfit in zip(list(pending.items()), found, strict=False):
                kind, _ = left.pop(0)
                self._types[column] = kind if misfit is None else "VARCHAR"
                if misfit is None or not left:
                    del pending[column]
                    self._refuse_text_for_value(column, misfit)
            once = []
        if any(self._types[column] == "VARCHAR" for column in self._combined):
            self._types |= dict.fromkeys(self._combined - self._computed, "VARCHAR")
        formats = "".join(map(self._format, _FORMAT_OPTIONS))
        for column in self._used:
            self._refuse_text_for_value(column, None)
            self._refuse_merged_codes(column)
        changed = {self._guesses[c].type for c in self._used if self._types[c] == "VARCHAR"}
        return self._types, formats + SPELLED_NUMBERS * bool(changed & {"BIGINT", "DOUBLE"})

    def _aggregates(self, *aggregates: str) -> tuple[Any, ...]:
        return self._ask(f"SELECT {', '.join(aggregates)} FROM cells")[0]

    def _candidates(self, column: str) -> list[tuple[str, str]]:
        """Types to try in turn, each with a condition that every cell must meet. Then text."""
        guess, cell = self._guesses[column], identifier(column)
        kind, is_computed = guess.type, column in self._computed

        def readable(kind: str) -> tuple[str, str]:
            return kind, f"try_cast({cell} AS {kind}) IS NOT NULL"

        def unchanged(kind: str, text: str = f"trim({cell})") -> tuple[str, str]:
            return kind, f"try_cast({cell} AS {kind})::VARCHAR = {text}"

        if kind == "VARCHAR" or kind.startswith("TIMESTAMP") or guess.orders:
            return []
        if kind == "BIGINT":  # DuckDB would round a 1.5 that comes after its sample
            whole = [unchanged(kind, cell), unchanged(kind)]
            return [*whole, unchanged("HUGEINT"), readable("DOUBLE")] if is_computed else whole
        if kind == "DATE":  # and would cut off a time
            return [(kind, f"{readable(kind)[1]} AND length({cell}) < 13"), readable("TIMESTAMP")]
        if is_computed:
            return []
        return [unchanged(kind, f"lower(trim({cell}))") if kind == "BOOLEAN" else unchanged(kind)]

    def _format(self, kind: str) -> str:
        """The option for dates, or timestamps. They are text if several formats fit them all."""
        columns = [c for c in self._used if self._types[c] == kind and self._guesses[c].orders]
        if not columns:
            return ""
        guess = self._guesses[columns[0]]
        rivals = [order for order in guess.orders if order != guess.format]
        if any(self._all_fit(columns, order) for order in rivals):
            fits = [order for order in guess.orders if self._all_fit(columns, order)]
        else:
            fits = [guess.format or ""]
        options = [f", {_FORMAT_OPTIONS[kind]} = {literal(order)}" for order in fits]
        if len(fits) == 1:
            return options[0]
        for column in self._computed.intersection(columns):
            calls = " or ".join(self._suggested({column: kind}, one) for one in options)
            raise self._refusal(
                f"The dates in {column} do not say which part is the day and which the month:"
                f" {', '.join(self._guesses[column].cells[:1])}, ...",
                f"Write {calls}.",
            )
        self._types |= dict.fromkeys(columns, "VARCHAR")
        return ""

    def _all_fit(self, columns: list[str], order: str) -> bool:
        """Stops at the first date that does not, which is usually near the top."""
        fails = " OR ".join(
            f"({cell} IS NOT NULL AND try_strptime({cell}, {literal(order)}) IS NULL)"
            for cell in map(identifier, columns)
        )
        return not self._ask(f"SELECT 1 FROM cells WHERE {fails} LIMIT 1")

    def _may_have_strays(self) -> str:
        """A cheap aggregate of the first column, which is false for nearly every clean file."""
        name = next(iter(self._guesses))
        first = identifier(name)
        tests = [f"{first} = {literal(name)}", f"{first} LIKE '%otal%'", f"{first} LIKE '%OTAL%'"]
        return f"bool_or({' OR '.join(tests if self._grouped else [*tests, f'{first} IS NULL'])})"

    def _refuse_strays(self, has_header: bool) -> None:
        names, call = list(self._guesses), f"{self._own_call})"
        first = identifier(names[0])
        strays = {}  # aggregates that find rows which may not be data
        if re.search(r"\d", "".join(self._guesses[names[0]].cells[:1])):
            strays[f"bool_or(lower({first}) IN {TOTALS})"] = self._refusal(
                f"A row has the word Total for its {names[0]}.",
                f"If it is data, write {call}. If not, add WHERE lower({first}::VARCHAR) NOT LIKE"
                " '%total%' after that.",
            )
        if not self._grouped and names[1:]:
            empty = f"trim(concat({', '.join(map(identifier, names))}), ' -') = ''"
            # Where blanks are common, as in a one-hot table of x and blank, it is an empty basket.
            strays[
                f"bool_or({first} IS NULL) AND bool_and({first} IS NOT NULL OR {empty})"
                f" AND min({first}) < max({first})"
            ] = self._refusal(
                "The file has a row with no values, which would count as a group.",
                f"If it is one, write {call}. If not, add WHERE {first} IS NOT NULL after that.",
            )
        if has_header and names[1:]:
            strays[self._header_again(names[:8])] = self._refusal(
                "The first line is read as a header, but its cells come again as values.",
                "If the header is repeated, remove the repeats. If the file has none, write"
                f" {self._own_call}, header = false). If the values are right, write {call}.",
            )
        found = self._aggregates(*strays) if strays else ()
        for refusal, is_found in zip(strays.values(), found, strict=True):
            if is_found:
                raise refusal

    def _header_again(self, names: list[str]) -> str:
        """An aggregate: each name is among its own column's values, and those are not all alike."""
        same = [f"{identifier(name)} = {literal(name)}" for name in names]
        tests = [f"bool_or({test}) AND NOT bool_and({test})" for test in same]
        # Where columns draw on one stock of values, such as grades, only a whole row is a sign.
        if any(set(names).intersection(self._guesses[name].cells) - {name} for name in names):
            tests.append(f"bool_or({' AND '.join(same)})")
        return " AND ".join(tests)

    def _refuse_text_for_value(self, column: str, misfit: str | None) -> None:
        """Text can be compared too, but 10 then comes before 9."""
        cells = self._guesses[column].cells
        if self._types[column] != "VARCHAR" or column not in self._ordered - self._spelled:
            return
        odd = [cell for cell in cells if not _NUMBER_OR_DATE.fullmatch(cell)]
        is_padded = len(set(map(len, cells))) == 1 and "".join(cells).isdigit()
        if not misfit and (2 * len(odd) >= len(cells) or is_padded):
            return
        marked = [cell for cell in cells if not re.fullmatch(r"-?\d+(\.\d+)?", cell)]
        raise self._refusal(
            f"{column} is used as a number or a date, but holds text such as"
            f" {misfit or [*odd, *marked, *cells][0]!r}.",
            f"Say how it is written, as in {self._own_call}, decimal_separator = ','), or with"
            " thousands = ',', nullstr = 'NA', dateformat = '%d %b %Y' or timestampformat."
            f" To compare it as text, write {self._suggested({column: 'VARCHAR'})}.",
        )

    def _refuse_merged_codes(self, column: str) -> None:
        if self._types[column] != "DOUBLE" or column not in self._spelled & self._computed:
            return
        for one, other in self._ask(
            f"SELECT min(x), max(x) FROM (SELECT DISTINCT trim({identifier(column)}) x FROM cells)"
            " GROUP BY try_cast(x AS DOUBLE) HAVING count(x) > 1 ORDER BY 1 LIMIT 1"
        ):
            raise self._refusal(
                f"{column} is an item or a key, and is also used as a number, but the file has"
                f" both {one} and {other}.",
                f"If they are two codes, write {self._suggested({column: 'VARCHAR'})}."
                f" If they are one number, write {self._suggested({column: 'DOUBLE'})}.",
            )

    def _suggested(self, types: dict[str, str], options: str = "") -> str:
        """A call that keeps the spelling of the other columns, as the bare name does."""
        kept = {c: "VARCHAR" for c in self._used if self._types[c] == "VARCHAR"}
        kept = {c: kind for c, kind in kept.items() if kind != self._guesses[c].type}
        return f"{self._own_call}{options}, types = {struct(kept | types)})"

    def _refusal(self, reason: str, hint: str) -> MineRuleError:
        return MineRuleError(reason, self._span, self._only_hint or hint)


def _misfit(column: str, test: str) -> str:
    """An aggregate: a cell that fails the test, or NULL. FILTER is slow on many columns."""
    return f"min(CASE WHEN {test} THEN NULL ELSE {identifier(column)} END)"
