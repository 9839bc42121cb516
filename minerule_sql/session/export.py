"""Writes a script as SQL that stock DuckDB runs, from the same steps as a real run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.scope import Catalog
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor import listing
from minerule_sql.executor.database import AS_STORED, Database
from minerule_sql.executor.failures import explained
from minerule_sql.executor.workspace import Workspace, new_suffix
from minerule_sql.options import Options
from minerule_sql.session.recalling import sources_of
from minerule_sql.session.result import Result
from minerule_sql.session.settings import settings_restored
from minerule_sql.session.statements import Mining, StatementRunner, execute
from minerule_sql.session.targets import comment_clause, create_clause, written_name
from minerule_sql.steps import Answer, Create
from minerule_sql.syntax import tree
from minerule_sql.syntax.tokens import tokenize

_Params = Mapping[str, object]
# These change nothing that a later statement could read, or would end the rehearsal.
_NOT_REHEARSED = {"SELECT", "EXPLAIN", "TRANSACTION", "EXPORT", "VACUUM", "ANALYZE"}


def _needs_rehearsal(statement: tree.Statement, params: _Params) -> bool:
    """Whether it mines or reads a variable, so that the statements before it must be run."""
    given = {name.lower() for name in params}
    return not isinstance(statement, tree.Ordinary) or any(
        isinstance(content, tree.Subquery)
        or (isinstance(content, tree.Parameter) and content.name.lower() not in given)
        for content in (placeholder.content for placeholder in statement.sql.placeholders)
    )


class Exporter:
    """Runs the script, to learn how many levels its searches need, and rolls it back."""

    def __init__(
        self, database: Database, options: Options, definitions: Definitions, params: _Params
    ) -> None:
        self._database = database
        self._options = options
        self._definitions = dict(definitions)
        self._params = params

    def export(self, statements: list[tree.Statement]) -> str:
        needy = (at for at, one in enumerate(statements) if _needs_rehearsal(one, self._params))
        last_mining = max(needy, default=0)
        script, database = _Script(), self._database
        context = self._options, self._definitions, self._params
        with self._rehearsal(statements[:last_mining]):
            for at, statement in enumerate(statements):
                script.is_rehearsed = at < last_mining
                with explained(statement.span), Workspace(database.connection) as workspace:
                    _Writer(script, database, workspace, *context, statement.span).run(statement)
        return "".join(f"{text};\n\n" for text in script.texts).replace(script.suffix, "_minerule")

    @contextmanager
    def _rehearsal(self, earlier: list[tree.Statement]) -> Iterator[None]:
        changes = [one for one in earlier if not isinstance(one, tree.DefineHierarchy)]
        if not changes:
            yield
            return
        with explained(changes[0].span):
            first, second = (self._database.fetch("SELECT txid_current()") for _ in range(2))
        if first == second:
            raise MineRuleError(
                "This script cannot be exported inside a transaction: its earlier statements must "
                "be run and then rolled back.",
                changes[0].span,
                "COMMIT first, or export the mining statement alone.",
            )
        connection = self._database.connection
        with explained(changes[0].span), settings_restored(connection):
            connection.begin()
            try:
                yield
            finally:
                connection.rollback()


class _Script:
    """What the statements of one export share."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.suffix, self.numbers = new_suffix(), count(1)
        self.is_rehearsed = False  # whether the statement being written is also run


class _Writer(StatementRunner):
    """Dispatches a statement as the runner does, but adds its SQL to the script."""

    def __init__(self, script: _Script, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._script, self._suffix, self._numbers = script, script.suffix, script.numbers

    def _explain(self, statement: tree.Explain) -> Result:
        raise _refusal("it only shows steps", statement.span, "Leave out EXPLAIN.")

    def _ordinary(self, statement: tree.Ordinary) -> Result:
        return self._write(self._substitution.filled(statement).sql.text)

    def _top_level(self, statement: Mining) -> Result:
        select = self._subquery(self._substitution.filled(statement), [])
        if not isinstance(statement, tree.Mine) or not statement.name:
            return self._write(select)
        name = written_name(statement)
        temporary = len(statement.name) > 1 and statement.name[0].text.lower() == "temp"
        create = create_clause(statement, name, temporary=temporary)
        self._write(f"{create} {select}")
        if record := self._records[sources_of(select, in_from=False)[0].text]:
            self._write(comment_clause(name, record))
        return self._write(f"SELECT * FROM {name} ORDER BY {AS_STORED}")

    def _write(self, text: str) -> Result:
        self._script.texts.append(text)
        if self._script.is_rehearsed and self._changes_data(text):
            self._database.fetch(text)
            self._database.forget_settings()
        return self._result(Answer(0))

    def _store(self, select: str) -> str:
        self._refuse_frames(select, self._span)
        step = Create("evaluate a CTE once", select, self._new_name("cte"))
        self._workspace.claim(step.table)
        self._database.run_own(step.statement)
        self._script.texts.append(f"-- {step.label}\n{step.statement}")
        return f"SELECT * FROM {step.table}"

    def _changes_data(self, text: str) -> bool:
        kind = self._database.connection.extract_statements(text)[-1].type.name
        words = [token.keyword for token in tokenize(text)] if kind == "COPY" else []
        return kind not in _NOT_REHEARSED and "TO" not in words

    def _subquery(self, statement: Mining, ctes: Sequence[str]) -> str:
        job = self._prepare(statement, ctes, exported=True)
        if isinstance(statement, tree.Mine) and statement.top and not _has_support(statement):
            reason = "its support is found by trial on the data"
            raise _refusal(reason, statement.top.count.span, "Add WITH SUPPORT.")
        self._refuse_frames(job.encoding.source.select, statement.source.from_clause.span)
        if isinstance(statement, tree.Apply):
            catalog = Catalog(self._database.describe, ctes)
            rules = catalog.complete(f"SELECT * FROM {statement.rules.text}")
            self._refuse_frames(rules, statement.rules.span)
        answer, depths = execute(job, self._database, self._options)
        name = self._new_name("result")
        self._script.texts += listing.script(job.dry_run(depths), name)
        self._workspace.register(name, self._result(answer, statement.span).relation)
        self._records[name] = job.record  # without counts: the script may run on other rows
        return f"SELECT * FROM {name} ORDER BY {AS_STORED}"

    def _refuse_frames(self, select: str, span: Span) -> None:
        bare = Database(self._database.connection, {}, self._database.cancellation)
        if not Catalog(bare.describe).attempt(select):
            hint = "Store the data in a table or a file, and mine that."
            raise _refusal("it reads a Python variable", span, hint)


def _has_support(statement: tree.Mine) -> bool:
    return any(one.measure.text.lower() in ("support", "count") for one in statement.thresholds)


def _refusal(reason: str, span: Span, hint: str) -> MineRuleError:
    return MineRuleError(f"This statement cannot be exported: {reason}.", span, hint)
