// Items and rules as one graph: lines join a body to its rule's dot, and arrows lead to the head.

const GRAPH_RULES = 25;
// Labels can be kept apart while they cover no more than this share of the picture.
const GRAPH_FILL = 0.65;

const ruler = element("canvas", {}).getContext("2d");
ruler.font = `${FONT.size}px ${FONT.family}`;
const itemLabel = (item) => shortened(itemNames[item], 28);
const itemBox = (item) => ({ width: 12 + ruler.measureText(itemLabel(item)).width, height: 46 });

/** The first rules, for as long as their items can still be read. */
function graphOf(rules, area) {
  const shown = [];
  let items = [];
  for (const rule of rules.slice(0, GRAPH_RULES)) {
    const more = [...new Set([...items, ...itemsOf(body, rule), ...itemsOf(head, rule)])];
    const covered = more.map(itemBox).reduce((sum, box) => sum + box.width * box.height, 0);
    if (shown.length && covered > area * GRAPH_FILL) break;
    shown.push(rule);
    items = more;
  }
  // Nodes are numbered with the items first, and then the rules.
  const links = (side) =>
    shown.flatMap((rule, place) =>
      itemsOf(side, rule).map((item) => [items.length + place, items.indexOf(item)]),
    );
  return { shown, items, bodyLinks: links(body), headLinks: links(head) };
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

/** Give each box an x and a y in pixels. The same graph always gets the same picture. */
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
  for (let round = 0; round < 60; round++) {
    eachPair(boxes, (a, b) => {
      const overlapX = (a.width + b.width) / 2 - Math.abs(a.x - b.x);
      const overlapY = (a.height + b.height) / 2 - Math.abs(a.y - b.y);
      if (overlapX <= 0 || overlapY <= 0) return;
      if (overlapX < overlapY) moveApart(a, b, (a.x < b.x ? -overlapX : overlapX) / 2, 0);
      else moveApart(a, b, 0, (a.y < b.y ? -overlapY : overlapY) / 2);
    });
    for (const box of boxes) {
      box.x = Math.min(Math.max(box.x, box.width / 2), width - box.width / 2);
      box.y = Math.min(Math.max(box.y, box.height / 2), height - box.height / 2);
    }
  }
}

function linkLines(links, boxes, color, arrows) {
  const ends = (axis) => links.flatMap(([from, to]) => [boxes[from][axis], boxes[to][axis], null]);
  const tip = { symbol: "arrow", angleref: "previous", standoff: 5, opacity: 1, line: { width: 0 } };
  const size = links.flatMap(() => [0, 9, 0]);
  return {
    mode: arrows ? "lines+markers" : "lines",
    x: ends("x"),
    y: ends("y"),
    hoverinfo: "skip",
    line: { color, width: 1 },
    marker: { ...tip, size, color },
  };
}

function drawGraph(rules, scale) {
  if (!rules.length) return plotNothing("graph", noRulesNote);
  const { clientWidth: width, clientHeight: height } = byId("graph");
  const { shown, items, bodyLinks, headLinks } = graphOf(rules, width * height);
  setNote("graph", [
    showing(shown, rules, "the first in the table"),
    "A coloured dot is a rule: lines come from its body, and arrows go to its head.",
    "Click an item to filter by it.",
  ]);

  const boxes = [...items.map(itemBox), ...shown.map(() => ({ width: 20, height: 20 }))];
  arrange(boxes, [...bodyLinks, ...headLinks], width, height);

  const places = (nodes) => ["x", "y"].map((axis) => nodes.map((box) => box[axis]));
  const [x, y] = places(boxes.slice(0, items.length));
  const itemDots = {
    name: "items",
    mode: "markers+text",
    x,
    y,
    text: items.map(itemLabel).map(plotText),
    textposition: "top center",
    customdata: items,
    hoverinfo: "text",
    hovertext: items.map((item) => plotText(itemNames[item])),
    marker: { size: 9, color: "white", line: { color: "#1f5fa8", width: 2 } },
  };
  const marker = { size: dotSizes(shown, 9, 18), showscale: false };
  const axis = (length) => ({ range: [0, length], visible: false, fixedrange: true });
  plot(
    "graph",
    [
      linkLines(bodyLinks, boxes, "#c3d3e6", false),
      linkLines(headLinks, boxes, "#8794a3", true),
      ruleDots(shown, ...places(boxes.slice(items.length)), scale, marker),
      itemDots,
    ],
    { xaxis: axis(width), yaxis: axis(height), margin: { l: 0, r: 0, t: 0, b: 0 } },
  );
}
