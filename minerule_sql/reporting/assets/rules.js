// The rules as the views see them. A rule is its row number; a column holds a value for each.

const { itemNames, itemValues, itemsets } = contents;
const allRules = contents.body.map((_, rule) => rule);

const body = { name: "body", side: true, values: contents.body };
const head = { name: "head", side: true, values: contents.head };
const columns = [
  ...contents.columns.filter((column) => column.leading),
  body,
  head,
  ...contents.columns.filter((column) => !column.leading),
];
const textColumns = columns.filter((column) => column.texts);
const measures = columns.filter((column) => !column.side && !column.texts);

const itemsOf = (side, rule) => itemsets[side.values[rule]];
const itemsetText = (itemset) => itemsets[itemset].map((item) => itemNames[item]).join(", ") || "∅";

const wholeNumbers = new Intl.NumberFormat("en");
const largeNumbers = new Intl.NumberFormat("en", { minimumFractionDigits: 3 });
const amount = (count, noun, plural = `${noun}s`) =>
  `${wholeNumbers.format(count)} ${count === 1 ? noun : plural}`;

const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

function numberText(measure, value) {
  if (Math.abs(value) === Infinity) return value > 0 ? "∞" : "−∞";
  if (measure.whole) return wholeNumbers.format(value);
  // Three significant digits at least, so that a small support never reads as zero.
  if (value === 0 || Math.abs(value) >= 0.1) return largeNumbers.format(value);
  return Math.abs(value) < 0.0001 ? value.toExponential(2) : value.toPrecision(3);
}

function cellText(column, rule) {
  const value = column.values[rule];
  if (value === null) return "–";
  if (column.side) return itemsetText(value);
  return column.texts ? column.texts[value] : numberText(column, value);
}

/** The least and greatest finite values among these rules, or nothing if there is none. */
function extent(measure, rules) {
  let low = Infinity;
  let high = -Infinity;
  for (const rule of rules) {
    const value = measure.values[rule];
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : undefined;
}

function alphabeticalRanks(texts) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const ranks = new Array(texts.length);
  [...texts.keys()]
    .sort((a, b) => compare(texts[a], texts[b]))
    .forEach((position, rank) => (ranks[position] = rank));
  return ranks;
}

let itemsetRanks;

/** All rules by one column. Missing values come last, and ties keep the table's own order. */
function sortedRules(column, descending) {
  let keys = column.values;
  if (column.side) {
    itemsetRanks ??= alphabeticalRanks(itemsets.map((_, itemset) => itemsetText(itemset)));
    keys = keys.map((itemset) => itemsetRanks[itemset]);
  }
  const sign = descending ? -1 : 1;
  return allRules.toSorted((a, b) => {
    if (keys[a] === keys[b]) return 0;
    if (keys[a] === null || keys[b] === null) return keys[a] === null ? 1 : -1;
    return keys[a] < keys[b] ? -sign : sign;
  });
}

const byId = (id) => document.getElementById(id);

/** The only way in which the page is built. A string among the children becomes text. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
