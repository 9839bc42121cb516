// The table's rules as CSV, in which no cell can run as a formula.
//
// A spreadsheet may be set to split at semicolons or tabs, and then ignores our quotes. So a
// formula is disarmed after those and after a line break, as well as at the start of a cell.

const csvText = (text) => quoted(text.replace(/(?<=^|[;\t\r\n])(?=[\s"]*[=+\-@])/g, "'"));

/** A JSON list starts with a bracket and can escape the rest, so items need no apostrophe. */
const csvList = (texts) => quoted(JSON.stringify(texts).replaceAll(";", "\\u003b"));

function csvNumber(value) {
  if (Math.abs(value) === Infinity) return csvText(value > 0 ? "inf" : "-inf");
  return String(value);
}

/** A field is a heading, and what writes its cell for a rule. */
function valueField({ name, texts, values, unit }) {
  const write = texts ? (position) => csvText(texts[position]) : csvNumber;
  const heading = unit ? `${name} (${unit})` : name;
  return [heading, (rule) => (values[rule] === null ? "" : write(values[rule]))];
}

/** For programs: a side's items, and its labels if there are any, exactly as they are. */
function listFields(side) {
  const list = (source) => (rule) => {
    const steps = stepsOf(side.values[rule]).map((step) => step.map((item) => source[item]));
    return csvList(contents.steps && side === body ? steps : steps[0]);
  };
  const labelled = itemNames.some((label, item) => label !== itemValues[item]);
  return [
    [side.name, list(itemValues)],
    ...(labelled ? [[`${side.name}_labels`, list(itemNames)]] : []),
  ];
}

function download(rules) {
  const fields = [
    ...sides.map((side) => [side.label, (rule) => csvText(cellText(side, rule))]),
    ...columns.filter((column) => !column.side).map(valueField),
    ["In words", (rule) => csvText(plainText(sentenceOf(rule)))],
    ...sides.flatMap(listFields),
  ];
  const lines = [
    fields.map(([name]) => csvText(name)),
    ...rules.map((rule) => fields.map(([, write]) => write(rule))),
  ];
  // Without a byte-order mark, Excel does not read the file as UTF-8.
  const text = `\ufeff${lines.map((cells) => `${cells.join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `${document.title}.csv` }).click();
  URL.revokeObjectURL(href);
}
