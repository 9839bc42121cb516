// One measure against another, one dot for each rule.

const MAX_DOTS = 2000;

/** The first rule in each cell of a grid. Unlike a sample, that keeps every outlier in sight. */
function thinned(rules, across, up) {
  let kept = rules;
  // Ever coarser, down to 44 by 44 cells, which is fewer than MAX_DOTS.
  for (let cells = 352; kept.length > MAX_DOTS; cells /= 2) {
    const [column, row] = [across, up].map((measure) => {
      const [low, high] = extent(measure, kept);
      return (rule) => Math.round(((measure.values[rule] - low) / (high - low || 1)) * (cells - 1));
    });
    kept = onePerCell(kept, (rule) => column(rule) * cells + row(rule));
  }
  return kept;
}

/** `zoom` holds the range of each axis that the reader has narrowed. */
function drawScatter(rules, scale, zoom = {}) {
  const [across, up, colour] = ["across", "up", "colour"].map(channel);
  byId("scatter-title").textContent = measures.length
    ? `${across.name} against ${up.name}, coloured by ${colour.name}`
    : "Measures";
  if (!rules.length) return plotNothing("scatter", noRulesNote);
  if (!measures.length) return plotNothing("scatter", "The table has no measures to plot.");

  const finite = rules.filter(
    (rule) => Number.isFinite(across.values[rule]) && Number.isFinite(up.values[rule]),
  );
  const within = (value, range) => !range || (value >= range[0] && value <= range[1]);
  const inView = finite.filter(
    (rule) => within(across.values[rule], zoom.x) && within(up.values[rule], zoom.y),
  );
  // The table's first rules are drawn last, on top.
  const shown = thinned(inView, across, up).toReversed();
  setNote("scatter", [
    showing(shown, rules),
    shown.length < inView.length && "Where dots crowd, the first in the table stands for the rest.",
    finite.length < rules.length &&
      `Left out for a missing or infinite value: ${wholeNumbers.format(rules.length - finite.length)}.`,
    ...scale.notes,
    zoom.x || zoom.y ? "Zoomed in: double-click to see all." : "Drag to zoom.",
  ]);

  const axis = (measure, range) => ({
    title: { text: plotText(measure.name), standoff: 8 },
    type: "linear",
    range,
    autorange: !range,
    gridcolor: GRID,
    zeroline: false,
    automargin: true,
    exponentformat: "e",
  });
  const [x, y] = [across, up].map((measure) => shown.map((rule) => measure.values[rule]));
  const dots = ruleDots(shown, x, y, scale, { size: shown.length > 300 ? 6 : 9, opacity: 0.85 });
  const margin = { l: 50, r: 10, t: 24, b: 40 };
  plot("scatter", [dots], { xaxis: axis(across, zoom.x), yaxis: axis(up, zoom.y), margin }, [
    "autoScale2d",
  ]);
}

function scatterZoom() {
  const { xaxis, yaxis } = byId("scatter").layout;
  const [x, y] = [xaxis, yaxis].map((axis) => (axis.autorange ? undefined : [...axis.range]));
  return { x, y };
}
