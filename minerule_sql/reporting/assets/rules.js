// The rules as the views see them. A rule is its row number; a column holds a value for each.
// An itemset or a sequence is held as a rule that has a body and no head.

const { itemNames, itemValues, itemsets, words } = contents;
const noun = contents.kind.slice(0, -1);
const allRules = contents.sides[0].values.map((_, rule) => rule);

const SIDE_LABELS = { body: "If", head: "Then", itemset: "Items", sequence: "Steps" };
const sides = contents.sides.map((side) => ({
  ...side,
  label: SIDE_LABELS[side.name],
  side: true,
}));
const [body, head] = sides;
if (head && words.timing) head.label = words.relation === "later" ? "Then, later" : "Then, earlier";

const byMeasure = new Map(contents.columns.map((column) => [column.measure, column]));
const isComparison = byMeasure.has("change_p");
const isRuleList = Boolean(head) && byMeasure.has("position") && byMeasure.has("covered");

const itemsOf = (side, rule) => itemsets[side.values[rule]];
const allItemsOf = (rule) => sides.flatMap((side) => itemsOf(side, rule));
const stepsOf = (itemset) => contents.steps?.[itemset] ?? [itemsets[itemset]];

/**
 * A rule's counts and rates, in the first set or in the other. Those that the table lacks are worked
 * out from the rest, or else undefined.
 */
function factsOf(rule, inOther = false) {
  const given = (name) =>
    byMeasure.get(inOther ? `other_${name}` : name)?.values[rule] ?? undefined;
  const finite = (value) => (Number.isFinite(value) ? value : undefined);
  // A count that does not come out whole was worked out from rounded figures.
  const whole = (value) =>
    Math.abs(value - Math.round(value)) < 1e-5 ? Math.round(value) : undefined;
  const { counts, parts } = contents.totals;
  const total =
    given(words.unit === "event" ? "event_count" : "group_count") ??
    whole(given("count") / given("support")) ??
    counts[parts?.[rule] ?? 0][Number(inOther)] ??
    undefined;
  let bodyCount = given("body_count") ?? whole(given("body_support") * total);
  const count =
    given("count") ?? whole(given("support") * total) ?? whole(given("confidence") * bodyCount);
  bodyCount ??= whole(count / given("confidence"));
  const confidence = given("confidence") ?? finite(count / bodyCount);
  // Where the sides must be linked, the head's share of all groups is no fair baseline.
  const hasBaseline = words.relation === "together" || words.unit === "event";
  const usual = hasBaseline
    ? (given("head_support") ??
      finite(given("head_count") / total) ??
      finite(confidence / given("lift")))
    : undefined;
  return {
    total,
    count,
    bodyCount,
    confidence,
    usual,
    support: given("support") ?? finite(count / total),
    lift: hasBaseline ? (given("lift") ?? finite(confidence / usual)) : undefined,
  };
}

/** A reader thinks in baskets, so their number is shown even if it was not selected. */
function countColumns() {
  return contents.countColumns.slice(0, isComparison ? 2 : 1).flatMap((column, set) => {
    if (byMeasure.has(column.measure) || isRuleList || !allRules.length) return [];
    const values = allRules.map((rule) => factsOf(rule, Boolean(set)).count);
    return values.includes(undefined)
      ? []
      : [{ ...column, name: column.measure, whole: true, values }];
  });
}

const isOfList = (column) =>
  isRuleList && ["position", "covered", "correct"].includes(column.measure);
const columns = [
  ...contents.columns.filter((column) => column.leading),
  ...sides,
  ...countColumns(),
  ...contents.columns.filter((column) => !column.leading).sort((a, b) => isOfList(b) - isOfList(a)),
];
const textColumns = columns.filter((column) => column.texts);
const measures = columns.filter((column) => !column.side && !column.texts);
const measureNamed = (name) => measures.find((column) => column.measure === name);

const ruleSize = {
  name: "number of items",
  label: "Number of items",
  whole: true,
  values: allRules.map((rule) => allItemsOf(rule).length),
};
const drawable = [...measures, ruleSize];

/** The least and greatest finite values among these rules, or nothing if there is none. */
function extent(measure, rules, accepts = Number.isFinite) {
  let low = Infinity;
  let high = -Infinity;
  for (const rule of rules) {
    const value = measure.values[rule];
    if (!accepts(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : undefined;
}

for (const measure of drawable) {
  measure.range = extent(measure, allRules);
  if (measure.range?.[1] > 1) measure.isShare = false; // the user's own figures, under that name
  if (measure.measure === "median_gap") measure.unit ??= words.gapUnit;
  if (measure.unit) measure.label += ` (${measure.unit})`;
}

const noItems = isRuleList ? "anything else" : "anything";
const itemsetText = (itemset) =>
  stepsOf(itemset)
    .map((step) => step.map((item) => itemNames[item]).join(", "))
    .join(" > ") || noItems;
const ruleText = (rule) => sides.map((side) => itemsetText(side.values[rule])).join(" → ");

function cellText(column, rule) {
  const value = column.values[rule];
  if (value === null) return "–";
  if (column.side) return itemsetText(value);
  return column.texts ? column.texts[value] : numberText(column, value);
}

function alphabeticalRanks(texts) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const ranks = new Array(texts.length);
  [...texts.keys()]
    .sort((a, b) => compare(texts[a], texts[b]))
    .forEach((position, rank) => (ranks[position] = rank));
  return ranks;
}

/** The rules by one column. Missing values come last, and ties keep their order. */
function sortedRules(rules, column, descending) {
  let keys = column.values;
  if (column.side) {
    // Collating each name once is far quicker than collating every itemset's text.
    const ranks = alphabeticalRanks(itemNames).map((rank) => rank.toString(36).padStart(5));
    keys = keys.map((itemset) => itemsets[itemset].map((item) => ranks[item]).join(""));
  }
  const sign = descending ? -1 : 1;
  return rules.toSorted((a, b) => {
    if (keys[a] === keys[b]) return 0;
    if (keys[a] === null || keys[b] === null) return keys[a] === null ? 1 : -1;
    return keys[a] < keys[b] ? -sign : sign;
  });
}
