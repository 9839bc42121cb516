// Every view draws the same list: the rules that pass the filters, in the table's order. A pick in a
// plot narrows only the table, so that the plot stays as it was.

const PLOTS = { scatter: drawScatter, graph: drawGraph, matrix: drawMatrix };

let filters;
let passing;

function drawPlots() {
  const colours = colourScale(passing);
  const hasPlot = { scatter: measures.length, graph: true, matrix: head };
  for (const [id, draw] of Object.entries(PLOTS)) {
    const [plot, section] = [byId(id), byId(`${id}-section`)];
    const focused = plot.contains(document.activeElement) && document.activeElement.dataset.key;
    section.hidden = !passing.length || !hasPlot[id];
    if (section.hidden) continue;
    draw(passing, colours);
    section.querySelector(".legend").replaceChildren(...colours.legend());
    const marks = marksOf(plot);
    const entry = marks.find((mark) => mark.dataset.key === focused) ?? marks[0];
    if (entry) entry.tabIndex = 0;
    if (focused) entry?.focus({ preventScroll: true });
  }
  showPopup();
}

function pickedRules() {
  const [kind, number] = view.pick.split(" ");
  const rule = Number(number);
  const sharing = (...shared) =>
    passing.filter((other) => shared.every((side) => side?.values[other] === side?.values[rule]));
  if (!passing.includes(rule)) return undefined;
  if (kind === "stack") return stacks.find((stack) => stack.rules.includes(rule))?.rules;
  if (kind === "body" || kind === "head") return sharing(kind === "body" ? body : head);
  return kind === "cell" ? sharing(body, head) : [rule];
}

function drawListing() {
  const picked = pickedRules();
  const cross = () => element("span", { ariaHidden: true }, " ✕");
  const chips = filters.map((filter) => removalButton(filter, filter.text, cross()));
  if (picked) {
    const text = `${amount(picked.length, noun)} selected`;
    const first = picked.length > 1 ? [`${text}. This is the first. `] : [];
    chips.push(element("button", { className: "chip", onclick: () => pick() }, text, cross()));
    byId("picked-text").replaceChildren(...first, ...sentenceNodes(sentenceOf(picked[0])));
  }
  byId("picked").hidden = !picked;
  byId("active").replaceChildren(...chips);
  for (const mark of document.querySelectorAll(".mark")) {
    mark.classList.toggle("picked", mark.dataset.key === view.pick);
  }
  drawTable(picked ?? passing);
}

function refresh() {
  filters = controls.flatMap((control) => control());
  passing = passingAll(filters, inChosenOrder());
  const all = amount(allRules.length, noun);
  byId("summary").textContent =
    passing.length < allRules.length ? `${wholeText(passing.length)} of ${all}` : all;
  byId("leading").hidden = byId("rows").hidden = !passing.length;
  byId("reason").hidden = Boolean(passing.length);
  if (passing.length) drawFindings(passing);
  else byId("reason").replaceChildren(...emptinessReason(filters));
  drawPlots();
  drawListing();
  document.body.ariaBusy = false;
}

let pendingRefresh;

/** Keys typed while the views were being drawn then cost one more drawing, not one each. */
function changed(cause) {
  Object.assign(view, { first: 0, pick: "" });
  document.body.ariaBusy = true;
  clearTimeout(pendingRefresh);
  pendingRefresh = setTimeout(() => {
    saveView(cause);
    keepingInView(refresh);
  }, 40);
}

function pick(kind, rule) {
  Object.assign(view, { first: 0, pick: kind ? `${kind} ${rule}` : "" });
  saveView("pick");
  keepingInView(drawListing);
}

let lastUsed;

/** What the reader is using stays where it is on the screen, though the parts above it change. */
function keepingInView(draw) {
  const top = () => lastUsed?.getBoundingClientRect().top;
  const before = top();
  draw();
  if (lastUsed && !lastUsed.hidden && getComputedStyle(lastUsed).position !== "sticky")
    scrollBy(0, top() - before);
}

function resetView() {
  restoreView("");
  changed();
}

function goToTable() {
  byId("listing").scrollIntoView();
  byId("table-title").focus({ preventScroll: true });
}

const controls = buildFilters();
buildChannels();
buildTable();
for (const id of Object.keys(PLOTS)) operate(byId(id));
byId("more").open = matchMedia("(min-width: 901px)").matches;
restoreView(location.hash);
refresh();

for (const type of ["pointerdown", "keydown"]) {
  addEventListener(type, ({ target }) => (lastUsed = target.closest("main > *")), true);
}
const isTyped = (input) => input.type === "search" || input.type === "text";
addEventListener("input", ({ target }) => isTyped(target) && changed(target));
addEventListener("change", ({ target }) => isTyped(target) || changed());
byId("filters").onsubmit = (event) => event.preventDefault();
byId("reset").onclick = resetView;
byId("to-table").onclick = byId("show-picked").onclick = goToTable;
byId("clear-picked").onclick = () => pick();
window.onpopstate = () => {
  lastCause = undefined;
  restoreView(location.hash);
  refresh();
};
window.onscroll = () => showPopup(document.querySelector(".mark:focus-visible, .mark:hover"));

// A phone's address bar changes the height all the time, which is no reason to draw again.
let drawnWidth = innerWidth;
window.onresize = () => {
  if (innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  byId("rows").classList.remove("cards");
  refresh();
};
