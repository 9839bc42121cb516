// Searching for items by name, and suggesting them while the reader types.

const SUGGESTIONS = 7;

const straightened = (text) => text.replace(/[“”„«»]/g, '"').replace(/[‘’]/g, "'");

/** Without case, accents, curly quotes or extra spaces. */
const folded = (text) =>
  straightened(text)
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/\s+/g, " ")
    .toLowerCase()
    .trim();

const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

const [foldedNames, foldedValues] = [itemNames, itemValues].map((texts) => texts.map(folded));
const wholeNames = new Set([...foldedNames, ...foldedValues]);
const itemByName = new Map(itemNames.map((name, item) => [straightened(name), item]));
for (const column of textColumns) column.folded = column.texts.map(folded);

// A quoted item, or what the page prints between items, or a word.
const TOKEN = /"((?:[^"]|"")+)"(?![^\s,])|(,|(?<!\S)(?:→|⇒|=>|>)(?!\S))|[^\s,]+/g;

/** The query as quoted names, and as the phrases that stand between those and its commas. */
function queryParts(query) {
  const parts = [];
  let open;
  for (const { 0: text, 1: inQuotes, 2: separator, index } of straightened(query).matchAll(TOKEN)) {
    if (inQuotes) parts.push({ name: inQuotes.replaceAll('""', '"'), start: index });
    if (inQuotes || separator) open = undefined;
    else if (open) open.phrase += ` ${text}`;
    else parts.push((open = { phrase: text, start: index }));
  }
  return parts;
}

/**
 * A term is one item, or a whole text, or a part of one. `apart` makes a term of each word. In a
 * list with commas, as the page prints one, an item's whole name means that item.
 */
function searchTerms(query, apart) {
  const whole = folded(query);
  if (whole.includes(",") && wholeNames.has(whole)) return [{ whole }];
  const parts = queryParts(query);
  const isList = parts.filter((part) => part.phrase).length > 1;
  return parts.flatMap(({ name, phrase }) => {
    if (name)
      return itemByName.has(name) ? { item: itemByName.get(name) } : { whole: folded(name) };
    const text = folded(phrase);
    if (isList && wholeNames.has(text)) return { whole: text };
    // A quote that is not closed yet is no part of the word.
    return (apart ? text.split(" ") : [text]).map((part) => ({ part: part.replace(/^"/, "") }));
  });
}

/** Each distinct item, itemset and text is searched once, however many rules hold it. */
function termTest({ item, whole, part }, searched) {
  const matches = (text) => (part === undefined ? text === whole : text.includes(part));
  const items = foldedNames.map(
    (name, other) => other === item || matches(name) || matches(foldedValues[other]),
  );
  const inItemset = itemsets.map((members) => members.some((member) => items[member]));
  const hits = searched.map((column) => (column.side ? inItemset : column.folded.map(matches)));
  return (rule) => searched.some((column, place) => hits[place][column.values[rule]]);
}

const itemUses = itemNames.map(() => 0);
for (const rule of allRules) for (const item of allItemsOf(rule)) itemUses[item]++;
const commonestItems = [...itemNames.keys()].sort((a, b) => itemUses[b] - itemUses[a]);

/** The items that would finish the query's last words, and the text that comes before those. */
function completions(query) {
  const last = queryParts(query).at(-1);
  if (!last?.phrase || query.trimEnd().endsWith(",")) return { items: [] };
  for (const { index } of query.slice(last.start).matchAll(/\S+/g)) {
    const typed = folded(query.slice(last.start + index)).replace(/^"/, "");
    const found = commonestItems.filter((item) => foldedNames[item].includes(typed));
    const starts = (item) => foldedNames[item].startsWith(typed);
    const items = found.sort((a, b) => starts(b) - starts(a)).slice(0, SUGGESTIONS);
    if (items.length) return { items, before: query.slice(0, last.start + index) };
  }
  return { items: [] };
}

/** The list of suggestions under a search box. */
function suggestionsFor(input) {
  const list = element("ul", { id: `${input.id}-suggestions`, role: "listbox", hidden: true });
  let active = -1;
  const show = (options) => {
    active = -1;
    list.replaceChildren(...options);
    list.hidden = !options.length;
    input.ariaExpanded = !list.hidden;
    input.removeAttribute("aria-activedescendant");
  };
  input.role = "combobox";
  input.setAttribute("aria-controls", list.id);
  input.oninput = () => {
    const { items, before } = completions(input.value);
    const option = (item) => {
      const onclick = () => {
        input.value = `${before}${quoted(itemNames[item])} `;
        show([]);
        changed();
      };
      return element("li", { id: `${list.id}-${item}`, role: "option", onclick }, itemNames[item]);
    };
    show(items.map(option));
  };
  input.onblur = () => show([]);
  list.onmousedown = (event) => event.preventDefault(); // or the box would lose the focus first
  input.onkeydown = (event) => {
    const options = [...list.children];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || !(step || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (!step) return event.key === "Enter" && active >= 0 ? options[active].click() : show([]);
    active = Math.min(Math.max(active + step, 0), options.length - 1);
    options.forEach((option, place) => (option.ariaSelected = place === active));
    input.setAttribute("aria-activedescendant", options[active].id);
  };
  show([]);
  return list;
}
