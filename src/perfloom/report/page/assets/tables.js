// A click on a heading calls `sort(column, sign)`. Numbers go largest first, and a second click reverses.
function onSort(table, sort) {
  for (const button of table.querySelectorAll("th button")) {
    button.addEventListener("click", () => {
      const heading = button.parentElement;
      const ascending = heading.ariaSort ? heading.ariaSort === "descending" : heading.matches(".name, .text");
      for (const each of heading.parentElement.cells) each.ariaSort = null;
      heading.ariaSort = ascending ? "ascending" : "descending";
      sort(heading.cellIndex, ascending ? 1 : -1);
    });
  }
}

function compareKeys(a, b) {
  return typeof a === "string" ? a.localeCompare(b, "en") : a - b;
}

// For a table that the page holds in full. A cell of a number has it as `data-value`.
function tableView(section) {
  const table = section.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  onSort(table, (column, sign) => {
    const key = ({ cells: { [column]: cell } }) =>
      "value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent;
    table.tBodies[0].append(...rows.sort((a, b) => sign * compareKeys(key(a), key(b))));
  });
  for (const cell of table.querySelectorAll("td[data-function]"))
    cell.prepend(swatch(functionColour(cell.dataset.function)));

  function show({ path }) {
    for (const row of rows)
      row.classList.toggle("pointed", row.querySelector("[data-function]").dataset.function === path[0]);
    table.parentElement.scrollTop = (table.querySelector(".pointed")?.offsetTop ?? 0) - 100;
  }

  return { show };
}

const TREE_OPEN_SHARE = 0.1;
const TREE_MOST_CALLEES = 200;

function treeView(section, _, { unit, views }) {
  const tree = flameChoice(views.flame.topDown, 0);
  const table = section.querySelector("table");
  const { whole, boxes } = layOutFlame(tree);
  const opened = new Set(boxes.filter((box) => box.width >= TREE_OPEN_SHARE * whole.width));
  const text = (node) => tree.shortNames[tree.name[node]];
  const total = (node) => tree.inclusive[node];
  const keys = [total, total, null, (node) => tree.exclusive[node], text];
  let order = () => 0;

  function rowOf(box) {
    const [name, share, isOpen] = [tree.names[tree.name[box.node]], box.width / whole.width, opened.has(box)];
    const toggle = element(
      "button",
      { type: "button", ariaExpanded: isOpen, ariaLabel: `Callees of ${text(box.node)}` },
      isOpen ? "▾" : "▸",
    );
    toggle.style.cssText = `margin-left: min(${0.7 * box.depth}rem, 60%); visibility: ${box.children.length ? "visible" : "hidden"}`;
    toggle.addEventListener("click", () => {
      if (!opened.delete(box)) opened.add(box);
      fill().get(box).querySelector("button").focus();
    });
    const bar = element("i", {});
    bar.style.width = `${100 * share}%`;
    const cell = (className, ...children) => element("td", { className }, ...children);
    const title = element(
      "td",
      { className: "name", title: name },
      toggle,
      swatch(functionColour(name)),
      text(box.node),
    );
    return element(
      "tr",
      {},
      cell("", amount(box.width, unit)),
      cell("", percent(share)),
      cell("bar", bar),
      cell("", amount(tree.exclusive[box.node], unit)),
      title,
    );
  }

  function fill() {
    const rows = new Map();
    const waiting = [whole];
    while (waiting.length) {
      const box = waiting.pop();
      if (box !== whole) rows.set(box, rowOf(box));
      if (box === whole || opened.has(box))
        waiting.push(...box.children.slice(0, TREE_MOST_CALLEES).sort(order).reverse());
    }
    table.tBodies[0].replaceChildren(...rows.values());
    return rows;
  }

  onSort(table, (column, sign) => {
    order = (a, b) => sign * compareKeys(keys[column](a.node), keys[column](b.node));
    fill();
  });
  fill();
  const thinned = [
    tree.leftOut && `${count(tree.leftOut, "tiny or deep call path")} left out.`,
    [whole, ...boxes].some((box) => box.children.length > TREE_MOST_CALLEES) &&
      `Each level lists its costliest ${TREE_MOST_CALLEES}.`,
  ];
  markThinned(section, thinned.filter(Boolean).join(" "));
  return {};
}
