"""Builds the tree of each statement in mine_rule.lark: a method for each grammar rule."""

from functools import partial
from typing import Any

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree
from minerule_sql.syntax.lexer import Cardinality, Text, clause_pattern
from minerule_sql.syntax.parser import Builder, Grammar, members, spanning, takes_values

# The clauses that end embedded SQL. Their first word alone could be a column's name.
_CLAUSES = clause_pattern(r"""
    EXTRACTING\ (TOP|RULES?|ITEMSETS?|SEQUENCES?|WITH)
  | EXTRACTING\ (NONREDUNDANT|COVERING|CLOSED|MAXIMAL|GENERATORS?)
  | EXTRACTING\ (?!EXTRACTING)\S+\ (RULES|ITEMSETS|SEQUENCES)\ WITH
  | SEQUENCE\ BY
  | DISCRETIZE\ (?!INTO\ |DISCRETIZE\ \S+\ (INTO|AT)\ )\S+\ (\.\ \S+\ )?(INTO|AT\ \(|<number>\ BINS)
""")

_Fields = dict[str, Any]  # some of a statement's fields, by name
_Names = tuple[tree.Name, ...]
_Keys = tuple[tree.Named, ...]
_Ranges = tuple[tree.Discretize, ...]
_Merging = tree.Quantity | None


def _side(cardinality: Cardinality | None, elements: tree.Elements, most: int | None) -> tree.Side:
    if isinstance(elements, tree.Columns):
        span = elements.span
    else:
        span = spanning(elements[0].span, elements[-1].span)
    if cardinality is None:
        return tree.Side(elements, 1, most, span)
    return tree.Side(
        elements, cardinality.least, cardinality.most, spanning(cardinality.span, span)
    )


@takes_values
class _MineRuleBuilder(Builder):
    measures = compare = hierarchy_uses = members

    def mine_rule(
        self,
        replace: bool,
        name: _Names | None,
        body: tree.Side,
        head: tree.Side | None,
        measures: tuple[tree.Measure, ...],
        conditions: _Fields,
        source: tree.Source,
        extracting: _Fields,
        ordering: _Fields,
    ) -> partial[tree.Mine]:
        fields = conditions | extracting | ordering
        return partial(
            tree.Mine,
            body,
            head,
            source,
            name=name or (),
            replace=replace,
            measures=measures,
            **fields,
        )

    def mine_itemsets(
        self, replace: bool, name: _Names | None, itemset: tree.Side, *clauses: Any
    ) -> partial[tree.Mine]:
        made = self.mine_rule(replace, name, itemset, None, *clauses)
        if clause := made.args[2].sequence_by:
            hint = "Write MINE SEQUENCES SELECT item AS SEQUENCE ... EXTRACTING SEQUENCES."
            reason = "An itemset has no order, so MINE ITEMSETS takes no SEQUENCE BY."
            raise MineRuleError(reason, clause.time.expression.span, hint)
        return made

    def mine_sequences(
        self, replace: bool, name: _Names | None, sequence: tree.Side, *clauses: Any
    ) -> partial[tree.Mine]:
        made = self.mine_rule(replace, name, sequence, None, *clauses)
        if not made.args[2].sequence_by:
            hint = "Name the time after any GROUP BY, as in GROUP BY customer SEQUENCE BY day."
            raise MineRuleError("MINE SEQUENCES needs SEQUENCE BY.", sequence.span, hint)
        return made

    def apply_rules(
        self,
        rules: tree.Sql,
        elements: tree.Elements,
        head: tree.Elements | None,
        condition: tree.Sql | None,
        source: tree.Source,
        returning: _Fields,
    ) -> partial[tree.Apply]:
        fields = {"head_elements": head, "mining_condition": condition, **returning}
        return partial(tree.Apply, rules, elements, source, **fields)

    def body(self, cardinality: Cardinality | None, elements: tree.Elements) -> tree.Side:
        return _side(cardinality, elements, most=None)

    itemset = sequence = body

    def head(self, cardinality: Cardinality | None, elements: tree.Elements) -> tree.Side:
        return _side(cardinality, elements, most=1)

    def measure(self, name: tree.Name, alias: tree.Name | None) -> tree.Measure:
        return tree.Measure(name, alias)

    def total(self, keyword: Text) -> tree.Name:
        return tree.Name("total", keyword.span)

    def summed(self, name: tree.Name, amount: tree.Sql, alias: tree.Name | None) -> tree.Measure:
        return tree.Measure(name, alias, amount)

    def conditions(self, where: tree.Sql | None, having: tree.Sql | None) -> _Fields:
        return {"mining_condition": where, "rule_condition": having}

    def source(
        self,
        from_clause: tree.Sql,
        where: tree.Sql | None,
        partition_by: _Keys | None,
        compare: tuple[tree.Sql, ...],
        groups: tuple[_Keys, tree.Sql | None],
        clusters: tuple[_Keys, tree.Sql | None],
        sequence_by: tree.SequenceBy | None,
        discretize: tuple[tree.Discretize, ...],
        hierarchies: tree.Hierarchies | None,
        labels: tuple[tree.Sql | None, tree.Sql | None],
    ) -> tree.Source:
        keys = (partition_by or (), *groups, *clusters)
        return tree.Source(
            from_clause, where, *keys, discretize, hierarchies, *labels, sequence_by, compare
        )

    def sequence_by(self, *parts: Any) -> tree.SequenceBy | None:
        return tree.SequenceBy(*parts) if parts else None

    def time(self, expression: tree.Sql, alias: tree.Name | None) -> tree.Named:
        return tree.Named(expression, alias)

    def counting(self, *words: Text | None) -> str | None:
        return words[-1].value.lower() if words[-1] else None

    def label_by(
        self, body: tree.Sql | None = None, head: tree.Sql | None = None
    ) -> tuple[tree.Sql | None, tree.Sql | None]:
        return body, head

    def discretize(self, *clauses: _Ranges) -> _Ranges:
        return tuple(one for clause in clauses for one in clause)

    def equal_depth(self, columns: _Names, bins: tree.Quantity, merging: _Merging) -> _Ranges:
        return tuple(tree.Discretize(one, "depth", bins, merging=merging) for one in columns)

    def equal_width(self, columns: _Names, bins: tree.Quantity, merging: _Merging) -> _Ranges:
        return tuple(tree.Discretize(one, "width", bins, merging=merging) for one in columns)

    def given_cuts(self, columns: _Names, cuts: tuple[tree.Sql, ...], merging: _Merging) -> _Ranges:
        return tuple(tree.Discretize(one, "cuts", cuts=cuts, merging=merging) for one in columns)

    def by_class(self, columns: _Names, by: tree.Sql, merging: _Merging) -> _Ranges:
        return tuple(tree.Discretize(one, "entropy", merging=merging, by=by) for one in columns)

    def hierarchies(
        self, uses: tuple[tree.HierarchyUse, ...] = (), levels: _Fields | None = None
    ) -> tree.Hierarchies | None:
        if not uses:
            return None
        span = spanning(uses[0].table.span, uses[-1].table.span)
        return tree.Hierarchies(uses, span, **(levels or {}))

    def levels(self, names: _Names | None) -> _Fields:
        return {"at_levels": names or ()}

    def same_level(self) -> _Fields:
        return {"same_level": True}

    def extracting_rules(
        self, top: tree.Top | None, kind: str | None, thresholds: tuple[tree.Threshold, ...]
    ) -> _Fields:
        chosen = {"covering": True} if kind == "covering" else {"condensed": kind}
        return {"top": top, "thresholds": thresholds, **chosen}

    extracting_itemsets = extracting_rules

    def extracting_sequences(
        self, top: tree.Top | None, thresholds: tuple[tree.Threshold, ...]
    ) -> _Fields:
        return self.extracting_rules(top, None, thresholds)

    def top(
        self, count: tree.Quantity | None = None, by: tree.Name | None = None
    ) -> tree.Top | None:
        return tree.Top(count, by) if count else None

    def rule_kind(self, keyword: Text | None) -> str | None:
        return keyword.value.lower() if keyword else None

    itemset_kind = rule_kind

    def threshold(
        self, measure: tree.Name, level: tree.Name | None, minimum: tree.Quantity
    ) -> tree.Threshold:
        return tree.Threshold(measure, minimum, level)

    def ordering(self, order_by: tuple[tree.Sql, ...] | None, limit: tree.Sql | None) -> _Fields:
        return {"order_by": order_by or (), "limit": limit}

    def recommendations(self, top: tree.Quantity | None, choices: _Fields) -> _Fields:
        return {"returning": "recommendations", "top": top, **choices}

    def choices(self, *given: tree.Name | bool | None) -> _Fields:
        by = next((one for one in given if isinstance(one, tree.Name)), None)
        return {"by": by, "including_held": True in given}

    def held(self, _keyword: Text) -> bool:
        return True

    def predictions(self, by: tree.Name | None) -> _Fields:
        return {"returning": "predictions", "by": by}

    def matches(self) -> _Fields:
        return {"returning": "matches"}

    def recount(self, first: tree.Measure | None, rest: tuple[tree.Measure, ...]) -> _Fields:
        return {"returning": "measures", "measures": (first, *rest) if first else ()}


GRAMMAR: Grammar[tree.Mine | tree.Apply] = Grammar(
    "mine_rule.lark", "statement", _MineRuleBuilder(), _CLAUSES
)
