"""Other miners, each by its best route from the same DuckDB table to all rules in memory.

Peers compare floating-point ratios, and so lose rules that lie exactly on a threshold. Each is
given minimums a hair lower, which admit those rules and no others.
"""

import shutil
import subprocess
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from math import ceil
from operator import iconcat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.measure import Bench, Ready

RSCRIPT = shutil.which("Rscript")
_HAIR = 1e-10


@dataclass(frozen=True)
class Question:
    """What a peer is asked. The support comes with the case."""

    confidence: float = 0.5
    kind: str = "rules"
    longest: int | None = None
    any_head: bool = False
    baskets: str = "SELECT list(item) FROM sales GROUP BY basket"
    ancestors: str = ""
    """A query for the pairs (item, ancestor) that no rule may hold."""


def _baskets(bench: Bench, question: Question) -> list[list[Any]]:
    """Through Arrow, which is about five times as quick as fetchall."""
    lists: list[list[Any]] = bench.con.sql(question.baskets).to_arrow_table()[0].to_pylist()
    return lists


def _least_count(bench: Bench, groups: int) -> int:
    if bench.support >= 1:
        return int(bench.support)
    return ceil(Fraction(bench.fill("$support")) * groups)


def _least_share(bench: Bench, groups: int) -> float:
    return (_least_count(bench, groups) - 0.5) / groups


def _column(rows: list[Any], field: int) -> Any:
    """Flat and with its type given, which Arrow reads several times as fast as tuples."""
    values = [row[field] for row in rows]
    if not values or not isinstance(values[0], tuple):
        return pa.array(values, pa.array(values[:1]).type)
    items: list[Any] = reduce(iconcat, values, [])
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(items, pa.array(items[:1]).type))


def _table(rules: list[tuple[Any, Any, int]], question: Question) -> Any:
    """For peers that cannot be asked for heads of one item: the others go after the timing."""
    kept = [rule for rule in rules if question.any_head or len(rule[1]) == 1]
    body, head = [list(rule[0]) for rule in kept], [list(rule[1]) for rule in kept]
    return pa.table({"body": body, "head": head, "count": [rule[2] for rule in kept]})


@dataclass(frozen=True)
class PyFim:
    question: Question
    algorithm: str

    @property
    def name(self) -> str:
        return f"PyFIM {self.algorithm}"

    @property
    def options(self) -> dict[str, Any]:
        question = self.question
        options: dict[str, Any] = {"zmax": question.longest} if question.longest else {}
        if question.kind == "rules":
            # Without mode "o" the support would apply to the body alone.
            confidence = 100 * (question.confidence - _HAIR)
            options |= {"target": "r", "mode": "o", "zmin": 2, "conf": confidence, "report": "acl"}
        else:
            targets = {"frequent": "s", "closed": "c", "maximal": "m"}
            options |= {"target": targets[question.kind], "report": "a"}
        return options

    def prepare(self, bench: Bench) -> Ready:
        import fim

        question, options = self.question, self.options

        def run() -> Any:
            baskets = _baskets(bench, question)
            least = _least_count(bench, len(baskets))
            found = getattr(fim, self.algorithm)(baskets, supp=-least, **options)
            return self._without_ancestors(bench, found) if question.ancestors else found

        if question.kind == "rules":
            return Ready(run, self.rules)
        return Ready(run, lambda found: self._itemsets(bench, found))

    def _without_ancestors(self, bench: Bench, rules: list[Any]) -> list[Any]:
        parents = dict(bench.con.sql(self.question.ancestors).fetchall())

        def is_clean(items: set[str]) -> bool:
            return items.isdisjoint(map(parents.get, items))

        return [rule for rule in rules if is_clean({rule[0], *rule[1]})]

    @staticmethod
    def rules(rules: list[Any]) -> Any:
        head, body, count = (_column(rules, field) for field in range(3))
        heads = pa.ListArray.from_arrays(np.arange(len(rules) + 1, dtype=np.int32), head)
        return pa.table({"body": body, "head": heads, "count": count})

    def _itemsets(self, bench: Bench, found: list[Any]) -> Any:
        baskets = _baskets(bench, self.question)
        everywhere = set(baskets[0]).intersection(*baskets)
        if (
            everywhere
            and self.question.kind != "maximal"
            and all(count < len(baskets) for _, count in found)
        ):
            bench.notes.append(
                "leaves out the set that is in every basket; it was added to compare"
            )
            found = [*found, (tuple(everywhere), len(baskets))]
        return pa.table({"itemset": _column(found, 0), "count": _column(found, 1)})


@dataclass(frozen=True)
class Rusket:
    """From a sparse matrix, built without a Python object for any item.

    FP-growth is by far the fastest of its four algorithms for frequent sets. LCM gives its closed
    sets, and it has no maximal ones. It works on items' numbers, which are named after the timing.
    """

    question: Question
    name: str = "rusket"

    def prepare(self, bench: Bench) -> Ready:
        import pandas  # noqa: F401  (or the first run would import it)
        import rusket
        from scipy.sparse import csr_matrix

        question = self.question
        method = "lcm" if question.kind == "closed" else "fpgrowth"

        def from_rows() -> Any:
            sales = bench.con.table("sales").to_arrow_table()
            baskets, items = (
                sales[column].combine_chunks().dictionary_encode() for column in ("basket", "item")
            )
            cells = baskets.indices.to_numpy(), items.indices.to_numpy()
            return csr_matrix((np.ones(len(items), bool), cells)), items.dictionary

        def from_lists() -> Any:
            lists = bench.con.sql(question.baskets).to_arrow_table()[0].combine_chunks()
            items = lists.flatten().dictionary_encode()
            cells = np.array(items.indices), np.array(lists.offsets)
            matrix = csr_matrix((np.ones(len(items), bool), *cells))
            matrix.sum_duplicates()
            return matrix, items.dictionary

        def run() -> Any:
            matrix, names = from_rows() if question.baskets == Question.baskets else from_lists()
            groups = matrix.shape[0]
            support = _least_share(bench, groups)
            found = rusket.mine(matrix, support, use_colnames=False, method=method)
            if question.kind == "rules":
                found = rusket.association_rules(
                    found,
                    groups,
                    min_threshold=question.confidence - _HAIR,
                    return_metrics=["support", "confidence", "lift"],
                )
            return found, names, groups

        def rows(answer: Any) -> Any:
            found, names, groups = answer
            sides = {"itemset": "itemsets"}
            if question.kind == "rules":
                sides = {"body": "antecedents", "head": "consequents"}
                found = found[found.consequents.map(len) == 1]
            table = {"count": pa.array((found.support * groups).round().astype(int))}
            for side, column in sides.items():
                sets = pa.array(found[column], pa.list_(pa.int32()))
                table[side] = pa.ListArray.from_arrays(sets.offsets, names.take(sets.values))
            return pa.table(table)

        return Ready(run, rows)


@dataclass(frozen=True)
class Mlxtend:
    question: Question
    name: str = "mlxtend"

    def prepare(self, bench: Bench) -> Ready:
        import pandas as pd
        from mlxtend.frequent_patterns import association_rules, fpgrowth
        from mlxtend.preprocessing import TransactionEncoder

        def one_hot() -> Any:
            encoder = TransactionEncoder()
            cells = encoder.fit_transform(_baskets(bench, self.question))
            return pd.DataFrame(cells, columns=encoder.columns_, copy=False)

        def run() -> Any:
            frame = one_hot() if bench.frame is None else bench.frame
            sets = fpgrowth(frame, _least_share(bench, len(frame)), use_colnames=True)
            return len(frame), association_rules(
                sets,
                len(frame),
                min_threshold=self.question.confidence - _HAIR,
                return_metrics=["support", "confidence", "lift"],
            )

        def rows(answer: Any) -> Any:
            groups, rules = answer
            counts = (rules.support * groups).round().astype(int)
            found = zip(rules.antecedents, rules.consequents, counts, strict=True)
            return _table(list(found), self.question)

        return Ready(run, rows)


@dataclass(frozen=True)
class EfficientApriori:
    question: Question
    name: str = "efficient-apriori"

    def prepare(self, bench: Bench) -> Ready:
        from efficient_apriori import apriori

        def run() -> Any:
            baskets = _baskets(bench, self.question)
            support = _least_share(bench, len(baskets))
            return apriori(baskets, support, self.question.confidence - _HAIR, max_length=100)[1]

        def rows(rules: Any) -> Any:
            return _table([(rule.lhs, rule.rhs, rule.count_full) for rule in rules], self.question)

        return Ready(run, rows)


@dataclass(frozen=True)
class FastApriori:
    """Pairs only."""

    question: Question
    name: str = "fastapriori"

    def prepare(self, bench: Bench) -> Ready:
        from fastapriori import find_associations

        [(groups,)] = bench.con.sql("SELECT count(DISTINCT basket) FROM sales").fetchall()

        def run() -> Any:
            return find_associations(
                bench.con.table("sales").df(),
                "basket",
                "item",
                min_support=_least_share(bench, groups),
                min_confidence=self.question.confidence - _HAIR,
                sorted_by=None,
            )

        def rows(pairs: Any) -> Any:
            found = zip(pairs.item_A, pairs.item_B, pairs.instances, strict=True)
            return _table([([body], [head], count) for body, head, count in found], self.question)

        return Ready(run, rows)


@dataclass(frozen=True)
class Arules:
    """R starts with the table as a data frame, which spares it the way out of DuckDB."""

    question: Question
    name: str = "arules"

    def prepare(self, bench: Bench) -> Ready:
        sales, rules = bench.scratch / "sales.csv", bench.scratch / "rules.csv"
        bench.con.table("sales").write_csv(str(sales))
        [(groups,)] = bench.con.sql("SELECT count(DISTINCT basket) FROM sales").fetchall()
        script = Path(__file__).with_name("arules.R")
        minimums = _least_share(bench, groups), self.question.confidence - _HAIR
        arguments = [str(each) for each in (RSCRIPT, script, sales, rules, *minimums)]
        r = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

        def ask(request: str) -> None:
            assert r.stdin and r.stdout
            print(request, file=r.stdin, flush=True)
            if r.stdout.readline().strip() != "done":
                raise RuntimeError(f"R stopped before it could {request}.")

        def rows(_: None) -> Any:
            ask("save")
            saved = bench.con.read_csv(str(rules), header=True, all_varchar=True)
            columns = "split(body, '|') AS body, [head] AS head, count::BIGINT AS count"
            return saved.project(columns).to_arrow_table()

        ask("start")
        return Ready(lambda: ask("mine"), rows, process=r.pid)


def has_arules() -> bool:
    test = 'quit(status = !nzchar(system.file(package = "arules")))'
    return RSCRIPT is not None and subprocess.run([RSCRIPT, "-e", test]).returncode == 0
