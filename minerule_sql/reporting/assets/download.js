// The filtered rules as CSV, in which no cell can run as a formula.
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

/** The name and the cell writer of each CSV column that one of the table's columns gives. */
function csvFields(column) {
  const { name, texts, values } = column;
  if (column.side) {
    const list = (source) => (rule) => csvList(itemsOf(column, rule).map((item) => source[item]));
    const labelled = itemNames.some((label, item) => label !== itemValues[item]);
    return [[name, list(itemValues)], ...(labelled ? [[`${name}_labels`, list(itemNames)]] : [])];
  }
  const write = texts ? (position) => csvText(texts[position]) : csvNumber;
  return [[name, (rule) => (values[rule] === null ? "" : write(values[rule]))]];
}

function download(rules) {
  const fields = columns.flatMap(csvFields);
  const lines = [
    fields.map(([name]) => csvText(name)),
    ...rules.map((rule) => fields.map(([, write]) => write(rule))),
  ];
  // Without a byte-order mark, Excel does not read the file as UTF-8.
  const text = `\ufeff${lines.map((cells) => `${cells.join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: "rules.csv" }).click();
  URL.revokeObjectURL(href);
}
