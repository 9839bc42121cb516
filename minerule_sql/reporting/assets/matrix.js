// Bodies down the side, heads along the top, and a dot wherever a rule joins them.

const MATRIX_BODIES = 15;
const MATRIX_HEADS = 20;

/** The first few itemsets on one side of these rules, each with its place on the axis. */
function firstItemsets(side, rules, limit) {
  const places = new Map();
  for (const rule of rules) {
    if (places.size === limit) break;
    if (!places.has(side.values[rule])) places.set(side.values[rule], places.size);
  }
  return places;
}

function drawMatrix(rules, scale) {
  if (!rules.length) return plotNothing("matrix", noRulesNote);
  const bodies = firstItemsets(body, rules, MATRIX_BODIES);
  const inRows = rules.filter((rule) => bodies.has(body.values[rule]));
  const heads = firstItemsets(head, inRows, MATRIX_HEADS);
  const inCells = inRows.filter((rule) => heads.has(head.values[rule]));
  const row = (rule) => bodies.get(body.values[rule]);
  const column = (rule) => heads.get(head.values[rule]);

  // Several partitions can hold the same rule.
  const shown = onePerCell(inCells, (rule) => row(rule) * MATRIX_HEADS + column(rule));
  const [down, along] = [amount(bodies.size, "body", "bodies"), amount(heads.size, "head")];
  setNote("matrix", [
    showing(shown, rules, `the table's first ${down}, and their first ${along}`),
    shown.length < inCells.length && "A cell with several rules shows the first.",
    channel("size") && `Larger dots have more ${channel("size").name}.`,
    ...scale.notes,
  ]);

  const axis = (places, length) => ({
    tickvals: [...places.values()],
    ticktext: [...places.keys()].map((set) => plotText(shortened(itemsetText(set), length))),
    gridcolor: GRID,
    zeroline: false,
    fixedrange: true,
    automargin: true,
  });
  byId("matrix").style.height = `${Math.max(220, 110 + 22 * bodies.size)}px`;
  const bodyLength = Math.min(56, byId("matrix").clientWidth / 18);
  const marker = { size: dotSizes(shown, 9, 20) };
  plot("matrix", [ruleDots(shown, shown.map(column), shown.map(row), scale, marker)], {
    xaxis: { ...axis(heads, 24), range: [-0.6, heads.size - 0.4], side: "top" },
    yaxis: { ...axis(bodies, bodyLength), range: [bodies.size - 0.4, -0.6] },
    margin: { l: 20, r: 10, t: 44, b: 8 },
  });
}
