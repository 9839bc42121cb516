// Bodies down the side, heads along the top, and a cell wherever a rule joins them.

const MATRIX_BODIES = 12;
const HEAD_WIDTH = 84; // pixels, enough for a name to wrap between its words

/** The first rule for each of the first few itemsets on one side. */
function firstItemsets(side, rules, limit) {
  const firsts = new Map();
  for (const rule of rules) {
    if (firsts.size === limit) break;
    if (!firsts.has(side.values[rule])) firsts.set(side.values[rule], rule);
  }
  return firsts;
}

function matrixHeading(side, rule, scope) {
  const text = cellText(side, rule);
  const describe = () => [`Show the rules whose ${side.label} items are ${text}.`];
  const label = asMark(element("button", {}, text), `${side.name} ${rule}`, describe, () =>
    pick(side.name, rule),
  );
  return element("th", { scope }, label);
}

function drawMatrix(rules, colours) {
  const bodies = firstItemsets(body, rules, MATRIX_BODIES);
  const inRows = rules.filter((rule) => bodies.has(body.values[rule]));
  const room = Math.max(Math.floor((widthOf(byId("matrix")) * 0.72) / HEAD_WIDTH), 3);
  const heads = firstItemsets(head, inRows, room);
  const shown = inRows.filter((rule) => heads.has(head.values[rule]));

  // Several partitions can hold the same rule.
  const cell = (members) => {
    if (!members.length) return element("td", {});
    const [rule] = members;
    const more = members.length > 1 ? span("more", ` +${members.length - 1}`) : "";
    const button = element("button", {}, cellText(colours.measure, rule), more);
    const look = { background: colours.of(rule), color: colours.isDark(rule) ? "white" : "black" };
    return element("td", {}, ruleMark(styled(button, look), "cell", members));
  };
  const rows = [...bodies].flatMap(([itemset, first]) => {
    const inRow = shown.filter((rule) => body.values[rule] === itemset);
    const cells = [...heads.keys()].map((one) =>
      cell(inRow.filter((rule) => head.values[rule] === one)),
    );
    return inRow.length ? [element("tr", {}, matrixHeading(body, first, "row"), ...cells)] : [];
  });
  const corner = element("th", { className: "corner" }, `${body.label} ↓ · ${head.label} →`);
  const top = element(
    "tr",
    {},
    corner,
    ...[...heads.values()].map((rule) => matrixHeading(head, rule, "col")),
  );
  byId("matrix").replaceChildren(element("table", {}, top, ...rows));
  setNote("matrix", [
    showing(shown, rules, "those with the items that come first in the table"),
    byId("matrix").querySelector(".more") && "A cell that ends in +2 holds two more rules.",
    "Select a cell or a name to see its rules.",
  ]);
}
