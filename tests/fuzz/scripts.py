"""Random scripts: derived from the grammar files, wrapped in SQL, and then damaged."""

from collections import defaultdict
from functools import cache

import lark

from minerule_sql.syntax.parser import GRAMMARS
from minerule_sql.syntax.tokens import tokenize

STARTS = {
    "statement": "mine_rule.lark",
    "associations": "dmql.lark",
    "task": "dmql.lark",
    "use_hierarchy": "dmql.lark",
    "define_hierarchy": "dmql.lark",
}
NAMES = ["x"] * 12 + ["body", "top", "rules", "mine", "label", "default", '"a ""b;"', "牛奶"]
TABLES = ["t", "db.t", "'a;b.csv'", "(FROM t)"]
TERMINALS = {
    "NAME": NAMES,
    "LEVEL": NAMES,
    "NUMBER": ["1", "1", "5", "0.07", "-2", "1e-3", "$s"],
    "CARDINALITY": ["1..n", "1..1", "2 .. 3"],
    "COLUMNS": ["COLUMNS(a, b)", "PRESENT COLUMNS(* EXCLUDE (a))"],
    "TUPLE": ["(a, b)"],
    "TEXT": ["'it''s'", '"30..39"'],
    "INTERVAL": ["20, ..., 39"],
    "EXPRESSION": [*NAMES, "BODY.a < $p", "f(a, [b])", "a IS DISTINCT FROM $$;$$", "a IN (@)"],
    "TIME": ["ts", "INTERVAL 5 MINUTE", "after + $p"],
    "FROM_CLAUSE": [*TABLES, "a JOIN b USING (x), c", "read_baskets($p, sep := ',')", "(@) r"],
    "TABLE": [*TABLES, "(@)"],
    "RELATION": TABLES,
}
WRAPPERS = [
    *["@"] * 6,
    "EXPLAIN ANALYZE @",
    "USE DATABASE shop @",
    "CREATE TABLE r AS @",
    "CREATE VIEW v AS (@)",
    "WITH RECURSIVE a(x) AS (SELECT $p), b AS MATERIALIZED (@) FROM b, (@)",
    "INSERT INTO r WITH a AS (FROM read_baskets('a')) @",
    "SELECT ';' /* ; */; @; @",
]
NOISE = [*"()[]{},;.:'\"$%\\\0\n\ufeff\ud800²٣", "..", "...", "--", "/*", "$$", "$1", '""', "E'"]
NOISE += ["9" * 5_000, "1e99999999999999999999", "1__", "WITH", "AS", "USE", "EXPLAIN", "DATABASE"]


@cache
def productions(start):
    text = (GRAMMARS / STARTS[start]).read_text(encoding="utf-8")
    parser = lark.Lark(text, start=start, parser="lalr")
    choices = defaultdict(list)
    for rule in parser.rules:
        choices[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    return choices, {terminal.name: terminal.pattern.value for terminal in parser.terminals}


def derive(random, start):
    """A sentence of the grammar. An @ marks each place for a nested statement."""
    choices, keywords = productions(start)
    words, waiting = [], [start]
    while waiting:
        symbol = waiting.pop()
        if symbol in choices:
            waiting.extend(reversed(random.choice(choices[symbol])))
        else:
            words.append(keywords.get(symbol) or random.choice(TERMINALS[symbol]))
    return " ".join(words)


def script(random):
    text = random.choice(WRAPPERS)
    for _ in range(4):
        (start,) = random.choices(list(STARTS), weights=[8, 2, 2, 1, 2])
        text = text.replace("@", derive(random, start), 1)
    return text.replace("@", "FROM t")


def mutate(random, text):
    words = [token.text for token in tokenize(text)]
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(words))
        stop = start + random.choice([0, 1, 1, 2, 5, len(words)])
        other = random.randint(0, len(words))
        borrowed = words[other : other + random.randint(1, 6)]
        words[start:stop] = random.choice([[], [random.choice(NOISE)], borrowed])
    text = random.choice(" \n").join(words)
    cut = random.randint(0, len(text))
    return random.choice([text, text, text, text[:cut] + random.choice(NOISE) + text[cut + 1 :]])
