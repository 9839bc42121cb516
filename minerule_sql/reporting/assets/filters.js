// The filter form. Each control gives its active filters: a text, a test, and the inputs to clear.

const MAX_CHOICES = 300;

/** A rule must have every term, or `mode` says that it must have any of them, or none. */
function searchControl(place, id, label, searched, { mode = "every", placeholder = "" } = {}) {
  const input = element("input", { id, name: id, type: "search", placeholder, spellcheck: false });
  const suggestions = searched[0].side ? suggestionsFor(input) : "";
  const labelled = element("label", {}, label, input);
  byId(place).append(element("div", { className: "search" }, labelled, suggestions));
  return () => {
    const tests = searchTerms(input.value, mode === "every").map((term) =>
      termTest(term, searched),
    );
    const test = {
      every: (rule) => tests.every((one) => one(rule)),
      any: (rule) => tests.some((one) => one(rule)),
      none: (rule) => !tests.some((one) => one(rule)),
    }[mode];
    return tests.length ? [{ text: `${label}: ${input.value.trim()}`, test, inputs: [input] }] : [];
  };
}

function choiceControl(column) {
  const name = `is ${column.name}`;
  if (column.texts.length > MAX_CHOICES) {
    const options = { mode: "any", placeholder: "one or more, with commas" };
    return searchControl("more-filters", name, column.name, [column], options);
  }
  const choices = column.texts.map((text, position) => [text, position]);
  if (column.values.includes(null)) choices.push(["(missing)", null]);
  const inputs = choices.map(([value]) => element("input", { type: "checkbox", name, value }));
  const labels = inputs.map((input) => element("label", {}, input, input.value));
  const list = element("div", { className: "choices" }, ...labels);
  byId("more-filters").append(element("fieldset", {}, element("legend", {}, column.name), list));
  return () => {
    const chosen = choices.filter((_, place) => inputs[place].checked);
    const positions = new Set(chosen.map(([, position]) => position));
    const text = `${column.name}: ${chosen.map(([name]) => name).join(", ")}`;
    return chosen.length
      ? [{ text, test: (rule) => positions.has(column.values[rule]), inputs }]
      : [];
  };
}

/** A value that the table shows as the bound passes it, though it may have been rounded there. */
function boundTest(measure, bound, sign) {
  const shown = numberText(measure, bound);
  const isAsShown = typedNumber(measure, shown) === bound;
  const known = new Map();
  const showsAsBound = (value) => {
    if (!isAsShown || Math.abs(value - bound) > Math.abs(bound) / 100) return false;
    if (!known.has(value)) known.set(value, numberText(measure, value) === shown);
    return known.get(value);
  };
  return (rule) => {
    const value = measure.values[rule];
    // As in SQL, a missing value passes no bound.
    return value !== null && (sign * value >= sign * bound || showsAsBound(value));
  };
}

function rangeControl(measure) {
  measure.inputs = ["min", "max"].map((word, end) =>
    element("input", {
      name: `${word} ${measure.name}`,
      ariaLabel: `${end ? "Most" : "Least"} ${measure.label}`,
      placeholder: `${end ? "to" : "from"} ${measure.range ? numberText(measure, measure.range[end]) : ""}`,
      inputMode: measure.range?.[0] < 0 ? "text" : "decimal",
    }),
  );
  const legend = element("legend", { title: measure.meaning ?? "" }, ...headingOf(measure));
  const problem = element("p", { className: "problem", role: "alert" });
  const row = element("div", { className: "range" }, ...measure.inputs);
  const hidden = measure === ruleSize && measure.range?.[0] === measure.range?.[1];
  byId("more-filters").append(element("fieldset", { hidden }, legend, row, problem));
  return () => {
    problem.textContent = "";
    return measure.inputs.flatMap((input, end) => {
      const typed = input.value.trim();
      const bound = typedNumber(measure, typed);
      input.ariaInvalid = Boolean(typed) && Number.isNaN(bound);
      if (Number.isNaN(bound)) {
        if (typed) problem.textContent = `“${typed}” is not a number, so it is not used.`;
        return [];
      }
      const read = measure.isShare ? `${Number((bound * 100).toPrecision(12))}%` : bound;
      const text = `${measure.label}: at ${end ? "most" : "least"} ${read}`;
      return [{ text, test: boundTest(measure, bound, end ? -1 : 1), inputs: [input] }];
    });
  };
}

function buildFilters() {
  const everywhere = [...sides, ...textColumns];
  const inSide = (side) =>
    searchControl(
      "more-filters",
      `in-${side.name}`,
      `Among the ${side.label.split(",")[0]} items`,
      [side],
    );
  return [
    searchControl("first-filters", "search", "Search", everywhere, {
      placeholder: "one item, or several",
    }),
    searchControl("more-filters", "without", "Leave out", sides, {
      mode: "none",
      placeholder: "items, with commas",
    }),
    ...textColumns.map(choiceControl),
    ...drawable.map(rangeControl),
    ...(head ? sides.map(inSide) : []),
  ];
}

const passingAll = (filters, rules) =>
  rules.filter((rule) => filters.every(({ test }) => test(rule)));

function removalButton({ inputs }, ...label) {
  const onclick = () => {
    for (const input of inputs) restoreInput(input, []);
    byId("table-title").focus({ preventScroll: true });
    changed();
  };
  return element("button", { className: "chip", title: "Remove this filter", onclick }, ...label);
}

/** Says why no rule is left, and offers each filter whose removal would bring some back. */
function emptinessReason(filters) {
  if (!allRules.length) return [`The table holds no ${noun}s. Lower thresholds may find some.`];
  const ways = filters.flatMap((filter) => {
    const left = passingAll(
      filters.filter((other) => other !== filter),
      allRules,
    ).length;
    return left
      ? [removalButton(filter, `Remove “${filter.text}” to see ${amount(left, noun)}`)]
      : [];
  });
  const reset = element("button", { className: "chip", onclick: resetView }, "Reset all filters");
  const which = filters.length > 1 ? "all of these filters" : "this filter";
  return [element("p", {}, `No ${noun} passes ${which}.`), ...(ways.length ? ways : [reset])];
}
