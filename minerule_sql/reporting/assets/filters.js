// The filter form. Each control gives a list of tests, and a rule must pass them all.

const MAX_CHOICES = 300;
const lowered = (texts) => texts.map((text) => text.toLowerCase());
const [searchedNames, searchedValues] = [itemNames, itemValues].map(lowered);

/** Each word matches a part of a text. A term in double quotes matches a whole one. */
function searchTerms(query) {
  const terms = query.toLowerCase().matchAll(/"((?:[^"]|"")+)"(?!\S)|\S+/g);
  return Array.from(terms, ([word, inQuotes]) => {
    const whole = inQuotes?.replaceAll('""', '"');
    return whole ? (text) => text === whole : (text) => text.includes(word);
  });
}

/** Each distinct item, itemset and text is searched once, however many rules hold it. */
function searchTests(query, searched) {
  return searchTerms(query).map((matches) => {
    const items = searchedNames.map((name, item) => matches(name) || matches(searchedValues[item]));
    const inItemset = itemsets.map((members) => members.some((item) => items[item]));
    const hits = searched.map((column) =>
      column.side ? inItemset : lowered(column.texts).map(matches),
    );
    return (rule) => searched.some((column, place) => hits[place][column.values[rule]]);
  });
}

function textControl(column) {
  const input = element("input", { type: "search", ariaLabel: column.name });
  byId("filters").append(element("label", {}, column.name, input));
  return () => searchTests(input.value, [column]);
}

function choiceControl(column) {
  const choices = column.texts.map((text, position) => [text, position]);
  if (column.values.includes(null)) choices.push(["(missing)", null]);
  const options = ["All", ...choices.map(([text]) => text)].map((text) => new Option(text));
  const select = element("select", { ariaLabel: column.name }, ...options);
  byId("filters").append(element("label", {}, column.name, select));
  return () => {
    const choice = choices[select.selectedIndex - 1];
    return choice ? [(rule) => column.values[rule] === choice[1]] : [];
  };
}

function rangeControl(measure) {
  const ends = extent(measure, allRules)?.map((value) => numberText(measure, value));
  const [least, most] = ["min", "max"].map((word, end) =>
    element("input", {
      type: "number",
      step: "any",
      placeholder: `${word} ${ends?.[end] ?? ""}`,
      ariaLabel: `${word} ${measure.name}`,
    }),
  );
  byId("filters").append(element("fieldset", {}, element("legend", {}, measure.name), least, most));
  return () => {
    if (least.value === "" && most.value === "") return [];
    const low = least.value === "" ? -Infinity : least.valueAsNumber;
    const high = most.value === "" ? Infinity : most.valueAsNumber;
    const { values } = measure;
    // As in SQL, a missing value passes no bound.
    return [(rule) => values[rule] !== null && values[rule] >= low && values[rule] <= high];
  };
}

const controls = [
  () => searchTests(byId("search").value, [body, head, ...textColumns]),
  () => searchTests(byId("in-body").value, [body]),
  () => searchTests(byId("in-head").value, [head]),
  ...textColumns.map((column) =>
    column.texts.length > MAX_CHOICES ? textControl(column) : choiceControl(column),
  ),
  ...measures.map(rangeControl),
];

function passingFilters(rules) {
  const tests = controls.flatMap((control) => control());
  return rules.filter((rule) => tests.every((test) => test(rule)));
}
