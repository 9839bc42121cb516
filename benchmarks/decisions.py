"""TOTAL and COMPARE beside plain mining, and rule lists beside pyarc and a decision tree."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

import minerule_sql
from benchmarks.inputs import Input, data_file
from benchmarks.measure import Bench, Ready
from benchmarks.routes import Ours
from benchmarks.targets import Case, Quantity, Target

TWICE = [Target(Quantity.COST, 2)]
NUMBERS = 'age, fnlwgt, "education-num", "capital-gain", "capital-loss", "hours-per-week"'
TEXTS = f"COLUMNS(* EXCLUDE ({NUMBERS}))"
LINES = Input(
    lambda _: (
        f"""CREATE TABLE sales AS FROM {data_file("online_retail.parquet")}
        WHERE Quantity > 0 AND UnitPrice > 0"""
    )
)


def _adult(target: str, columns: str = "*") -> str:
    """Every fifth row with a class is held out."""
    return f"""CREATE TEMP TABLE known AS SELECT row_number() OVER () AS id, {columns}
        FROM read_csv({data_file("AdultUCI.csv.gz")}) WHERE "{target}" IS NOT NULL;
        CREATE TABLE train AS SELECT * EXCLUDE (id) FROM known WHERE id % 5 > 0;
        CREATE TABLE test AS FROM known WHERE id % 5 = 0"""


def _covering(target: str, top: str = "", cut: bool = True, least: str = "SUPPORT: 0.2%") -> str:
    return f"""SELECT 1..3 COLUMNS(* EXCLUDE ("{target}")) AS BODY, "{target}" AS HEAD, COUNT
        FROM train {f'DISCRETIZE {NUMBERS} BY "{target}"' * cut}
        EXTRACTING {top} COVERING RULES WITH {least}"""


PREDICT = "APPLY RULES list TO COLUMNS(* EXCLUDE (id)) FROM test GROUP BY id RETURNING PREDICTIONS"
PEOPLE = Input(lambda _: _adult("income"))
A_MILLION = Input(
    lambda rows: (
        f"""{_adult("income")}; MINE RULE list AS {_covering("income")};
        CREATE OR REPLACE TABLE test AS SELECT row_number() OVER () AS id, train.*
        FROM train, range(40) LIMIT {rows}"""
    ),
    1_000_000,
)


@dataclass(frozen=True)
class EachSet:
    texts: tuple[str, ...]
    name: str = "its two sets, mined apart"

    def prepare(self, bench: Bench) -> Ready:
        def run() -> list[Any]:
            return [minerule_sql.mine(text, bench.con) for text in self.texts]

        return Ready(run, pa.concat_tables)


@dataclass(frozen=True)
class Classifier:
    """Fits another model. The case fails if our list is over a point less often right."""

    name: str
    target: str
    ours: str

    def prepare(self, bench: Bench) -> Ready:
        train, test = (bench.con.table(name).df() for name in ("train", "test"))
        fit, score = (_tree if "tree" in self.name else _pyarc)(train, test[[*train]], self.target)

        def judge(model: Any) -> Any:
            script = f"""MINE OR REPLACE RULE list AS {self.ours};
                SELECT avg((prediction = "{self.target}")::INTEGER), (SELECT count(*) - 1 FROM list)
                FROM ({PREDICT}) JOIN test USING (id)"""
            right, rules = minerule_sql.mine(script, bench.con).to_pylist()[0].values()
            theirs = score(model)
            bench.notes.append(f"is {theirs:.1%} right, and our {rules} rules {right:.1%}")
            if right < theirs - 0.01:
                raise ValueError(bench.notes[-1])
            return bench.con.table("list").to_arrow_table()

        return Ready(fit, judge)


def _tree(train: Any, test: Any, target: str) -> tuple[Any, Any]:
    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier

    flags = pd.get_dummies(pd.concat([train, test]).drop(columns=target))
    tree = DecisionTreeClassifier(max_leaf_nodes=10, random_state=0)
    return (
        lambda: tree.fit(flags[: len(train)], train[target]),
        lambda model: model.score(flags[len(train) :], test[target]),
    )


def _pyarc(train: Any, test: Any, target: str) -> tuple[Any, Any]:
    """Its transactions are made before the clock starts. M1 is the quicker of its two methods."""
    from pyarc import CBA, TransactionDB

    rows, held_out = (TransactionDB.from_DataFrame(one, target=target) for one in (train, test))
    return (
        lambda: CBA(support=0.01, confidence=0.5, maxlen=4, algorithm="m1").fit(rows),
        lambda model: model.rule_model_accuracy(held_out),
    )


def total(name: str, select: str, least: str) -> Case:
    kind = "RULE" if "HEAD" in select else "ITEMSETS"
    text = f"""MINE {kind} SELECT {select}, COUNT{{}} FROM sales GROUP BY InvoiceNo
        EXTRACTING {kind.rstrip("S")}S WITH {least}"""
    ours = Ours(text.format(", TOTAL(Quantity * UnitPrice) AS revenue"))
    return Case(f"TOTAL, {name}", LINES, 0, ours, [Ours(text.format(""), "without it")], TWICE)


def compare(
    name: str, source: Input, sides: str, rows: str, sets: tuple[str, str], support: float
) -> Case:
    """The rules that pass in each set, with their counts there, must be those of that set."""
    text = f"""MINE RULE SELECT {sides}, COUNT, SUPPORT, CONFIDENCE FROM {rows}
        EXTRACTING RULES WITH SUPPORT: {support}, CONFIDENCE: 0.5"""
    passing = " UNION ALL ".join(
        f"""SELECT body, head, {prefix}count AS count FROM answer
        WHERE {prefix}support >= {support} AND {prefix}confidence >= 0.5"""
        for prefix in ("", "other_")
    )
    ours = Ours(text.format(f"COMPARE {sets[0]} VERSUS {sets[1]}"), compared=passing)
    apart = EachSet(tuple(text.format(f"WHERE {one}") for one in sets))
    return Case(f"COMPARE, {name}", source, 0, ours, [apart], TWICE)


def covering(name: str, script: str, peer: Classifier, speed: float | None = None) -> Case:
    ours, targets = Ours(f"MINE RULE {peer.ours}"), [Target(Quantity.SPEED, speed)]
    return Case(f"COVERING, {name}", Input(lambda _: script), 0, ours, [peer], targets, most_runs=2)


CODES, INVOICES = "StockCode AS BODY, StockCode AS HEAD", "sales {} GROUP BY InvoiceNo"
CASES = [
    total("pairs", "2..2 StockCode AS ITEMSET", "SUPPORT: 1%"),
    total("up to four items", "2..4 StockCode AS ITEMSET", "SUPPORT: 0.5%"),
    total("rules", CODES, "SUPPORT: 0.4%, CONFIDENCE: 50%"),
    compare(
        "Germany and France",
        LINES,
        f"1..1 {CODES}",
        INVOICES,
        ("Country = 'Germany'", "Country = 'France'"),
        0.03,
    ),
    compare(
        "two halves of a year",
        LINES,
        CODES,
        INVOICES,
        ("InvoiceDate < '2011-07-01'", "InvoiceDate >= '2011-07-01'"),
        0.007,
    ),
    compare(
        "men and women",
        PEOPLE,
        f"{TEXTS} AS BODY, {TEXTS} AS HEAD",
        "train {}",
        ("sex = 'Male'", "sex = 'Female'"),
        0.01,
    ),
    covering(
        "Adult's text columns",
        _adult("income", f"* EXCLUDE ({NUMBERS})"),
        Classifier(
            "pyarc", "income", _covering("income", "", False, "SUPPORT: 1%, CONFIDENCE: 50%")
        ),
        speed=5,
    ),
    *(
        covering(
            f"TOP 10 for {target}",
            _adult(target),
            Classifier("a tree of ten leaves", target, _covering(target, "TOP 10")),
        )
        for target in ("income", "relationship", "marital-status", "workclass")
    ),
    Case(
        "PREDICTIONS, a million rows",
        A_MILLION,
        0,
        Ours(PREDICT, compared="SELECT body AS itemset, 1 AS count FROM answer"),
        targets=[Target(Quantity.MEMORY, 1)],
        most_runs=1,
    ),
]
