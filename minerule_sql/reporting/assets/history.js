// What the reader has chosen is kept in the page's address, so it outlives a reload, and Back undoes it.

/** Beside the form's inputs: the first row of the table, and the mark that is picked in a plot. */
const view = { first: 0, pick: "" };

const formInputs = () => [...byId("filters").elements].filter((input) => input.name);
const defaultOf = (input) =>
  [...(input.options ?? [])].find((option) => option.defaultSelected)?.value ?? "";

function restoreInput(input, values) {
  if (input.type === "checkbox") input.checked = values.includes(input.value);
  else input.value = values[0] ?? defaultOf(input);
  if (input.selectedIndex === -1) input.value = defaultOf(input);
}

function restoreView(hash) {
  const saved = new URLSearchParams(hash.slice(1));
  for (const input of formInputs()) restoreInput(input, saved.getAll(input.name));
  view.first = Math.max(Number.parseInt(saved.get("first")) || 0, 0);
  view.pick = saved.get("pick") ?? "";
}

let lastCause;

/** Changes with the same `cause`, such as the letters of one word, are one step for Back. */
function saveView(cause) {
  const isSet = (input) =>
    input.type === "checkbox" ? input.checked : input.value !== defaultOf(input);
  const saved = new URLSearchParams([
    ...formInputs()
      .filter(isSet)
      .map(({ name, value }) => [name, value]),
    ...Object.entries(view).filter(([, value]) => value),
  ]).toString();
  if (saved === location.hash.slice(1)) return;
  const address = Object.assign(new URL(location), { hash: saved });
  // A frame that holds the page as text, as a notebook's does, has no address to change.
  if (address.protocol !== "about:")
    history[cause && cause === lastCause ? "replaceState" : "pushState"](null, "", address);
  lastCause = cause;
}
