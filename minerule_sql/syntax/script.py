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
        span = Span(text, tokens[0].start, tokens[-1].end)
        if any(
            token.kind == "parameter" or (token.kind == "word" and token.keyword in _OUR_WORDS)
            for token in tokens
        ):
            parsed.extend(_statements(TokenRange(span.text, span, tokens), scope))
        else:
            parsed.append(_plain(span))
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


def _check_brackets(sql: TokenRange) -> None:
    end, closed = len(sql.tokens), set(sql.closers.values())
    stray = next((at for at in range(end) if sql.keyword(at) in CLOSERS and at not in closed), end)
    for at in reversed(range(stray)):
        if (bracket := sql.keyword(at)) in BRACKETS and sql.closers.get(at, end) >= stray:
            hint = f"End it with {BRACKETS[bracket]}"
            raise MineRuleError(f"This {bracket} is never closed.", sql.span_at(at), hint)
    if stray < end:
        reason = f"This {sql.keyword(stray)} closes nothing."
        raise MineRuleError(reason, sql.span_at(stray), "Remove it.")


def _statements(sql: TokenRange, scope: Scope) -> Iterator[tree.Statement]:
    """Those between two semicolons: any of DMQL's USE lines, and one more."""
    _check_brackets(sql)
    lines, sql = statements.split_uses(sql)
    for line in lines:
        use = statements.parse_use(line, scope.embed)
        if isinstance(use, tree.Ordinary):
            yield use
        else:
            scope.hierarchies.append(use)
    if sql.tokens:
        yield _statement(sql, scope)


def _statement(sql: TokenRange, scope: Scope) -> tree.Statement:
    first = sql.keyword(0)
    if first == "DEFINE":
        return statements.parse_definition(sql, scope.embed)
    if first in FIRST_WORDS:
        return statements.parse_mining(sql, scope.embed, scope.hierarchies)
    if first == "EXPLAIN" and (explain := _explain(sql, scope)):
        return explain
    return tree.Ordinary(ordinary_sql(sql, scope))


def _explain(sql: TokenRange, scope: Scope) -> tree.Explain | None:
    analyze = sql.keyword(1) in ("ANALYZE", "ANALYSE")
    inner = sql.part(1 + analyze)
    if inner.keyword(0) == "(":
        rest = inner.after(0)
        if statements.opens_mining(inner, rest):
            raise MineRuleError(
                "EXPLAIN takes no options before a mining statement.",
                inner.part(0, rest).span,
                "Write EXPLAIN or EXPLAIN ANALYZE, then the statement.",
            )
        if rest == len(inner.tokens) and statements.opens_mining(inner, 1):
            inner = inner.inside(0)
    if inner.keyword(0) == "DEFINE":
        reason = "DEFINE HIERARCHY has no steps to explain."
        raise MineRuleError(reason, sql.span_at(0), "Leave out EXPLAIN.")
    if inner.keyword(0) in FIRST_WORDS or statements.opens_mining(inner, 0):
        statement = statements.parse_mining(inner, scope.embed, scope.hierarchies)
        return tree.Explain(statement, analyze, sql.span)
    return None
