// What the three plots share: scales, colours, pop-ups, and marks that mouse, finger and keys select.

const COLOURS = [
  [246, 198, 91],
  [236, 127, 75],
  [185, 58, 107],
  [74, 28, 116],
];
const NO_VALUE = "#aab3bd";

/** Support, confidence and lift take their usual places, and other measures fill the gaps. */
function buildChannels() {
  const rate = head ? "confidence" : "support";
  const names = isComparison
    ? [`other_${rate}`, rate, "change_q"]
    : ["support", "confidence", "lift"];
  const usual = names.map(measureNamed);
  if (!head && !isComparison) usual.splice(0, 2, ruleSize, usual[0]);
  const spare = drawable.filter((measure) => !usual.includes(measure));
  const across = usual[0] ?? spare.shift();
  const up = usual[1] ?? spare.shift() ?? ruleSize;
  const colour = usual[2] ?? measureNamed("total") ?? (up === ruleSize ? across : up);
  for (const [id, chosen] of Object.entries({ across, up, colour })) {
    const option = (measure) =>
      new Option(measure.label, measure.name, measure === chosen, measure === chosen);
    byId(id).append(...drawable.map(option));
  }
}

const channel = (id) => drawable[byId(id).selectedIndex];

/** A page in a hidden frame has no width. */
const widthOf = (plot) => Math.max(plot.clientWidth, 240);

/** Places a measure's values from 0 to 1. Values that crowd near zero are spread by their logarithm. */
function scaleOf(measure, rules) {
  let [low, high] = extent(measure, rules) ?? [0, 1];
  const lowShare = rules.filter((rule) => measure.values[rule] < high / 4).length / rules.length;
  const isChance = measure.leastIsBest && !measure.whole;
  if (isChance)
    [low, high] = extent(measure, rules, (value) => value > 0 && value < Infinity) ?? [low, high];
  const isLog = low > 0 && high >= 10 * low && (isChance || lowShare > 0.6);
  const warp = isLog ? Math.log : Number;
  const [start, length] = [warp(low), warp(high) - warp(low)];
  const place = (value) =>
    length ? Math.min(Math.max((warp(value) - start) / length, 0), 1) : 0.5;
  return { low, high, isLog, place };
}

/** One scale for all plots, over every rule that passes the filters. Darker is stronger. */
function colourScale(rules) {
  const measure = channel("colour");
  const { low, high, place } = scaleOf(measure, rules);
  const strength = (rule) =>
    Math.abs(Number(Boolean(measure.leastIsBest)) - place(measure.values[rule]));
  const of = (rule) => {
    if (measure.values[rule] === null) return NO_VALUE;
    const position = strength(rule) * (COLOURS.length - 1);
    const step = Math.min(Math.floor(position), COLOURS.length - 2);
    const mix = (part, at) => Math.round(part + (COLOURS[step + 1][at] - part) * (position - step));
    return `rgb(${COLOURS[step].map(mix)})`;
  };
  const ends = (measure.leastIsBest ? [high, low] : [low, high]).map((end) =>
    numberText(measure, end),
  );
  const background = `linear-gradient(to right, ${COLOURS.map((colour) => `rgb(${colour})`)})`;
  const grey = rules.some((rule) => measure.values[rule] === null) ? " Grey means no value." : "";
  const legend = () => [
    span("key", `${measure.label}: ${ends[0]}`, styled(span("ramp"), { background }), ends[1]),
    `${measure.meaning ?? ""}${grey}`,
  ];
  return {
    measure,
    of,
    legend,
    isDark: (rule) => measure.values[rule] !== null && strength(rule) > 0.5,
  };
}

/** `key` names a mark from one drawing to the next. `describe` gives the nodes of its pop-up. */
function asMark(mark, key, describe, select) {
  mark.classList.add("mark");
  mark.dataset.key = key;
  return Object.assign(mark, { tabIndex: -1, describe, onclick: select });
}

/** A mark that stands for rules. `kind` and its first rule say which, as `pickedRules` reads them. */
function ruleMark(mark, kind, rules) {
  const [rule] = rules;
  const drawn = [...new Set(["across", "up", "colour"].map(channel))];
  const describe = () => [
    element("p", {}, ...sentenceNodes(sentenceOf(rule))),
    element(
      "small",
      {},
      drawn.map((measure) => `${measure.label}: ${cellText(measure, rule)}`).join(" · "),
    ),
    rules.length > 1
      ? element("small", {}, `And ${amount(rules.length - 1, `more ${noun}`)} here.`)
      : "",
  ];
  mark.role = "button";
  if (!mark.textContent || kind === "cell") mark.ariaLabel = ruleText(rule);
  return asMark(mark, `${kind} ${rule}`, describe, () => pick(kind, rule));
}

/** Above the mark if there is room, and never off the screen. */
function showPopup(mark) {
  const popup = byId("popup");
  popup.hidden = !mark?.describe;
  if (popup.hidden) return;
  styled(popup, { left: 0, top: 0 }).replaceChildren(...mark.describe());
  const { left, width, top, bottom } = mark.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const within = (start, length, room) => `${Math.max(Math.min(start, room - length - 6), 6)}px`;
  const above = top - popup.offsetHeight - 8;
  styled(popup, {
    left: within(left + width / 2 - popup.offsetWidth / 2, popup.offsetWidth, clientWidth),
    top: within(above > 0 ? above : bottom + 8, popup.offsetHeight, clientHeight),
  });
}

/** A plot is one stop for the Tab key, and the arrow keys go through its marks. */
function operate(plot) {
  const markAt = (event) => event.target.closest(".mark");
  plot.onpointerover = (event) => event.pointerType === "mouse" && showPopup(markAt(event));
  plot.onpointerleave = () => showPopup();
  plot.addEventListener("focusout", () => showPopup());
  plot.addEventListener(
    "focusin",
    ({ target }) => target.matches(":focus-visible") && showPopup(target),
  );
  plot.onkeydown = (event) => {
    const marks = marksOf(plot);
    const at = marks.indexOf(event.target);
    const moves = {
      ArrowRight: at + 1,
      ArrowDown: at + 1,
      ArrowLeft: at - 1,
      ArrowUp: at - 1,
      Home: 0,
      End: -1,
    };
    if (event.key === "Escape") showPopup();
    if (!(event.key in moves)) return clickOnEnter(event);
    event.preventDefault();
    const next = marks.at(moves[event.key] % marks.length);
    event.target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
    showPopup(next);
  };
}

/** The strongest come first. SVG draws its last child on top, so its marks are held in reverse. */
function marksOf(plot) {
  const marks = [...plot.querySelectorAll(".mark")];
  return marks[0] instanceof SVGElement ? marks.reverse() : marks;
}

function showing(shown, rules, which) {
  const all = amount(rules.length, noun);
  if (shown.length === rules.length) return `Showing ${all}.`;
  return `Showing only ${wholeText(shown.length)} of ${all}: ${which}.`;
}
