// The table, one page at a time. A row opens to show its sentence.

const cellClass = (column) =>
  column.side ? `side ${column.name}` : column.texts ? "text" : "number";

/** The plain heading, with the column's own name for those who know it. */
const headingOf = ({ label, name }) =>
  label.toLowerCase() === name.toLowerCase() || name === ruleSize.name
    ? [label]
    : [label, " ", element("small", {}, name)];

/** The separators are text, so that items stay apart on paper and when they are copied. */
function itemChips(side, rule) {
  const chip = (item) => span(side === head ? "item then" : "item", itemNames[item]);
  const step = (items) => interleaved(items.map(chip), () => span("comma", ", "));
  if (!itemsOf(side, rule).length) return [element("em", {}, noItems)];
  return interleaved(stepsOf(side.values[rule]).map(step), () => span("arrow", " > "));
}

const ruleChips = (rule) =>
  interleaved(
    sides.map((side) => itemChips(side, rule)),
    () => span("arrow", " → "),
  );

/** The list of orders holds the sort. A heading chooses from it, and a phone shows it instead. */
function buildTable() {
  const option = (column, way, text) =>
    new Option(`${column.label}, ${text}`, `${way} ${column.name}`);
  byId("sort").append(new Option("the order they came in", "", true));
  for (const column of columns) {
    // A first click puts the strongest rules first, or texts from A to Z.
    const isNumber = measures.includes(column);
    const up = option(column, "ascending", isNumber ? "lowest first" : "A to Z");
    const down = option(column, "descending", isNumber ? "highest first" : "Z to A");
    const [first, second] = isNumber && !column.leastIsBest ? [down, up] : [up, down];
    const onclick = () => {
      (first.selected ? second : first).selected = true;
      changed();
    };
    const button = element(
      "button",
      { onclick, title: column.meaning ?? "" },
      ...headingOf(column),
    );
    column.orders = { ascending: up, descending: down };
    column.heading = element("th", { className: cellClass(column), scope: "col" }, button);
    byId("sort").append(first, second);
  }
  byId("table").tHead.rows[0].append(...columns.map((column) => column.heading));
  const entry = (measure) =>
    element(
      "div",
      {},
      element("dt", {}, ...headingOf(measure)),
      element("dd", {}, measure.meaning),
    );
  byId("glossary").append(...measures.filter((measure) => measure.meaning).map(entry));
}

let ordered = {};

function inChosenOrder() {
  if (ordered.by === byId("sort").value) return ordered.rules;
  let rules = allRules;
  for (const column of columns) {
    const way = Object.keys(column.orders).find((name) => column.orders[name].selected);
    column.heading.ariaSort = way ?? null;
    if (way) rules = sortedRules(allRules, column, way === "descending");
  }
  ordered = { by: byId("sort").value, rules };
  return rules;
}

function tableCell(column, rule) {
  const cell = element("td", { className: cellClass(column) });
  cell.dataset.label = column.label;
  cell.append(...(column.side ? itemChips(column, rule) : [cellText(column, rule)]));
  if (measures.includes(column)) cell.title = column.values[rule] ?? "missing";
  return cell;
}

function tableRows(rule, isOpen) {
  const cells = columns.map((column) => tableCell(column, rule));
  const told = element("td", { colSpan: columns.length }, ...sentenceNodes(sentenceOf(rule)));
  const sentence = element("tr", { className: "sentence", hidden: !isOpen }, told);
  const row = element("tr", { className: "rule", tabIndex: 0, ariaExpanded: isOpen }, ...cells);
  row.onclick = () => {
    sentence.hidden = !sentence.hidden;
    row.ariaExpanded = !sentence.hidden;
  };
  row.onkeydown = clickOnEnter;
  return [row, sentence];
}

function clickOnEnter(event) {
  if (event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
}

function drawTable(rules) {
  const pageSize = Number(byId("page-size").value);
  const first = view.first < rules.length ? view.first : 0;
  const page = rules.slice(first, first + pageSize);
  // The first row is open, to show how a row reads.
  byId("table").tBodies[0].replaceChildren(
    ...page.flatMap((rule, place) => tableRows(rule, !place)),
  );

  // Where the columns do not fit, each row becomes a card, so that no measure is off the edge.
  const [table, room] = [byId("table"), byId("rows")];
  if (table.offsetWidth > room.clientWidth) room.classList.add("cards");

  const [from, to, all] = [first + 1, first + page.length, rules.length].map(wholeText);
  setNote(
    "table",
    rules.length ? [`Rows ${from} to ${to} of ${all}.`, "Select a row to read it in words."] : [],
  );
  const turn = (id, target) => {
    byId(id).disabled = target <= -pageSize || target >= rules.length;
    byId(id).onclick = () => {
      view.first = Math.max(target, 0);
      saveView("page");
      drawTable(rules);
      if (byId("listing").getBoundingClientRect().top < 0) byId("listing").scrollIntoView();
    };
  };
  turn("previous", first - pageSize);
  turn("next", first + pageSize);
  byId("download").disabled = !rules.length;
  byId("download").onclick = () => download(rules);
}
