"""Writes a script as SQL that stock DuckDB runs, from the same steps as a real run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from minerule_sql.binder.hierarchies import bind_definition
from minerule_sql.binder.scope import Catalog
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor import listing
from minerule_sql.executor.database import AS_STORED, Database
from minerule_sql.executor.failures import explained
from minerule_sql.executor.workspace import Workspace, new_suffix
from minerule_sql.options import Options
from minerule_sql.session.files import definition_with_files_read
from minerule_sql.session.jobs import prepare
from minerule_sql.session.placeholders import Substitution
from minerule_sql.session.result import Result
from minerule_sql.session.settings import settings_restored
from minerule_sql.session.statements import check_macros, execute
from minerule_sql.session.targets import create_clause, written_name
from minerule_sql.steps import Create
from minerule_sql.syntax import tree
from minerule_sql.syntax.tokens import tokenize

# These change nothing that a later statement could read, or would end the rehearsal.
_NOT_REHEARSED = {"SELECT", "EXPLAIN", "TRANSACTION", "EXPORT", "VACUUM", "ANALYZE"}


def _needs_rehearsal(statement: tree.Statement, params: Mapping[str, object]) -> bool:
    """Whether it mines or reads a variable, so that the statements before it must be run."""
    given = {name.lower() for name in params}
    return not isinstance(statement, tree.Ordinary) or any(
        isinstance(content, tree.Subquery)
        or (isinstance(content, tree.Parameter) and content.name.lower() not in given)
        for content in (placeholder.content for placeholder in statement.sql.placeholders)
    )


class Exporter:
    """Rehearses the script, to learn how deep today's data goes, and leaves no change behind."""

    def __init__(
        self,
        database: Database,
        options: Options,
        definitions: Mapping[str, tree.DefineHierarchy],
        params: Mapping[str, object],
    ) -> None:
        self._database = database
        self._options = options
        self._definitions = dict(definitions)
        self._params = params
        self._script: list[str] = []
        self._suffix = new_suffix()
        self._results = 0

    def export(self, statements: list[tree.Statement]) -> str:
        needy = (at for at, one in enumerate(statements) if _needs_rehearsal(one, self._params))
        last_mining = max(needy, default=0)
        with self._rehearsal(statements[:last_mining]):
            for at, statement in enumerate(statements):
                with explained(statement.span), Workspace(self._database.connection) as workspace:
                    self._add(statement, workspace, rehearse=at < last_mining)
        return "".join(f"{text};\n\n" for text in self._script).replace(self._suffix, "_minerule")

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

    def _add(self, statement: tree.Statement, workspace: Workspace, *, rehearse: bool) -> None:
        if isinstance(statement, tree.Explain):
            raise _refusal("it only shows steps", statement.span, "Leave out EXPLAIN.")

        def subquery(mining: tree.Mine | tree.Apply, ctes: Sequence[str]) -> str:
            return self._add_mining(mining, ctes, workspace)

        def store(select: str) -> str:
            return self._add_cte(select, statement.span, workspace)

        check_macros(statement, self._database)
        substitution = Substitution(self._database, self._params, subquery, store, statement.span)
        filled = substitution.filled(statement)
        if isinstance(filled, tree.DefineHierarchy):
            bind_definition(
                definition_with_files_read(filled, self._database), Catalog(self._database.describe)
            )
            self._definitions[filled.name.text.lower()] = filled
            return
        texts = [filled.sql.text if isinstance(filled, tree.Ordinary) else subquery(filled, [])]
        if isinstance(filled, tree.Mine) and filled.name:
            name = written_name(filled)
            temporary = len(filled.name) > 1 and filled.name[0].text.lower() == "temp"
            create = create_clause(filled, name, temporary=temporary)
            texts = [f"{create} {texts[0]}", f"SELECT * FROM {name} ORDER BY {AS_STORED}"]
        self._script += texts
        if rehearse and self._changes_data(texts[0]):
            with self._database.cancellation.interruptible():
                self._database.fetch(texts[0])
            self._database.forget_settings()

    def _add_cte(self, select: str, span: Span, workspace: Workspace) -> str:
        self._refuse_frames(select, span)
        self._results += 1
        step = Create("evaluate a CTE once", select, f"cte{self._results}{self._suffix}")
        workspace.claim(step.table)
        self._database.run_own(step.statement)
        self._script.append(f"-- {step.label}\n{step.statement}")
        return f"SELECT * FROM {step.table}"

    def _changes_data(self, text: str) -> bool:
        kind = self._database.connection.extract_statements(text)[-1].type.name
        words = [token.keyword for token in tokenize(text)] if kind == "COPY" else []
        return kind not in _NOT_REHEARSED and "TO" not in words

    def _add_mining(
        self, statement: tree.Mine | tree.Apply, ctes: Sequence[str], workspace: Workspace
    ) -> str:
        if isinstance(statement, tree.Mine) and statement.top and not _has_support(statement):
            reason = "its support is found by trial on the data"
            raise _refusal(reason, statement.top.count.span, "Add WITH SUPPORT.")
        catalog = Catalog(self._database.describe, ctes)
        job = prepare(
            statement,
            ctes,
            self._database,
            self._definitions,
            self._options,
            self._suffix,
            exported=True,
        )
        self._refuse_frames(job.encoding.source.select, statement.source.from_clause.span)
        if isinstance(statement, tree.Apply):
            rules = catalog.complete(f"SELECT * FROM {statement.rules.text}")
            self._refuse_frames(rules, statement.rules.span)
        answer, depths = execute(job, self._database, self._options)
        self._results += 1
        name = f"result{self._results}{self._suffix}"
        self._script += listing.script(job.dry_run(depths), name)
        workspace.register(name, Result(self._database, answer, statement.span).relation)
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
