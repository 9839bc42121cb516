"""Routes through minerule-sql's interfaces, and through hand-written SQL."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb

import minerule_sql
from benchmarks.measure import Bench, Ready
from benchmarks.peers import PyFim
from minerule_sql.quoting import literal

MINERULE = str(Path(sys.executable).with_name("minerule"))
WHOLE = "FROM answer"


def _through(query: str) -> Callable[[Any], Any] | None:
    """`query` reads the table `answer`. Without one, the answer is not compared."""
    if not query:
        return None
    if query == WHOLE:
        return lambda answer: answer
    return lambda answer: minerule_sql.mine(query, tables={"answer": answer})


@dataclass(frozen=True)
class Ours:
    text: str
    name: str = "minerule-sql"
    interface: str = "mine"
    options: tuple[tuple[str, Any], ...] = ()
    setup: str = ""
    least: str = ""
    """A query, run before the clock starts, for the parameter $least."""
    compared: str = WHOLE

    def prepare(self, bench: Bench) -> Ready:
        con, text, options = bench.con, bench.fill(self.text), dict(self.options)
        if self.setup:
            con.execute(self.setup)
        params = {"least": minerule_sql.mine(self.least, con)[0][0].as_py()} if self.least else {}
        session = minerule_sql.connect(con, **options)

        def mine() -> Any:
            return minerule_sql.mine(text, con, params, **options)

        def in_session() -> Any:
            relation = session.sql(text)
            assert relation is not None
            return relation.to_arrow_table()

        if self.interface == "notebook":
            return Ready(_notebook_cell(con, text), _through(self.compared))
        return Ready({"mine": mine, "session": in_session}[self.interface], _through(self.compared))


def _notebook_cell(con: duckdb.DuckDBPyConnection, text: str) -> Callable[[], Any]:
    from IPython.core.interactiveshell import InteractiveShell

    start: Callable[..., Any] = InteractiveShell.instance
    shell = start(user_ns={"con": con})
    shell.run_line_magic("load_ext", "minerule_sql")

    def run() -> Any:
        shell.run_cell_magic("minerule", "con -o rules", text)
        return shell.user_ns.pop("rules").to_arrow_table()

    return run


@dataclass(frozen=True)
class Sql:
    text: str
    name: str = "hand-written SQL"
    setup: str = ""
    """It may mine."""
    compared: str = WHOLE
    scale: float = 1

    def prepare(self, bench: Bench) -> Ready:
        text = bench.fill(self.text)
        minerule_sql.connect(bench.con).sql(bench.fill(self.setup))

        def run() -> Any:
            relation = bench.con.sql(text)
            return None if relation is None else relation.to_arrow_table()

        return Ready(run, _through(self.compared), scale=self.scale)


@dataclass(frozen=True)
class Command:
    """A new process for each run, which writes to a file."""

    arguments: tuple[str, ...]
    name: str = "minerule"
    uncompiled: bool = False
    """Each run finds Numba's cache empty, as the first one after an install does."""
    prints_rules: bool = False

    def prepare(self, bench: Bench) -> Ready:
        arguments = [
            str(bench.database) if each == "$database" else bench.fill(each)
            for each in self.arguments
        ]
        output = bench.scratch / "output.csv"

        def run() -> None:
            empty_cache = {"NUMBA_CACHE_DIR": mkdtemp(dir=bench.scratch)} if self.uncompiled else {}
            with output.open("wb") as file:
                subprocess.run(arguments, stdout=file, env=os.environ | empty_cache, check=True)

        def rows(_: None) -> Any:
            printed = duckdb.read_csv(str(output), header=True, sep=",", all_varchar=True)
            columns = "body::TEXT[] AS body, head::TEXT[] AS head, count::BIGINT AS count"
            return printed.project(columns).to_arrow_table()

        return Ready(run, rows if self.prints_rules else None, process=None)


def command(text: str, name: str = "minerule", **options: bool) -> Command:
    return Command((MINERULE, "$database", "-readonly", "-csv", "-c", text), name, **options)


@dataclass(frozen=True)
class Script:
    """A new Python process for each run, from a Parquet file to the rules in memory."""

    miner: Ours | PyFim

    @property
    def name(self) -> str:
        return self.miner.name

    def prepare(self, bench: Bench) -> Ready:
        miner, parquet, saved = self.miner, bench.scratch / "sales.parquet", bench.scratch / "rules"
        bench.con.table("sales").write_parquet(str(parquet))

        def on_file(query: str) -> str:
            return repr(query.replace("FROM sales", f"FROM {literal(str(parquet))}"))

        lines = ["import gc", "gc.disable()"]
        if isinstance(miner, Ours):
            statement = on_file(bench.fill(miner.text))
            lines += ["import minerule_sql", f"rules = minerule_sql.mine({statement})"]
        else:
            options = miner.options | {"supp": -bench.support}
            lines += [
                "import duckdb, fim",
                f"lists = duckdb.sql({on_file(miner.question.baskets)}).to_arrow_table()[0]",
                f"rules = fim.{miner.algorithm}(lists.to_pylist(), **{options})",
            ]

        def run(*more: str) -> None:
            subprocess.run([sys.executable, "-c", "\n".join([*lines, *more])], check=True)

        def rows(_: None) -> Any:
            run("import pickle", f"with open({str(saved)!r}, 'wb') as f: pickle.dump(rules, f)")
            rules = pickle.loads(saved.read_bytes())
            return rules if isinstance(miner, Ours) else miner.rules(rules)

        return Ready(run, rows, process=None)
