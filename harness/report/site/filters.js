// The filters. A cell passes one if the chosen value is among its own.

const FILTERS = [
  { key: "scenario", label: "Scenario", valuesOf: (cell) => [cell.scenario] },
  {
    key: "verdict",
    label: "Verdict",
    valuesOf: (cell) => (cell.state === "real" ? ["real"] : [cell.state, "not real"]),
    first: ["real", "not real"],
  },
  { key: "python", label: "Python", valuesOf: (cell) => cell.stacks.map(([, stack]) => stack.python) },
  {
    key: "resolved",
    label: "Resolved as of",
    valuesOf: (cell) => cell.stacks.flatMap(([, stack]) => [stack.dating !== "date" && stack.dating, stack.asOf]),
    first: ["today", "release"],
  },
];

function showFilters(onChange) {
  const clear = () => {
    for (const { key } of FILTERS) place.set(key, "");
    onChange();
    byId("filters").elements[0].focus();
  };
  fill(
    byId("filters"),
    FILTERS.map((filter) => filterMenu(filter, onChange)),
    el("button.button", { type: "button", id: "clear", onclick: clear }, "Clear"),
  );
}

function filterMenu({ key, label, valuesOf, first = [] }, onChange) {
  const present = new Set(cells.flatMap(valuesOf).filter(Boolean));
  const values = new Set([...first.filter((value) => present.has(value)), ...[...present].sort(inVersionOrder)]);
  const choose = (event) => {
    place.set(key, event.target.value);
    onChange();
  };
  const options = [el("option", { value: "" }, "all"), [...values].map((value) => el("option", { value }, value))];
  return el("label", {}, el("span", {}, label), el("select", { name: key, onchange: choose }, options));
}

/** Sets the menus from the address, and gives the cells that pass them. */
function applyFilters() {
  const active = FILTERS.flatMap(({ key, valuesOf }) => {
    const menu = byId("filters").elements[key];
    menu.value = place.get(key);
    if (menu.selectedIndex < 0) menu.value = "";
    const { value } = menu;
    return value ? [(cell) => valuesOf(cell).includes(value)] : [];
  });
  const shown = new Set(cells.filter((cell) => active.every((passes) => passes(cell))));
  byId("clear").hidden = !active.length;
  byId("shown").textContent = active.length
    ? `${number(shown.size)} of ${counted(cells.length, "cell")} match.`
    : "Open a cell for its evidence. Arrow keys move within a grid.";
  return shown;
}
