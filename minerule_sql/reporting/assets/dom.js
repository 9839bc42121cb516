// The only ways in which the page is built. A string among the children becomes text.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

/** As `join`, for parts that need not be text. `between` makes a separator for a position. */
const interleaved = (parts, between) =>
  parts.flatMap((part, place) => (place ? [between(place), part] : [part])).flat();

function setNote(id, sentences) {
  byId(`${id}-note`).textContent = sentences.filter(Boolean).join(" ");
}
