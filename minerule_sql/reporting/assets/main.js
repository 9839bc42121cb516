// Every view draws the same list: the rules that pass the filters, in the table's order.

let ordered = allRules;
let passing;

function drawPlots() {
  const scale = colourScale(passing);
  for (const draw of [drawScatter, drawGraph, drawMatrix]) draw(passing, scale);
}

function refresh() {
  passing = passingFilters(ordered);
  const all = amount(allRules.length, "rule");
  byId("summary").textContent =
    passing.length < allRules.length ? `${wholeNumbers.format(passing.length)} of ${all}` : all;
  drawTable(passing);
  drawPlots();
  document.body.ariaBusy = false;
}

let pendingRefresh;

/** Keys typed while the views were being drawn then cost one more drawing, not one each. */
function refreshSoon() {
  document.body.ariaBusy = true;
  clearTimeout(pendingRefresh);
  pendingRefresh = setTimeout(refresh, 40);
}

buildChannels();
buildTableHeader((column, descending) => {
  ordered = sortedRules(column, descending);
  refresh();
});
byId("channels").hidden = !measures.length;
refresh();

byId("filters").oninput = byId("filters").onreset = refreshSoon;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("channels").onchange = drawPlots;
byId("download").onclick = () => download(passingFilters(ordered));
window.onresize = drawPlots;

// Zooming in uncovers the rules that crowding had hidden.
byId("scatter").on("plotly_relayout", () => drawScatter(passing, colourScale(passing), scatterZoom()));
byId("graph").on("plotly_click", ({ points: [point] }) => {
  if (point.data.name !== "items") return;
  byId("search").value = quoted(itemNames[point.customdata]);
  refreshSoon();
});
