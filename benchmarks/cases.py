"""Every case with its targets, by group."""

import sys
from dataclasses import replace
from functools import partial

from benchmarks import decisions, growth, inputs, queries, sequences, sweep, workbooks
from benchmarks.costs import CASES as SMALL_ANSWERS
from benchmarks.inputs import Input
from benchmarks.measure import Route
from benchmarks.peers import Arules, EfficientApriori, FastApriori, Mlxtend, PyFim, Question
from benchmarks.queries import rules, statement
from benchmarks.routes import MINERULE, Command, Ours, Script, Sql, command
from benchmarks.targets import NOTICEABLE_SECONDS, Case, Quantity, Target
from minerule_sql.measures import MEASURES

faster = partial(Target, Quantity.SPEED)
costs = partial(Target, Quantity.COST)
seconds = partial(Target, Quantity.SECONDS)
extra_seconds = partial(Target, Quantity.EXTRA_SECONDS)
gigabytes = partial(Target, Quantity.MEMORY)
memory_share = partial(Target, Quantity.MEMORY_SHARE)

USUAL = Question()
PLAIN = Ours(rules())
NO_SLOWER = faster(1, NOTICEABLE_SECONDS)
ARULES = [Arules(USUAL)]


def pyfim(question: Question = USUAL) -> list[Route]:
    return [PyFim(question, "eclat"), PyFim(question, "fpgrowth")]


def plain(name: str, source: Input, support: float, question: Question = USUAL) -> Case:
    return Case(name, source, support, Ours(statement(question)), pyfim(question), [NO_SLOWER])


def pairs(name: str, source: Input, support: float) -> Case:
    question = Question(0.1, longest=2)
    case = plain(name, source, support, question)
    return replace(case, rivals=[FastApriori(question), *case.rivals])


GENERATED = [
    replace(plain("sparse", inputs.SPARSE, 0.0002), also=ARULES),
    replace(plain("dense", inputs.DENSE, 0.08, Question(0.8)), also=[Arules(Question(0.8))]),
    plain("click streams", inputs.CLICKS, 0.0005),
    plain("text items", inputs.TEXT, 0.0005),
    plain("UUID items", inputs.UUIDS, 0.0005),
    plain("shuffled rows", inputs.SHUFFLED, 0.0005),
    replace(
        plain("list column", inputs.LISTS, 0.0005, Question(baskets="SELECT item FROM sales")),
        ours=Ours(rules(source="sales")),
    ),
    plain("pandas source", inputs.PANDAS, 0.0005),
    plain("Polars source", inputs.POLARS, 0.0005),
    pairs("retail pairs", inputs.RETAIL, 0.0001),
    pairs("generated pairs", inputs.SHUFFLED, 0.0001),
]

TEN_MILLION = replace(plain("10 million rows", inputs.TEN_MILLION, 0.0005), targets=[faster(3)])
LARGE = [
    TEN_MILLION,
    replace(
        TEN_MILLION,
        name="10 million rows, two threads against one",
        ours=sweep.on_threads(PLAIN, 2),
        rivals=[sweep.on_threads(PLAIN, 1)],
        targets=[faster(1.6)],
    ),
    Case(
        "memory for mushroom's rules",
        inputs.MUSHROOM,
        0.1,
        Ours(rules(confidence=0.9), compared=""),
        targets=[gigabytes(2)],
    ),
]

ANY_HEAD = Question(any_head=True)
CLASSIC = rules(
    source="sales GROUP BY customer CLUSTER BY date HAVING BODY.date < HEAD.date",
    head="1..n",
    measures="COUNT, SUPPORT, CONFIDENCE",
    condition="WHERE BODY.price >= 100 AND HEAD.price < 100",
    confidence=0.3,
)
TITANIC = Ours(rules("COLUMNS(*)", "sales", confidence=0.8))
SMALL = [
    Case(
        "heads of any size, Groceries",
        inputs.GROCERIES,
        0.001,
        Ours(statement(ANY_HEAD)),
        [Mlxtend(ANY_HEAD), EfficientApriori(ANY_HEAD)],
        [faster(10)],
    ),
    Case("classic example", inputs.CLASSIC, 0.2, Ours(CLASSIC), targets=[seconds(0.05)]),
]


def over_days(name: str, condition: str, by_hand: str) -> Case:
    ours = Ours(queries.over_days(condition))
    return Case(name, inputs.CUSTOMERS, 0.02, ours, [Sql(by_hand)], [faster(2)])


def pushed(name: str, condition: str, afterwards: str) -> Case:
    everything = Ours(f"FROM ({rules()}) WHERE {afterwards}", "mine all, then filter")
    ours = Ours(rules(condition=condition))
    return Case(name, inputs.PRICED_RETAIL, 0.0001, ours, [everything], [faster(3)])


ITEM = 956  # in 1% of retail's baskets, and the head of 947 of its rules
LATER = "BODY.day < HEAD.day"
CONDITIONS = [
    over_days("head on a later day", LATER, queries.FIRST_AND_LAST_DAY),
    over_days("1 to 30 days later", "HEAD.day - BODY.day BETWEEN 1 AND 30", queries.WITHIN_30_DAYS),
    pushed("fixed head", f"WHERE HEAD.item = {ITEM}", f"head = [{ITEM}]"),
    pushed("required body item", f"HAVING {ITEM} IN BODY", f"{ITEM} IN body"),
    pushed(
        "bound on the body's price",
        "HAVING SUM(BODY.price) <= 10",
        f"list_sum([{inputs.PRICE} FOR item IN body]) <= 10",
    ),
    Case(  # one run over the items (item, store) finds the very same rules
        "1,000 partitions",
        inputs.STORES,
        0,
        Ours(
            rules(source="sales PARTITION BY store GROUP BY basket", support="3 GROUPS"),
            compared="""SELECT [x * 1000 + store FOR x IN body] AS body,
                [head[1] * 1000 + store] AS head, count FROM answer""",
        ),
        [Ours(rules("stocked", support="3 GROUPS"), "one partition")],
        [costs(3)],
    ),
    Case(  # ten times the clusters cost at most 10x if linear, and up to 100x if quadratic
        "a customer with 5,000 clusters",
        inputs.VISITS,
        0.02,
        Ours(queries.over_days(LATER)),
        [Ours(queries.over_days(LATER, "customer > 0 OR day < 500"), "with 500")],
        [costs(10)],
        same_answer=False,
    ),
]


RIGHT_SUPPORT = Ours(
    queries.FIRST_100, "given the support", least=f"SELECT min(count) FROM ({queries.TOP_100})"
)
ANSWERS = [
    Case("TOP 100, retail", inputs.RETAIL, 0, Ours(queries.TOP_100), [RIGHT_SUPPORT], [costs(3)]),
    Case("TOP 100, T10I4D100K", inputs.T10, 0, Ours(queries.TOP_100), [RIGHT_SUPPORT], [costs(3)]),
    Case(
        "all measures",
        inputs.RETAIL,
        0.0001,
        Ours(rules(measures=", ".join(MEASURES))),
        [Ours(rules(measures="SUPPORT, CONFIDENCE, LIFT"), "the default three", compared="")],
        [costs(2)],
    ),
    Case(
        "five recommendations",
        inputs.RETAIL_AND_RULES,
        0,
        Ours(queries.RECOMMEND, compared=queries.SAMPLED_RANKS),
        [
            Sql(
                queries.RECOMMEND_BY_JOIN,
                "list_has_all join, from a sample",
                compared=queries.SAMPLED_RANKS,
                scale=queries.SAMPLE,
            )
        ],
        [faster(10), gigabytes(2)],
    ),
]

TABLES = [
    Case(
        "Groceries across levels",
        inputs.GROCERIES,
        0.01,
        Ours(rules(source=f"{queries.BASKETS} USING HIERARCHY tree(labels, level2)")),
        pyfim(
            Question(baskets=queries.GROCERIES_WITH_ANCESTORS, ancestors=queries.GROCERY_ANCESTORS)
        ),
        [faster(2)],
    ),
    Case(
        "one-hot, 100,000 by 2,000",
        inputs.ONE_HOT,
        0.001,
        Ours(statement(ANY_HEAD, "PRESENT COLUMNS(*)", "sales")),
        [Mlxtend(ANY_HEAD)],
        [faster(5), memory_share(1)],
    ),
]


def auto(name: str, source: Input, support: float, ours: Ours = PLAIN) -> Case:
    first, second = (
        replace(ours, name=algorithm, options=(("algorithm", algorithm),))
        for algorithm in ("depth_first", "apriori")
    )
    return Case(f"auto, {name}", source, support, ours, [first], [costs(1.3)], [second])


ENGINES = [
    auto("Titanic", inputs.TITANIC, 0.1, TITANIC),
    auto("Groceries", inputs.GROCERIES, 0.001),
    auto("retail", inputs.RETAIL, 0.001),
    auto("chess, closed", inputs.CHESS, 0.6, Ours(statement(Question(kind="closed")))),
    auto("10 million rows", inputs.TEN_MILLION, 0.0005),
]


def cold(name: str, source: Input, groups: int) -> Case:
    peers = [Script(PyFim(USUAL, algorithm)) for algorithm in ("eclat", "fpgrowth")]
    return Case(f"cold process, {name}", source, groups, Script(PLAIN), peers, [costs(2.5)])


COLD_PROCESS = [
    cold("Online Retail 0.5%", inputs.INVOICES, 130),
    cold("retail 0.1%", inputs.RETAIL, 89),
    cold("Groceries 0.1%", inputs.GROCERIES, 10),
]

THROUGH = partial(Case, input=inputs.SPARSE, support=0.0002, rivals=pyfim(), targets=[NO_SLOWER])
ORDINARY = "SELECT count(*) FROM sales WHERE price > 100"
INTERFACES = [
    THROUGH("Python", ours=PLAIN),
    THROUGH("session", ours=replace(PLAIN, interface="session")),
    THROUGH("subquery", ours=Ours(f"SELECT * FROM ({rules()})", interface="session")),
    THROUGH("notebook magic", ours=replace(PLAIN, interface="notebook")),
    THROUGH("command, from cold", ours=command(rules(), prints_rules=True), targets=[faster()]),
    Case(
        "ordinary SQL through a session",
        inputs.CLASSIC,
        0,
        Ours(ORDINARY, interface="session", compared=""),
        [Sql(ORDINARY, "DuckDB", compared="")],
        [extra_seconds(0.001)],
    ),
]

SMALL_FILE = f"read_baskets({inputs.data_file('groceries_baskets.csv')}) GROUP BY basket"
COLD = Command((MINERULE, "-c", rules(source=SMALL_FILE)))
IMPORTS = Command((sys.executable, "-c", "import duckdb, pyarrow"), "import duckdb, pyarrow")
MUSHROOM_RULES = rules(confidence=0.9)
COMMAND = [
    Case("--version", inputs.CLASSIC, 0, Command((MINERULE, "--version")), [], [seconds(0.2)]),
    Case("cold, small file", inputs.CLASSIC, 0.01, COLD, [IMPORTS], [costs(2.5)]),
    Case(
        "first run, small file",
        inputs.CLASSIC,
        0.01,
        replace(COLD, uncompiled=True),
        [IMPORTS],
        [costs(2.5)],
    ),
    replace(
        TEN_MILLION,
        name="first run, 10 million rows",
        ours=command(rules(), uncompiled=True, prints_rules=True),
        rivals=[command(rules(), "the second run", prints_rules=True)],
        targets=[extra_seconds(5)],
    ),
    Case(
        "-csv of mushroom's rules",
        inputs.MUSHROOM,
        0.1,
        command(MUSHROOM_RULES),
        [
            Sql("COPY rules TO $output", "COPY", f"CREATE TABLE rules AS ({MUSHROOM_RULES})", ""),
            command(f"SELECT count(*) FROM ({MUSHROOM_RULES})", "mining alone"),
        ],
        [Target(Quantity.COST_BEYOND, 1.5)],
    ),
]

IN_ONE_GB = replace(PLAIN, setup="SET memory_limit = '1GB'")
PLANTED = replace(IN_ONE_GB, compared=queries.ONLY_PLANTED)


def out_of_core(name: str, source: Input) -> Case:
    check = Sql(queries.COUNT_PLANTED, "planted rules in SQL")
    return Case(name, source, 0.0005, PLANTED, [check], [gigabytes(2.5)])


def tenfold(millions: int) -> Case:
    return Case(
        f"{millions} to {millions * 10} million rows",
        inputs.PARQUET[millions * 10],
        0.0005,
        PLANTED,
        [PLANTED],
        [costs(12)],
        rival_input=inputs.PARQUET[millions],
        same_answer=False,
    )


SCALE = [
    *(out_of_core(f"{size} million rows", source) for size, source in inputs.PARQUET.items()),
    tenfold(3),
    tenfold(30),
    Case(
        "30 million rows against PyFIM",
        inputs.PARQUET[30],
        0.0005,
        IN_ONE_GB,
        pyfim(),
        [faster(3), memory_share(1 / 3)],
    ),
    out_of_core("a million distinct items", inputs.BIG_CATALOGUE),
    out_of_core("one group of 100,000 items", inputs.BIG_GROUP),
]

GROUPS = {
    "sweep": sweep.OPEN,
    "held-out": sweep.HELD_OUT,
    "threads": sweep.THREADS,
    "cold": COLD_PROCESS,
    "generated": GENERATED,
    "large": LARGE,
    "small": SMALL,
    "conditions": CONDITIONS,
    "answers": ANSWERS,
    "costs": SMALL_ANSWERS,
    "growth": growth.CASES,
    "tables": TABLES,
    "decisions": decisions.CASES,
    "sequences": sequences.CASES,
    "engines": ENGINES,
    "interfaces": INTERFACES,
    "command": COMMAND,
    "workbooks": workbooks.CASES,
    "scale": SCALE,
}
ON_REQUEST = ("held-out", "scale")
