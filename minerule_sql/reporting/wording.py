"""The page's words for a result and its measures, for a reader who knows no data mining."""

import re
from dataclasses import dataclass
from math import ceil

from minerule_sql.record import Record

# What a group is called, if the name of its key says.
_NOUNS = re.compile(
    r"(account|basket|cart|client|customer|device|household|invoice|machine|member|order|patient"
    r"|receipt|respondent|session|shopper|student|ticket|transaction|trip|user|visit|visitor)"
    r"[ _]?(id|no|nr|num|number|key|code)?",
    re.IGNORECASE,
)
# A value that names a set without its column: France does, but F and Yes do not.
_EQUALS_NAME = re.compile(r"""[\w."]+ ?= ?'(?!(?i:yes|no|true|false)')([A-Z][^']+)'""")
_LEFT_OUT = re.compile(r"…|\$\w")  # what the record does not keep: a path, a query, a parameter
_COLUMN = re.compile(r'(?:(?:\w+|"[^"]+")\.)*(\w+|"[^"]+")')
_NEUTRAL = "0 means no link, and more is a stronger one."

# A heading and a meaning for each measure.
_MEASURES = {
    "count": ("{Units}", "The number of {units} {holding}."),
    "support": ("Share of {units}", "The share of all {units} {holding}."),
    "confidence": ("How often", "Of the {units} with the If items, the share {with_head}."),
    "lift": (
        "Times the usual rate",
        "How many times as likely the Then items are with the If items as in all {units}. "
        "1 means no link; 2 means twice as likely.",
    ),
    "body_count": ("{Units} with If", "The number of {units} with the If items."),
    "head_count": ("{Units} with Then", "The number of {units} {only_head}."),
    "body_support": ("Share with If", "The share of all {units} with the If items."),
    "head_support": ("Usual rate", "The share of all {units} {only_head}."),
    "group_count": ("All {groups}", "The number of {groups} that were looked at."),
    "event_count": ("All events", "The number of events that were looked at."),
    "median_gap": ("Typical wait", "Half of the waits for the Then items were this long or less."),
    "leverage": ("Extra share", "The share of all {units} that fit, beyond what chance gives."),
    "added_value": ("Gain", "How often the rule holds, less the usual rate of the Then items."),
    "certainty": ("Certainty", "How far the rule gets from the usual rate (0) to always (1)."),
    "conviction": ("Conviction", "How many times as often the rule would fail by chance alone."),
    "zhang": ("Attraction", "From -1, never together, to 1, only together. 0 means no link."),
    "jaccard": ("Overlap", "Of the {units} with either side, the share with both."),
    "cosine": ("Both ways", "From 0 to 1. It is high only if each side comes with the other."),
    "kulczynski": ("Average of both ways", "How often the rule and its reverse hold, on average."),
    "imbalance": ("Imbalance", "0 if both sides are equally common; near 1 if one is far rarer."),
    "phi": ("Correlation", f"From -1 to 1. {_NEUTRAL}"),
    "chi_squared": ("Evidence", "The greater it is, the less likely that chance made the link."),
    "odds_ratio": ("Odds ratio", "The odds of Then with the If items, over its odds without them."),
    "yule_q": ("Association", f"From -1 to 1. {_NEUTRAL}"),
    "relative_risk": ("Times as likely", "How likely Then is with the If items, against without."),
    "p_value": ("Chance of a fluke", "How often chance alone gives such a link. Small is good."),
    "total": ("", "A sum over these items, in the {units} {holding}."),
    "change": ("Times as often", "The rate in {first}, divided by the rate in {other}."),
    "change_p": ("Chance of a fluke", "How often chance alone gives such a gap. Small is good."),
    "change_q": (
        "Risk of a false lead",
        "The share of flukes to expect among differences this clear. Under 0.05 is good evidence.",
    ),
    "position": ("Position", "The rule's place in the list. The first rule that matches decides."),
    "covered": ("Decided", "The {units} for which this is the first rule that matches."),
    "correct": ("Right", "The {units} that this rule decides, and gets right."),
}
_SHARES = ("support", "confidence", "body_support", "head_support")
_LEAST_IS_BEST = ("p_value", "change_p", "change_q", "position")


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Wording:
    record: Record

    @property
    def group(self) -> str:
        keys, body = self.record.group_keys, self.record.elements.get("body", "")
        if len(keys) == 1 and (named := _NOUNS.fullmatch(keys[0])):
            return named[1].lower()
        if "COLUMNS(" in body and "PRESENT" not in body and not keys:
            return "row"
        return "group" if keys or not body or self.record.relation != "together" else "basket"

    @property
    def unit(self) -> str:
        return "event" if self.record.unit == "events" else self.group

    @property
    def sets(self) -> list[str]:
        """The two sets of a comparison: `country = 'France'` is just France."""
        conditions = self.record.compared
        if not conditions or any(_LEFT_OUT.search(one) for one in conditions):
            return ["the first set", "the other set"]
        values = [found[1] for one in conditions if (found := _EQUALS_NAME.fullmatch(one))]
        if len(set(values)) < len(conditions):
            values = [f"the set where {condition}" for condition in conditions]
        return [*values, "the rest"][:2]

    @property
    def timing(self) -> str:
        """When the head comes, or each next step: "later, within 30 days"."""
        relation, gaps = self.record.relation, self.record.gaps
        if relation not in ("later", "earlier"):
            return ""
        when = f"at least {gaps['after']} {relation}" if "after" in gaps else relation
        return f"{when}, within {gaps['within']}" if "within" in gaps else when

    @property
    def head_name(self) -> str:
        """A head from a column of its own needs that name: `true` alone says nothing."""
        body, head = (
            re.sub(r"^\d+\.\.\w+ ", "", self.record.elements.get(side, ""))
            for side in ("body", "head")
        )
        if head.lower() == body.lower() or re.match(r"(PRESENT )?COLUMNS\(|\(|$", head):
            return ""
        column = _COLUMN.fullmatch(head)
        return column[1].strip('"') if column else f"({head})"

    def for_script(self) -> dict[str, object]:
        chosen_by = re.search(r' BY (\w+|"[^"]+")', self.record.clauses.get("choice", ""))
        return {
            "unit": self.unit,
            "sets": self.sets,
            "relation": self.record.relation,
            "timing": self.timing,
            "headName": self.head_name,
            "chosenBy": chosen_by[1].strip('"').lower() if chosen_by else "",
            "hasCondition": "mining" in self.record.clauses,
            "gaps": self.record.gaps,
            "gapUnit": self.record.gap_unit,
        }

    def measure(self, title: str) -> dict[str, object]:
        """What the page knows of a column of numbers. One of the user's own has only its name."""
        bare = title.removeprefix("other_")
        name = self.record.measures.get(bare, bare.lower())
        own = name if bare == title else f"other_{name}"
        if name not in _MEASURES or (name == "total" and not self.record.elements):
            return {"label": title}
        heading, meaning = (text.format_map(self._phrases()) for text in _MEASURES[name])
        heading = heading or bare
        if name != own:
            heading, meaning = f"{heading} in {self.sets[1]}", f"The same, in {self.sets[1]}."
        elif self.record.compared and name in (*_SHARES, "count", "lift"):
            heading = f"{heading} in {self.sets[0]}"
        return {
            "measure": own,
            "label": heading,
            "meaning": meaning,
            "isShare": name in _SHARES,
            "leastIsBest": name in _LEAST_IS_BEST,
        }

    def _phrases(self) -> dict[str, str]:
        then = f"that had the Then items {self.timing}".strip()
        holding = {
            "rules": "in which the whole rule holds",
            "itemsets": "that had all of the items",
            "sequences": "that had the steps in this order",
        }
        only_head = "with the Then items"
        if self.record.unit == "events":
            then = only_head = f"that the Then items followed {self.timing}".replace(" later,", "")
            holding["sequences"] = "that completed the steps in this order"
        return {
            "units": f"{self.unit}s",
            "Units": f"{self.unit.capitalize()}s",
            "groups": f"{self.group}s",
            "holding": holding[self.record.kind],
            "with_head": then,
            "only_head": only_head,
            "first": self.sets[0],
            "other": self.sets[1],
        }

    def origin(self) -> str:
        """As in "in 9,835 baskets of sales"."""
        record, parts = self.record, []
        if record.count is not None:
            parts.append(f"in {self._units(record.count)}")
        if record.compared and record.other_count is not None:
            parts.append(f"in {self.sets[0]} and {record.other_count:,} in {self.sets[1]},")
        if record.sources:
            names = [name if "." in name else f"the table {name}" for name in record.sources]
            parts.append(f"{'from' if parts else 'in'} {listed(names)}")
        text = " ".join(parts).rstrip(",")
        if record.partition_keys:
            text += f", for each {listed(record.partition_keys)} by itself"
        return text

    def explanations(self) -> list[str]:
        """What the rows have in common: the unit, the order in time and the thresholds."""
        record, said = self.record, []
        if is_list := "COVERING" in record.clauses.get("choice", ""):
            said.append(
                "The rules form a list: read from the top, the first that matches decides. "
                "Decided and Right follow that order; the other measures take each rule alone."
            )
        elif record.kind == "rules" and not self.timing:
            said.append(f"A rule says how often {self.unit}s with some items also had another.")
        elif record.kind == "itemsets":
            said.append(f"An itemset is items that were in one {self.unit}.")
        if record.group_keys and self.group == "group":
            said.append(f"A group is all the rows with one {listed(record.group_keys)}.")
        if record.unit == "events":
            said.append(f"An event is all that one {self.group} had at one time.")
        if self.timing and record.kind == "rules":
            said.append(f"A rule says how often, given some items, another came {self.timing}.")
        elif record.kind == "sequences":
            said.append(f"A sequence is items in steps. Each step after a > comes {self.timing}.")
        if "span" in record.gaps:
            said.append(f"The first and last steps are at most {record.gaps['span']} apart.")
        given = [one for one in record.thresholds.items() if one != ("count", 1) and one[1]]
        if minimums := [self._minimum(*one) for one in given]:
            either = ", in one set or both" if record.compared else ""
            each = "rule but the last" if is_list else record.kind[:-1]
            said.append(f"Each {each} {listed(minimums)}{either}.")
        return said

    def _minimum(self, measure: str, least: float) -> str:
        record = self.record
        if measure == "count":
            return f"appears in at least {self._units(int(least))}"
        if measure == "support":
            share = f"appears in at least {least * 100:g}% of the {self.unit}s"
            if not record.count or record.partition_keys or record.compared:
                return share
            return f"{share} ({max(ceil(round(least * record.count, 9)), 1):,} or more)"
        if measure == "confidence":
            return f"holds at least {least * 100:g}% of the time"
        if measure == "lift":
            return f"reaches at least {least:g} times the usual rate"
        return f"has at least {least:g} for {measure.replace('_', ' ')}"

    def _units(self, count: int) -> str:
        return f"{count:,} {self.unit}{'' if count == 1 else 's'}"
