"""Dispatches one statement of a script, and runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from minerule_sql.binder.hierarchies import bind_definition
from minerule_sql.binder.scope import Catalog, stand_in
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor import listing
from minerule_sql.executor.database import Database
from minerule_sql.executor.executor import Executor, Timing, drive
from minerule_sql.executor.macros import making_no_macro, refuse_captures
from minerule_sql.executor.workspace import Workspace, new_suffix
from minerule_sql.options import Options
from minerule_sql.progress import Progress
from minerule_sql.quoting import literal
from minerule_sql.record import Record
from minerule_sql.session.files import definition_with_files_read, with_files_read
from minerule_sql.session.jobs import Job, prepare, remember
from minerule_sql.session.placeholders import Substitution
from minerule_sql.session.recalling import holds_patterns, record_named, record_of, sources_of
from minerule_sql.session.recording import recorded
from minerule_sql.session.result import Result
from minerule_sql.session.targets import check_target, comment_clause, created_table
from minerule_sql.steps import Answer, Remark, Step
from minerule_sql.syntax import tree
from minerule_sql.syntax.table_names import TableName
from minerule_sql.syntax.token_range import TokenRange
from minerule_sql.workers import Workers

Mining = tree.Mine | tree.Apply


class StatementRunner:
    """`workspace` holds what must last until the statement ends, such as its subqueries' rows."""

    def __init__(
        self,
        database: Database,
        workspace: Workspace,
        options: Options,
        definitions: dict[str, tree.DefineHierarchy],
        params: Mapping[str, object],
        span: Span,
    ) -> None:
        self._database = database
        self._workspace = workspace
        self._options = options
        self._definitions = definitions
        self._span = span
        self._substitution = Substitution(database, params, self._subquery, self._store, span)
        self._lends_tables = False
        # Of the tables that the statement registers, by lower-case name.
        self._records: dict[str, Record | None] = {}
        self._suffix = new_suffix()
        self._numbers = count(1)
        self._listed: list[Step] | None = None  # under EXPLAIN
        self._timings: list[Timing] | None = None  # under EXPLAIN ANALYZE

    def lend(self, tables: Mapping[str, object], span: Span) -> None:
        """Makes data frames tables, ahead of any stored table of the same name."""
        if not tables:
            return
        names = ", ".join(literal(name.lower()) for name in tables)
        taken = (
            "SELECT name FROM (SELECT table_name AS name, temporary FROM duckdb_tables() "
            "UNION ALL SELECT view_name, temporary AND NOT internal FROM duckdb_views()) "
            f"WHERE temporary AND lower(name) IN ({names})"
        )
        for (name,) in self._database.fetch(taken):
            reason = f"The connection already has a temporary table or view named {name}."
            raise MineRuleError(reason, span, "Pass the data frame under another name.")
        for name, frame in tables.items():
            self._workspace.register(name, self._database.frames.lent(name, frame))
            self._records[name.lower()] = record_of(frame)
        self._lends_tables = True

    def run(self, statement: tree.Statement) -> Result:
        # SQL that is wholly the user's may use the user's macros.
        if not isinstance(statement, tree.Ordinary) or any(
            not isinstance(one.content, tree.Parameter) for one in statement.sql.placeholders
        ):
            refuse_captures(self._database.connection, self._span)
        if isinstance(statement, tree.Ordinary):
            return self._ordinary(statement)
        if isinstance(statement, tree.Explain):
            return self._explain(statement)
        if isinstance(statement, tree.DefineHierarchy):
            return self._define(self._substitution.filled(statement))
        return self._top_level(statement)

    def _result(self, answer: Answer, span: Span | None = None) -> Result:
        return Result(self._database, answer, span or self._span)

    def _new_name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}{self._suffix}"

    def _ordinary(self, statement: tree.Ordinary) -> Result:
        mines = any(isinstance(one.content, tree.Subquery) for one in statement.sql.placeholders)
        sql = TokenRange.of(statement.sql)
        if mines and sql.keyword(0) == "EXPLAIN" and sql.keyword(1) != "ANALYZE":
            self._listed = []
            text, _ = self._substitution.with_bindings(statement.sql)
            self._listed.append(Remark("run the enclosing statement", text))
            return self._explanation()
        text, bindings = self._substitution.with_bindings(statement.sql)
        with self._database.cancellation.interruptible():
            relation = self._database.relation(text, bindings)
            record = self._passed_on(text) if holds_patterns(relation) else None
            if mines and (table := created_table(self._database, TokenRange(text, self._span))):
                is_result = holds_patterns(self._database.relation(f"FROM {table} LIMIT 0"))
                self._comment(table, self._passed_on(text) if is_result else None)
            self._database.forget_settings()
            if relation is not None and (mines or self._lends_tables):
                relation = self._database.stored(relation)  # its inputs go when the statement ends
        return self._result(Answer(0, relation, record=record))

    def _passed_on(self, text: str) -> Record | None:
        """A query that reads one result has the record of that."""
        names = sources_of(text, in_from=False)
        return self._record_of(names[0]) if len(names) == 1 else None

    def _record_of(self, name: TableName) -> Record | None:
        key = name.text.lower()
        return self._records[key] if key in self._records else record_named(name, self._database)

    def _comment(self, table: str, record: Record | None) -> None:
        """The table is there by now, so this is not to be cancelled."""
        if record:
            with making_no_macro(self._database.connection, 1):
                self._database.connection.execute(comment_clause(table, record)).fetchall()

    def _define(self, statement: tree.DefineHierarchy) -> Result:
        if self._substitution.has_mined:
            reason = "A hierarchy cannot be defined on a mining subquery."
            raise MineRuleError(reason, self._span, "Store its result in a table first.")
        catalog = Catalog(self._database.describe)
        read = definition_with_files_read(statement, self._database, self._keep_sheet)
        bind_definition(read, catalog)
        self._definitions[statement.name.text.lower()] = statement
        return self._result(Answer(0))

    def _explain(self, statement: tree.Explain) -> Result:
        if statement.analyze:
            self._timings = []
            self._top_level(statement.statement)
            table = listing.analysis(self._timings, self._suffix)
            return self._result(Answer(len(table), table=table))
        self._listed = []
        self._subquery(self._substitution.filled(statement.statement), [])
        return self._explanation()

    def _explanation(self) -> Result:
        table = listing.explanation(self._listed or [], self._suffix)
        return self._result(Answer(len(table), table=table))

    def _top_level(self, statement: Mining) -> Result:
        named = statement if isinstance(statement, tree.Mine) and statement.name else None
        target = named and check_target(self._database, named)
        result = self._mine(self._prepare(self._substitution.filled(statement), []))
        if target:  # one statement, so the table appears whole or not at all
            with self._database.cancellation.interruptible():
                self._database.run_own(f"{target.create} {self._keep(result)}")
            self._comment(target.name, result.answer.record if target.takes_comments else None)
        display = statement.display if isinstance(statement, tree.Mine) else "table"
        return replace(result, is_mined=True, display=display)

    def _subquery(self, statement: Mining, ctes: Sequence[str]) -> str:
        job = self._prepare(statement, ctes)
        if self._listed is None:
            return self._keep(self._mine(job))
        if job.strategy.counting == "kernel" and job.strategy.engine == "apriori":
            text = "-- Counting is shown in SQL. The compiled kernel does it instead."
            self._listed.append(Remark("counting", text))
        self._listed += job.dry_run()
        return f"SELECT * FROM {stand_in(job.schema)}"

    def _store(self, select: str) -> str | None:
        if self._listed is not None:
            return None
        name = self._new_name("cte")
        self._workspace.claim(name)
        self._database.run_own(f"CREATE TEMP TABLE {name} AS {select}")
        return f"SELECT * FROM {name}"

    def _prepare(self, statement: Mining, ctes: Sequence[str], *, exported: bool = False) -> Job:
        if isinstance(statement, tree.Apply):
            self._check_order(statement, ctes)
        keep = None if exported else self._keep_sheet
        statement, ctes, definitions = with_files_read(
            statement, ctes, self._definitions, self._database, keep
        )
        return prepare(
            statement,
            ctes,
            self._database,
            definitions,
            self._options,
            self._suffix,
            exported=exported,
            explained=self._listed is not None or self._timings is not None,
        )

    def _keep_sheet(self, rows: object) -> str:
        name = self._new_name("sheet")
        self._workspace.register(name, rows)
        return name

    def _check_order(self, statement: tree.Apply, ctes: Sequence[str]) -> None:
        from minerule_sql.binder.rule_order import refuse_lost_order

        catalog = Catalog(self._database.describe, ctes)
        for name in sources_of(statement.rules.text, ctes, in_from=True):
            # If a file cannot be read, the binder will say why.
            is_missing = name.is_parquet and not catalog.attempt(f"FROM {literal(name.text)}")
            if not is_missing and (record := self._record_of(name)):
                refuse_lost_order(statement, record)

    def _mine(self, job: Job) -> Result:
        if job.record:
            job = replace(job, steps=partial(recorded, job.steps, job.record))
        answer = execute(job, self._database, self._options, self._timings)[0]
        return self._result(answer, job.span)

    def _keep(self, result: Result) -> str:
        """A SELECT of the rows, good until the statement ends."""
        name = self._new_name("mined")
        self._workspace.register(name, result.relation)
        self._records[name] = result.answer.record
        return f"SELECT * FROM {name}"


def execute(
    job: Job, database: Database, options: Options, timings: list[Timing] | None = None
) -> tuple[Answer, dict[str, int]]:
    """Runs a job: its answer, and how far each of its loops went."""
    settings, progress = database.settings, Progress(options.progress)
    limits = settings.threads, settings.memory, settings.spill_folder
    workers = Workers(database.cancellation.stop, *limits, progress.update)
    with (
        database.hash_joins(),
        Workspace(database.connection) as workspace,
        workers.resources,
        progress,
    ):
        run = job.new_run(workers)
        run.analyzing = timings is not None
        executor = Executor(database, workspace)
        answer = drive(job.steps(run), executor.perform)
    remember(run)
    if timings is not None:
        timings += executor.timings
    return answer, run.depths
