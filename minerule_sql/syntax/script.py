"""Splits a script into statements, and tells ours from DuckDB's."""

import re
from collections.abc import Iterator

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax import limits, statements, tree
from minerule_sql.syntax.placeholders import Scope, ordinary_sql
from minerule_sql.syntax.statements import FIRST_WORDS
from minerule_sql.syntax.token_range import BRACKETS, CLOSERS, TokenRange
from minerule_sql.syntax.tokens import Token, tokenize

# A statement without one of these words or a parameter needs no closer look.
_OUR_WORDS = FIRST_WORDS | {"USE", "READ_BASKETS"}
_NEEDS_TOKENS = re.compile(rf"[;$\ufeff]|--|/\*|\b(?:{'|'.join(sorted(_OUR_WORDS))})\b", re.I)


def parse_script(text: str) -> list[tree.Statement]:
    # One plain statement, such as a large INSERT, is not worth cutting into tokens.
    trimmed = text.rstrip().removesuffix(";").rstrip()
    if trimmed and not _NEEDS_TOKENS.search(trimmed):
        return [_plain(Span(text, len(trimmed) - len(trimmed.lstrip()), len(trimmed)))]
    parsed: list[tree.Statement] = []
    scope = Scope()
    for tokens in _split(text):
        if any(
            token.kind == "parameter" or (token.kind == "word" and token.keyword in _OUR_WORDS)
            for token in tokens
        ):
            parsed.extend(_with_prefixes(TokenRange.of(text, tokens), scope))
        else:
            parsed.append(_plain(Span(text, tokens[0].start, tokens[-1].end)))
    if scope.hierarchies:
        raise MineRuleError(
            "USE HIERARCHY applies to the next DMQL query, and none follows.",
            scope.hierarchies[0].table.span,
            "Put MINE ASSOCIATIONS after it, with no semicolon between. "
            "MINE RULE takes a USING HIERARCHY clause instead.",
        )
    return parsed


def _plain(span: Span) -> tree.Ordinary:
    return tree.Ordinary(tree.Sql(span.text, span))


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
        if len(tokens) > limits.MAX_TOKENS and tokens[0].keyword in FIRST_WORDS:
            limits.check_length(len(tokens), Span(text, tokens[0].start, token.end))
    if tokens:
        yield tokens


def _with_prefixes(passage: TokenRange, scope: Scope) -> Iterator[tree.Statement]:
    """DMQL's USE lines need no semicolon, so one passage can hold several statements."""
    while parts := statements.split_use(passage):
        use, passage = statements.parse_use(parts[0], scope.embed), parts[1]
        if isinstance(use, tree.Ordinary):
            yield use
        else:
            scope.hierarchies.append(use)
    if passage:
        yield _statement(passage, scope)


def _statement(passage: TokenRange, scope: Scope) -> tree.Statement:
    first = passage.word(passage.start)
    if first == "DEFINE":
        return statements.parse_definition(passage, scope.embed)
    if first in FIRST_WORDS:
        return statements.parse_mining(passage, scope.embed, scope.hierarchies)
    if first == "EXPLAIN" and (explain := _explain(passage, scope)):
        return explain
    return tree.Ordinary(ordinary_sql(passage, scope))


def _explain(passage: TokenRange, scope: Scope) -> tree.Explain | None:
    analyze = passage.word(passage.start + 1) in ("ANALYZE", "ANALYSE")
    inner = passage.cut(passage.start + 1 + analyze)
    if inner.word(inner.start) == "(":
        rest = inner.after(inner.start)
        if statements.opens_mining(inner, rest):
            raise MineRuleError(
                "EXPLAIN takes no options before a mining statement.",
                inner.cut(inner.start, rest).span,
                "Write EXPLAIN or EXPLAIN ANALYZE, then the statement.",
            )
        if rest == inner.stop and statements.opens_mining(inner, inner.start + 1):
            inner = inner.inside(inner.start)
    if inner.word(inner.start) == "DEFINE":
        reason = "DEFINE HIERARCHY has no steps to explain."
        raise MineRuleError(reason, passage.span_at(passage.start), "Leave out EXPLAIN.")
    if inner.word(inner.start) in FIRST_WORDS or statements.opens_mining(inner, inner.start):
        statement = statements.parse_mining(inner, scope.embed, scope.hierarchies)
        return tree.Explain(statement, analyze, passage.span)
    return None
