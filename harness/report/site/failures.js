// Failures by cause, and the key.

const AT_ONCE = 30;

function showFailures(shown) {
  const groups = failures
    .map((failure) => ({ ...failure, cells: failure.cells.filter((cell) => shown.has(cell)) }))
    .filter((failure) => failure.cells.length)
    .sort((one, other) => other.cells.length - one.cells.length);
  fill(byId("causes"), groups.length ? inPages(el("div.card"), groups, failureEntry) : el("p.card.none", {}, "No cell shown has failed."));
}

function failureEntry(failure) {
  const states = [...new Set(failure.cells.map((cell) => cell.state))];
  const caveats = [...new Set(failure.cells.flatMap((cell) => cell.caveats))];
  const entry = el(
    "details.failure",
    {},
    el(
      "summary",
      {},
      el("span.states", {}, states.map(chip)),
      el(failure.explanation ? "span.title" : "code.title", {}, failure.title),
      el("span.count", {}, caveats.map(tag), `${number(failure.cells.length)} ${states.join(" or ")}`),
    ),
  );
  const expand = () => entry.append(el("div", {}, causeWords(failure), inPages(el("div.members"), failure.cells, memberLink)));
  entry.addEventListener("toggle", expand, { once: true });
  return entry;
}

function causeWords({ explanation, remedy }) {
  return [explanation && el("p", {}, explanation), remedy && el("p", {}, el("b", {}, "What to do: "), remedy)];
}

function memberLink(cell) {
  const notes = [cell.scenario, ...cell.caveats, cell.state === "flaky" && "flaky"].filter(Boolean);
  return el("a", { href: linkTo(cell), title: cell.id }, cell.summary, el("small", {}, notes.join(", ")));
}

/** Fills `list` with the first items, and a button for the rest. */
function inPages(list, items, render) {
  const more = el("button.button.more", { type: "button", onclick: showRest }, `Show all ${number(items.length)}`);
  function showRest() {
    const rest = items.slice(AT_ONCE).map(render);
    more.remove();
    for (const item of rest) list.append(item);
    (rest[0].querySelector("summary") ?? rest[0]).focus();
  }
  return fill(list, items.slice(0, AT_ONCE).map(render), items.length > AT_ONCE && more);
}

function showKey() {
  byId("joins").textContent = words.joins;
  fill(
    byId("meanings"),
    Object.entries(words.states).map(([state, [, meaning]]) => term([chip(state), state], meaning)),
    Object.entries(words.caveats).map(([caveat, [letter, meaning]]) => term([el("span.mark.letter", {}, letter), caveat], meaning)),
  );
  const origin = [`Measured by profmatrix ${data.harness}`.trim(), data.suite && `suite ${data.suite}`];
  byId("origin").textContent = `${origin.filter(Boolean).join(", ")}.`;
}
