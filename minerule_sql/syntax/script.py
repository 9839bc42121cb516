"""Splits a script into statements, and tells ours from DuckDB's."""

from collections.abc import Iterator

from minerule_sql.errors import Span
from minerule_sql.syntax import limits, tree
from minerule_sql.syntax.holes import Scope, ordinary_sql
from minerule_sql.syntax.passage import BRACKETS, CLOSERS, Passage
from minerule_sql.syntax.statements import FIRST_WORDS, opens_mining, parse_mining
from minerule_sql.syntax.tokens import Token, tokenize

# A statement without one of these words or a parameter needs no closer look.
_OUR_WORDS = FIRST_WORDS | {"READ_BASKETS"}


def parse_script(text: str) -> list[tree.Statement]:
    statements: list[tree.Statement] = []
    for tokens in _split(text):
        if any(token.kind == "parameter" or token.keyword in _OUR_WORDS for token in tokens):
            statements.append(_statement(Passage.of(text, tokens)))
        else:
            span = Span(text, tokens[0].start, tokens[-1].end)
            statements.append(tree.Ordinary(tree.Sql(span.text, span)))
    return statements


def _split(text: str) -> Iterator[list[Token]]:
    tokens: list[Token] = []
    depth = 0
    for token in tokenize(text):
        if token.text == ";" and depth <= 0:
            if tokens:
                yield tokens
            tokens, depth = [], 0
            continue
        depth += (token.text in BRACKETS) - (token.text in CLOSERS)
        tokens.append(token)
        if len(tokens) == limits.MAX_TOKENS + 1 and tokens[0].keyword in FIRST_WORDS:
            limits.check_length(len(tokens), Span(text, tokens[0].start, token.end))
    if tokens:
        yield tokens


def _statement(passage: Passage) -> tree.Statement:
    if passage.word(passage.start) in FIRST_WORDS:
        return parse_mining(passage, Scope().embed)
    if passage.word(passage.start) == "EXPLAIN":
        analyze = passage.word(passage.start + 1) in ("ANALYZE", "ANALYSE")
        inner = passage.cut(passage.start + 1 + analyze)
        if passage.after(inner.start) == passage.stop and opens_mining(inner, inner.start + 1):
            inner = passage.inside(inner.start)
        if inner.word(inner.start) in FIRST_WORDS:
            return tree.Explain(parse_mining(inner, Scope().embed), analyze, passage.span)
    return tree.Ordinary(ordinary_sql(passage))
