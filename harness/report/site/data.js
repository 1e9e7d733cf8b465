// Unpacks the results. The scripts are joined into one module, in the order that page.py lists them.

const data = JSON.parse(document.getElementById("data").textContent);
const { words } = data;

const ROLES = ["target", "client", "viewer"];
const STACK_FIELDS = [
  "python", "asOf", "dating", "requested", "overrides", "image", "digest", "candidates", "platform", "pins",
];
const CELL_FIELDS = [
  "id", "scenario", "options", "summary", "state", "verdict", "stage", "reason", "detail", "caveats", "injected",
  "events", "views", "facts", "expect", "known", "attempts", "platform", "measuredAt", "repro", "evidence",
];

const stacks = data.stacks.map((row) => Object.fromEntries(STACK_FIELDS.map((field, at) => [field, row[at]])));

const cells = data.cells.map((row) => {
  const cell = {};
  CELL_FIELDS.forEach((field, at) => (cell[field] = data.values[row[at]]));
  cell.stacks = ROLES.map((role, at) => [role, stacks[row[CELL_FIELDS.length + at]]]).filter(([, stack]) => stack);
  return cell;
});

const cellsById = new Map(cells.map((cell) => [cell.id, cell]));

const failures = data.failures.map(([title, explanation, remedy, members]) => {
  const failure = { title, explanation, remedy, cells: members.map((at) => cells[at]) };
  for (const cell of failure.cells) cell.failure = failure;
  return failure;
});

const packagesOf = (stack) => stack.pins.map((at) => data.pins[at]);
const isMeasured = (cell) => cell.verdict !== "skipped" && cell.verdict !== "error";
const inVersionOrder = new Intl.Collator("en", { numeric: true }).compare;

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
