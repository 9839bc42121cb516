// What the three plots share: which measure is drawn how, and the look of a rule's dot.

const INK = "#1d2733";
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK };
const GRID = "#e9edf1";
const NO_VALUE = "#aab3bd";
const COLOURS = [[0, "#f6c65b"], [0.35, "#ec7f4b"], [0.7, "#b93a6b"], [1, "#4a1c74"]];

const ruleSize = {
  name: "items in the rule",
  whole: true,
  values: allRules.map((rule) => itemsOf(body, rule).length + itemsOf(head, rule).length),
};
const drawable = [...measures, ruleSize];

/** Support, confidence and lift take their usual places, and other measures fill the gaps. */
function buildChannels() {
  const named = (name) => measures.find((measure) => measure.name.toLowerCase() === name);
  const usual = ["support", "confidence", "lift"].map(named);
  const spare = drawable.filter((measure) => !usual.includes(measure));
  const across = usual[0] ?? spare.shift();
  const up = usual[1] ?? spare.shift() ?? ruleSize;
  const colour = usual[2] ?? (measures.includes(spare[0]) ? spare[0] : (usual[1] ?? across));
  const size = usual[0] ?? named("count");
  for (const [id, measure] of Object.entries({ across, up, colour, size })) {
    byId(id).append(...drawable.map(({ name }) => new Option(name)));
    if (id === "size") byId(id).append(new Option("all the same"));
    byId(id).selectedIndex = measure ? drawable.indexOf(measure) : drawable.length;
  }
}

const channel = (id) => drawable[byId(id).selectedIndex];

/** Plotly reads tags and entities in every string that it draws. */
const plotText = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function shortened(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

function hoverText(rule) {
  const [from, to] = [body, head].map((side) => plotText(shortened(cellText(side, rule), 100)));
  const drawn = ["across", "up", "colour", "size"].map(channel);
  const details = [...new Set([...textColumns, ...drawn, ...measures.slice(0, 5)])]
    .filter(Boolean)
    .map((column) => plotText(shortened(`${column.name}: ${cellText(column, rule)}`, 100)));
  return [`<b>${from} ⇒ ${to}</b>`, ...details].join("<br>");
}

/** One scale for all plots, over every rule that passes the filters. */
function colourScale(rules) {
  const measure = channel("colour");
  const range = extent(measure, rules);
  const [low, high] = range ?? [0, 1];
  const padding = low === high ? Math.abs(low) / 10 || 1 : 0;
  const holds = (test) => rules.some((rule) => test(measure.values[rule]));
  return {
    of(rule) {
      const value = measure.values[rule];
      return value === null ? NO_VALUE : Math.min(Math.max(value, low - padding), high + padding);
    },
    marker: {
      colorscale: COLOURS,
      cmin: low - padding,
      cmax: high + padding,
      showscale: Boolean(range),
      colorbar: { title: { text: plotText(measure.name) }, thickness: 10, outlinewidth: 0 },
    },
    notes: [
      holds((value) => value === null) && `Grey: ${measure.name} is missing.`,
      holds((value) => Math.abs(value) === Infinity) &&
        `Infinite ${measure.name} has the colour at the end of the scale.`,
    ],
  };
}

function dotSizes(rules, smallest, largest) {
  const measure = channel("size");
  const [low, high] = (measure && extent(measure, rules)) ?? [0, 0];
  return rules.map((rule) => {
    if (low === high) return (smallest + largest) / 2;
    const share = ((measure.values[rule] ?? low) - low) / (high - low);
    return smallest + (largest - smallest) * Math.sqrt(Math.min(Math.max(share, 0), 1));
  });
}

function ruleDots(rules, x, y, scale, marker) {
  return {
    name: "rules",
    mode: "markers",
    x,
    y,
    hoverinfo: "text",
    hovertext: rules.map(hoverText),
    cliponaxis: false,
    marker: { opacity: 1, line: { width: 0 }, color: rules.map(scale.of), ...scale.marker, ...marker },
  };
}

/** Of the rules that fall in the same cell, the first. */
function onePerCell(rules, cellOf) {
  const taken = new Set();
  return rules.filter((rule) => !taken.has(cellOf(rule)) && taken.add(cellOf(rule)));
}

function showing(shown, rules, which = "") {
  const all = amount(rules.length, "rule");
  if (shown.length === rules.length) return `Showing ${all}.`;
  return `Showing only ${wholeNumbers.format(shown.length)} of ${all}${which && `: ${which}`}.`;
}

function setNote(id, sentences) {
  byId(`${id}-note`).textContent = sentences.filter(Boolean).join(" ");
}

function plot(id, traces, layout, buttons = []) {
  const look = {
    font: FONT,
    hoverlabel: { bgcolor: "white", bordercolor: NO_VALUE, font: { color: INK }, align: "left" },
    hovermode: "closest",
    showlegend: false,
    width: byId(id).clientWidth,
    height: byId(id).clientHeight,
  };
  // Buttons are listed one by one, because Plotly's own set has one that uploads the chart.
  const config = { displaylogo: false, showTips: false, modeBarButtons: [["toImage", ...buttons]] };
  Plotly.react(id, traces, { ...look, ...layout }, config);
}

function plotNothing(id, reason) {
  setNote(id, [reason]);
  const hidden = () => ({ visible: false, fixedrange: true });
  plot(id, [], { xaxis: hidden(), yaxis: hidden() });
}
