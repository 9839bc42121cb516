// Items and rules as one graph: lines join a body to its rule's dot, and arrows lead to the head.

const GRAPH_RULES = 20;
const GRAPH_LINKS = 50; // more cannot be followed
const GRAPH_FILL = 0.4; // the share of the picture that labels may cover
const GAP = 14; // between two nodes, in pixels

/** Nodes are numbered with the rules first, and then their items. */
function graphOf(rules) {
  const items = [...new Set(rules.flatMap(allItemsOf))];
  const links = rules.flatMap((rule, place) =>
    sides.flatMap((side) =>
      itemsOf(side, rule).map((item) => [place, rules.length + items.indexOf(item), side === head]),
    ),
  );
  return { items, links };
}

/** Steps between each two nodes. The cap keeps unconnected parts from flying apart. */
function stepsBetween(count, links) {
  const nodes = [...Array(count).keys()];
  const steps = nodes.map((a) => nodes.map((b) => (a === b ? 0 : 5)));
  for (const [a, b] of links) steps[a][b] = steps[b][a] = 1;
  for (const via of nodes) {
    for (const row of steps) {
      for (const to of nodes) row[to] = Math.min(row[to], row[via] + steps[via][to]);
    }
  }
  return steps;
}

function eachPair(nodes, visit) {
  for (let a = 0; a < nodes.length; a++) {
    for (let b = 0; b < a; b++) visit(nodes[a], nodes[b], a, b);
  }
}

function moveApart(a, b, dx, dy) {
  a.x += dx;
  a.y += dy;
  b.x -= dx;
  b.y -= dy;
}

/** Gives each box an x and a y in pixels, the same each time. False if some still overlap. */
function arrange(boxes, links, width, height) {
  const steps = stepsBetween(boxes.length, links);
  // Start from a spiral, then bring the distance of each pair nearer to its number of steps.
  boxes.forEach((box, n) => {
    box.x = Math.sqrt(n + 1) * Math.cos(n * 2.4);
    box.y = Math.sqrt(n + 1) * Math.sin(n * 2.4);
  });
  for (let heat = 25; heat > 0.02; heat *= 0.93) {
    eachPair(boxes, (a, b, i, j) => {
      const distance = Math.hypot(a.x - b.x, a.y - b.y) || 1;
      const push = (Math.min(heat / steps[i][j] ** 2, 1) * (steps[i][j] / distance - 1)) / 2;
      moveApart(a, b, (a.x - b.x) * push, (a.y - b.y) * push);
    });
  }

  const fit = (axis, side, room) => {
    const places = boxes.map((box) => box[axis]);
    const [low, high] = [Math.min(...places), Math.max(...places)];
    for (const box of boxes) {
      box[axis] = box[side] / 2 + ((box[axis] - low) / (high - low || 1)) * (room - box[side]);
    }
  };
  fit("x", "width", width);
  fit("y", "height", height);
  for (let round = 0; round < 200; round++) {
    let isClear = true;
    eachPair(boxes, (a, b) => {
      const overlapX = (a.width + b.width) / 2 - Math.abs(a.x - b.x);
      const overlapY = (a.height + b.height) / 2 - Math.abs(a.y - b.y);
      if (overlapX <= 0 || overlapY <= 0) return;
      isClear &&= Math.min(overlapX, overlapY) < GAP / 2;
      if (overlapX < overlapY) moveApart(a, b, (a.x < b.x ? -overlapX : overlapX) / 2, 0);
      else moveApart(a, b, 0, (a.y < b.y ? -overlapY : overlapY) / 2);
    });
    if (isClear) return true;
    for (const box of boxes) {
      box.x = Math.min(Math.max(box.x, box.width / 2), width - box.width / 2);
      box.y = Math.min(Math.max(box.y, box.height / 2), height - box.height / 2);
    }
  }
  return false;
}

/** A line from a rule's dot to the edge of an item's label. */
function linkLine(from, to, isArrow) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const inside = Math.min(
    (to.width - GAP) / 2 / Math.abs(dx),
    (to.height - GAP) / 2 / Math.abs(dy),
    1,
  );
  const ends = { x1: from.x, y1: from.y, x2: to.x - dx * inside, y2: to.y - dy * inside };
  return shape("line", isArrow ? { ...ends, class: "to-head", "marker-end": "url(#tip)" } : ends);
}

function itemNode(item) {
  const name = itemNames[item];
  const node = element("button", { className: "node" }, name);
  return asMark(
    node,
    `item ${item}`,
    () => [`Add ${name} to the search.`],
    () => {
      const { value } = byId("search");
      if (!value.includes(quoted(name)))
        byId("search").value = `${value.trim()} ${quoted(name)}`.trim();
      changed();
    },
  );
}

function drawGraph(rules, colours) {
  const graph = byId("graph");
  const connecting = rules.filter((rule) => ruleSize.values[rule] > 1);
  const shown = (head || !connecting.length ? rules : connecting).slice(0, GRAPH_RULES);
  const labels = new Map(graphOf(shown).items.map((item) => [item, itemNode(item)]));
  graph.replaceChildren(...labels.values());
  const boxOf = (node) => ({
    node,
    width: node.offsetWidth + GAP,
    height: node.offsetHeight + GAP,
  });
  const itemBoxes = new Map([...labels].map(([item, node]) => [item, boxOf(node)]));
  const dotBoxes = shown.map((rule) => {
    const dot = styled(element("button", { className: "dot" }), { background: colours.of(rule) });
    return { node: ruleMark(dot, "rule", [rule]), width: 16 + GAP, height: 16 + GAP };
  });

  // Rules are taken off the end until every name can be read.
  const width = widthOf(graph);
  let boxes, links, height;
  for (; ; shown.pop()) {
    let items;
    ({ items, links } = graphOf(shown));
    boxes = [...dotBoxes.slice(0, shown.length), ...items.map((item) => itemBoxes.get(item))];
    const needed = boxes.reduce((sum, box) => sum + box.width * box.height, 0) / GRAPH_FILL / width;
    height = Math.max(needed, Math.min(160 + 20 * shown.length, 460));
    const isLast = shown.length === 1;
    if (
      ((height <= 560 && links.length <= GRAPH_LINKS) || isLast) &&
      (arrange(boxes, links, width, height) || isLast)
    )
      break;
  }

  const tip = {
    id: "tip",
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 7,
    markerHeight: 7,
    orient: "auto",
  };
  const lines = links.map(([from, to, isArrow]) => linkLine(boxes[from], boxes[to], isArrow));
  graph.style.height = `${height}px`;
  graph.replaceChildren(
    shape(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", width: "100%", height },
      shape("marker", tip, shape("path", { d: "M0 0L8 4L0 8z" })),
      ...lines,
    ),
    // In percent, since paper has another width.
    ...boxes.map(({ node, x, y }) =>
      styled(node, { left: `${(100 * x) / width}%`, top: `${y}px` }),
    ),
  );
  setNote("graph", [
    showing(shown, rules, `the first in the table${head ? "" : " with several items"}`),
    head
      ? "A dot is a rule: lines come from its If items, and arrows go to its Then items."
      : `A dot is one ${noun}, with lines to its items.`,
    "Select a dot to read it, or a name to search for it.",
  ]);
}
