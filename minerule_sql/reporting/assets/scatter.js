// One measure against another. Rules that would hide each other become one stack.

const CELL = 11; // pixels
const STRONGEST = 10; // so many always get a dot of their own
const MARGIN = { left: 56, right: 26, top: 30, bottom: 48 };

let stacks = [];

/** Round values along a scale. */
function ticksOf({ low, high, isLog }, measure, most) {
  if (low === high) return [low];
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  if (isLog) {
    const powers = Array.from({ length: last - first + 1 }, (_, at) => first + at);
    const factors = powers.length * 2 > most + 2 ? [1] : [1, 2, 5];
    const ticks = powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)));
    const inside = ticks.filter((tick) => tick >= low * 0.97 && tick <= high);
    return inside.filter((_, at) => at % Math.ceil(inside.length / most) === 0);
  }
  const least = Math.max((high - low) / most, measure.whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((one) => one >= least);
  const start = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - start + 1;
  return Array.from({ length }, (_, at) => (start + at) * step);
}

function tickText(measure, value) {
  const rounded = Number((value * (measure.isShare ? 100 : 1)).toPrecision(10));
  if (measure.isShare) return `${rounded}%`;
  if (rounded && Math.abs(rounded) < 0.001) return rounded.toExponential();
  return rounded.toLocaleString("en", {
    maximumSignificantDigits: 6,
    notation: rounded >= 1e5 ? "compact" : "standard",
  });
}

/** `rules` come strongest first, and so does each stack. */
function stacked(rules, x, y) {
  const own = [];
  for (const rule of rules.slice(0, STRONGEST)) {
    const dot = { rules: [rule], x: x(rule), y: y(rule), radius: 6 };
    // If its place is taken, it takes the nearest free one along a spiral.
    const isTaken = () =>
      own.some((other) => Math.hypot(other.x - dot.x, other.y - dot.y) < CELL - 1);
    for (let turn = 1; isTaken(); turn++) {
      dot.x = x(rule) + 2 * Math.sqrt(turn) * Math.cos(turn * 2.4);
      dot.y = y(rule) + 2 * Math.sqrt(turn) * Math.sin(turn * 2.4);
    }
    own.push(dot);
  }
  const cells = new Map();
  for (const rule of rules.slice(STRONGEST)) {
    const cell = Math.round(x(rule) / CELL) * 1000 + Math.round(y(rule) / CELL);
    if (cells.has(cell)) cells.get(cell).rules.push(rule);
    else cells.set(cell, { rules: [rule], x: x(rule), y: y(rule), radius: 4 });
  }
  // A stack under another could not be selected, so it joins that, or rings one of the strongest.
  const [rings, free] = [new Map(), []];
  for (const stack of cells.values()) {
    const hides = ({ x, y, radius }) =>
      Math.abs(x - stack.x) < radius + 3 && Math.abs(y - stack.y) < radius + 3;
    const dot = own.find(hides);
    if (dot && !rings.has(dot)) rings.set(dot, { ...dot, rules: [], radius: 9 });
    const cover = rings.get(dot) ?? free.find(hides);
    if (cover) cover.rules = cover.rules.concat(stack.rules);
    else free.push(stack);
  }
  return [...own, ...free, ...rings.values()];
}

/** Dragging with a mouse fills in the filters of both axes. A finger is left to scroll the page. */
function zoomByDragging(svg, rules, x, y) {
  const box = shape("rect", { class: "zoom" });
  const pointOf = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  let start, area;
  svg.onpointerdown = (event) => {
    [start, area] = [event.pointerType === "mouse" && !event.button ? pointOf(event) : undefined];
  };
  svg.onpointermove = (event) => {
    const end = pointOf(event);
    if (!start || !event.buttons || Math.hypot(end[0] - start[0], end[1] - start[1]) < 8) return;
    svg.setPointerCapture(event.pointerId);
    const [left, top] = [0, 1].map((axis) => Math.min(start[axis], end[axis]));
    area = {
      x: left,
      y: top,
      width: Math.abs(end[0] - start[0]),
      height: Math.abs(end[1] - start[1]),
    };
    for (const [name, value] of Object.entries(area)) box.setAttribute(name, value);
    svg.append(box);
  };
  svg.onpointerup = () => {
    start = undefined;
    box.remove();
    if (!area) return;
    const holds = (place, from, length) => place >= from && place <= from + length;
    const inside = rules.filter(
      (rule) => holds(x(rule), area.x, area.width) && holds(y(rule), area.y, area.height),
    );
    if (!inside.length) return;
    for (const measure of ["across", "up"].map(channel)) {
      extent(measure, inside).forEach(
        (end, at) => (measure.inputs[at].value = numberText(measure, end)),
      );
    }
    changed();
  };
  // A dot is smaller than a fingertip, so a near miss selects it too.
  svg.onclick = (event) => {
    if (area || event.target.closest(".mark")) return;
    const [left, top] = pointOf(event);
    const distance = (stack) => Math.hypot(stack.x - left, stack.y - top);
    const [nearest] = stacks
      .filter((stack) => distance(stack) < 20)
      .sort((a, b) => distance(a) - distance(b));
    if (nearest) pick("stack", nearest.rules[0]);
  };
}

function drawScatter(rules, colours) {
  const [across, up] = ["across", "up"].map(channel);
  const finite = rules.filter(
    (rule) => Number.isFinite(across.values[rule]) && Number.isFinite(up.values[rule]),
  );
  const width = widthOf(byId("scatter"));
  const height = Math.min(Math.max(width, 340), 440);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const [xScale, yScale] = [across, up].map((measure) => scaleOf(measure, finite));
  const xOf = (value) => MARGIN.left + 8 + xScale.place(value) * (right - MARGIN.left - 8);
  const yOf = (value) => bottom - 8 - yScale.place(value) * (bottom - 8 - MARGIN.top);
  const x = (rule) => xOf(across.values[rule]);
  const y = (rule) => yOf(up.values[rule]);

  const text = (left, top, anchor, words) =>
    shape("text", { x: left, y: top, "text-anchor": anchor }, words);
  const axes = [
    ...ticksOf(xScale, across, width / 75).flatMap((tick) => [
      shape("line", { x1: xOf(tick), x2: xOf(tick), y1: MARGIN.top, y2: bottom }),
      text(xOf(tick), bottom + 16, "middle", tickText(across, tick)),
    ]),
    ...ticksOf(yScale, up, 7).flatMap((tick) => [
      shape("line", { x1: MARGIN.left, x2: right, y1: yOf(tick), y2: yOf(tick) }),
      text(MARGIN.left - 6, yOf(tick) + 4, "end", tickText(up, tick)),
    ]),
    shape(
      "g",
      { class: "titles" },
      text(0, 12, "start", `↑ ${up.label}`),
      text(right, height - 8, "end", `${across.label} →`),
    ),
  ];

  stacks = stacked(sortedRules(finite, colours.measure, !colours.measure.leastIsBest), x, y);
  const dots = stacks.toReversed().map(({ rules: members, x: cx, y: cy, radius: r }) => {
    const dot = shape("circle", {
      cx,
      cy,
      r,
      fill: colours.of(members[0]),
      class: members.length > 1 ? "stack" : "",
    });
    return ruleMark(dot, "stack", members);
  });
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}` }, ...axes, ...dots);
  zoomByDragging(svg, finite, x, y);
  byId("scatter").replaceChildren(svg);
  setNote("scatter", [
    `Showing ${amount(finite.length, noun)}.`,
    finite.length < rules.length &&
      `Left out for a missing or infinite value: ${wholeText(rules.length - finite.length)}.`,
    stacks.length < finite.length &&
      "A dot with a dark rim is a stack, in the colour of its strongest.",
    `Select a dot to read it${matchMedia("(pointer: coarse)").matches ? "" : ", or drag a box to zoom"}.`,
  ]);
}
