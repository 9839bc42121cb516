// The table, one page at a time.

const cellClass = (column) => (column.side ? column.name : column.texts ? "" : "number");

function buildTableHeader(onSort) {
  const headers = columns.map((column) => {
    const button = element("button", {}, column.name);
    const header = element("th", { className: cellClass(column), scope: "col" }, button);
    button.onclick = () => {
      // A first click puts the strongest rules first, or texts from A to Z.
      const descending = header.ariaSort
        ? header.ariaSort === "ascending"
        : measures.includes(column);
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = descending ? "descending" : "ascending";
      onSort(column, descending);
    };
    return header;
  });
  byId("table").tHead.rows[0].append(...headers);
}

function tableCell(column, rule) {
  const cell = element("td", { className: cellClass(column) });
  if (column.side) {
    const chip = (item) => element("span", { className: "item" }, itemNames[item]);
    cell.append(...itemsOf(column, rule).map(chip));
  } else {
    cell.append(cellText(column, rule));
    if (!column.texts) cell.title = column.values[rule] ?? "missing";
  }
  return cell;
}

function drawTable(rules, first = 0) {
  const pageSize = Number(byId("page-size").value);
  const page = rules.slice(first, first + pageSize);
  const row = (rule) => element("tr", {}, ...columns.map((column) => tableCell(column, rule)));
  byId("table").tBodies[0].replaceChildren(...page.map(row));

  const [from, to, all] = [first + 1, first + page.length, rules.length].map(wholeNumbers.format);
  byId("table-note").textContent = rules.length
    ? `Rows ${from} to ${to} of ${all}. Click a heading to sort; the graph and the matrix follow.`
    : noRulesNote;
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + pageSize >= rules.length;
  byId("previous").onclick = () => drawTable(rules, first - pageSize);
  byId("next").onclick = () => drawTable(rules, first + pageSize);
  byId("page-size").onchange = () => drawTable(rules);
}

const noRulesNote = allRules.length ? "No rule passes the filters." : "The table holds no rules.";
