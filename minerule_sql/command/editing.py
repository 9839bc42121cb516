"""The shell's line editor: history, highlighting, completion, and when Enter runs the text."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import duckdb
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style
from pygments.lexer import inherit, words
from pygments.lexers.sql import SqlLexer
from pygments.token import Keyword

from minerule_sql.errors import MineRuleError
from minerule_sql.measures import MEASURES, TIMED_MEASURES
from minerule_sql.quoting import identifier
from minerule_sql.syntax.tokens import tokenize

_KEYWORDS = [
    *re.findall(
        r"\w+",
        """APPLY ASSOCIATION ASSOCIATIONS BINS BODY CLOSED CLUSTER COLUMNS DEFINE DISCRETIZE DISPLAY
        EQUAL EXTRACTING FIND GENERATOR GROUPS HEAD HIERARCHY INTEREST ITEMSET ITEMSETS LABEL LEVEL
        MATCHES MATCHING MAXIMAL MEASURES MERGING MINE NONREDUNDANT PRESENT RECOMMENDATIONS RELATED
        RELEVANCE RULE RULES SAME THRESHOLD TOP WIDTH
        AFTER COUNTING EVENTS SEQUENCE SEQUENCES SPAN WITHIN
        CHARACTERISTICS CLASSIFICATION COMPARE COMPARISON COVERING HELD INCLUDING PREDICTIONS TOTAL
        VERSUS""",
    ),
    *(name.upper() for name in (*MEASURES, *TIMED_MEASURES)),
]

# The terminal's own colours, which suit a light background as well as a dark one.
_STYLE = Style.from_dict(
    {
        "pygments.keyword": "ansigreen",
        "pygments.literal": "ansiyellow",
        "pygments.comment": "ansibrightblack",
    }
)


class _MiningLexer(SqlLexer):
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [(words(_KEYWORDS, suffix=r"\b"), Keyword), inherit]
    }


def is_complete(text: str) -> bool:
    """A dot command, nothing at all, or statements whose last has its semicolon."""
    if text.lstrip().startswith("."):
        return True
    try:
        tokens = list(tokenize(text))
    except MineRuleError:  # inside a string or a comment
        return False
    return not tokens or tokens[-1].keyword == ";"


class Names(Completer):
    """Offers tables and columns first, then keywords in the case being typed."""

    def __init__(self, con: duckdb.DuckDBPyConnection, dot_commands: Iterable[str]) -> None:
        self._con = con
        self._dot_commands = sorted(dot_commands)

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if before.startswith("."):
            for command in self._dot_commands:
                if command.startswith(before):
                    yield Completion(command, -len(before))
            return
        typed = re.split(r"\W", before[-200:])[-1]
        if not typed:
            return
        names = self._ask("table_name FROM duckdb_columns() WHERE NOT internal")
        names += self._ask("column_name FROM duckdb_columns() WHERE NOT internal")
        offers = {name: self._spelt(name) for name in [*names, "read_baskets"]}
        for keyword in self._keywords:
            word = keyword.lower() if typed.islower() else keyword
            offers.setdefault(word, word)
        for name, text in offers.items():
            if name.lower().startswith(typed.lower()):
                yield Completion(text, -len(typed))

    @cached_property
    def _keywords(self) -> list[str]:
        return sorted({*_KEYWORDS, *self._ask("upper(keyword_name) FROM duckdb_keywords()")})

    @cached_property
    def _reserved(self) -> set[str]:
        categories = "keyword_category IN ('reserved', 'type_function')"
        return set(self._ask(f"keyword_name FROM duckdb_keywords() WHERE {categories}"))

    def _spelt(self, name: str) -> str:
        plain = name.isidentifier() and name.lower() not in self._reserved
        return name if plain else identifier(name)

    def _ask(self, query: str) -> list[str]:
        with contextlib.suppress(duckdb.Error):  # as in an aborted transaction
            rows = self._con.sql(f"SELECT DISTINCT {query} ORDER BY 1").fetchall()
            return [name for (name,) in rows if name.isprintable()]
        return []


def line_editor(completer: Completer) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def run_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    return PromptSession(
        "minerule> ",
        multiline=True,
        prompt_continuation="     ...> ",
        key_bindings=keys,
        history=_history(),
        completer=completer,
        complete_while_typing=False,
        lexer=PygmentsLexer(_MiningLexer),
        style=_STYLE,
        include_default_pygments_style=False,
    )


def _history() -> History:
    path = Path(os.path.expanduser(os.environ.get("MINERULE_HISTORY", "~/.minerule_history")))
    try:
        # Statements can hold passwords, so only their author may read the file.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)
