// One cell, opened.

const dialog = byId("cell");
let opener = null;

/** Opens the cell that the address names, or closes the one that it no longer does. */
function showCell() {
  const id = place.get("cell");
  if (!id) return dialog.close();
  const cell = cellsById.get(id);
  fill(dialog, cell ? cellSheet(cell) : missingSheet(id));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function openCell(link) {
  opener = link;
  // A new entry in the history, so that Back closes the cell, as people expect on a phone.
  history.pushState("opened", "");
  place.set("cell", new URLSearchParams(link.hash.slice(1)).get("cell"));
  showCell();
}

function afterClosing() {
  if (dialog.open) return;
  const id = place.get("cell");
  if (history.state === "opened") history.back();
  else if (id) place.set("cell", "");
  const links = [...byId("grids").querySelectorAll("a")];
  (opener?.isConnected ? opener : links.find((link) => link.hash === linkTo({ id })))?.focus();
  opener = null;
}

function sheetHead(...title) {
  const close = el("button.button", { type: "button", autofocus: "", onclick: () => dialog.close() }, "Close");
  return el("header", {}, el("h2", { id: "cell-title" }, title), close);
}

function missingSheet(id) {
  return [sheetHead("No such cell"), el("div.body", {}, el("p", {}, "These results do not hold ", el("code", {}, id), "."))];
}

function cellSheet(cell) {
  const part = (title, ...content) => content.flat(Infinity).some(Boolean) && el("section", {}, el("h3", {}, title), content);
  return [
    sheetHead(el(`span.mark.worded.${cell.state}`, {}, `${symbolOf(cell.state)} ${stateWords(cell)}`), el("span", {}, cell.summary)),
    el(
      "div.body",
      {},
      el("p", {}, words.states[cell.state][1]),
      cell.caveats.map((caveat) => el("p.note", {}, words.caveats[caveat][1], caveat === "injected" && ` (${cell.injected})`)),
      isMeasured(cell) && cell.state !== "flaky" && stageTrack(cell),
      part("Decisive line", cell.detail && el("pre.detail", {}, cell.detail)),
      part("Cause", cell.failure?.explanation && [el("p", {}, el("b", {}, cell.failure.title)), causeWords(cell.failure)]),
      part("Attempts", cell.attempts.length > 0 && el("ol.attempts", {}, cell.attempts.map(attemptEntry))),
      part("Versions", [...grouped(cell.stacks, ([, stack]) => stack)].map(([stack, played]) => stackEntry(cell, stack, played))),
      part("Evidence", evidenceEntries(cell)),
      part("Repeat it", cell.repro && command(cell.repro, "the repeat command")),
      part("Measurement", el("dl.facts", {}, factsOf(cell).map(([name, value]) => term(name, value)))),
      copyButton(() => new URL(linkTo(cell), location.href).href, "Copy link", "a link to this cell"),
    ),
  ];
}

function stageTrack(cell) {
  const failed = cell.verdict === "real" ? Infinity : words.stages.indexOf(cell.stage);
  if (failed < 0) return null;
  const step = (stage, at) => {
    if (at === failed) return el(`li.failed.${cell.state}`, { "aria-current": "step" }, `${symbolOf(cell.state)} ${stage}`);
    if (cell.verdict === "real") return el("li.real", {}, `${symbolOf("real")} ${stage}`);
    // An earlier stage gets no tick: it may not have run, as when a client cannot start.
    return el(at < failed ? "li.earlier" : "li", {}, stage);
  };
  return el("ol.stages", { "aria-label": "Stages" }, words.stages.map(step));
}

function attemptEntry([verdict, stage, detail]) {
  return el("li", {}, chip(verdict), el("b", {}, verdict), stage && ` at ${stage}`, detail && el("pre", {}, detail));
}

function stackEntry(cell, stack, played) {
  const roles = played.map(([role]) => role);
  const standIn = roles.includes("target") && cell.caveats.includes("stand-in");
  const packages = packagesOf(stack);
  const asked = new Set([...data.mainPackages, ...stack.requested.map((pin) => pin.match(/^[\w.-]*/)[0])]);
  const pins = (list) => list.map(([name, version]) => `${name}==${version}`);
  const codes = (list) => list.length > 0 && list.map((text) => el("code", {}, text));
  const lock = `${pins(packages).sort().join("\n")}\n`;
  const facts = [
    ["Packages", codes(pins(packages.filter(([name]) => asked.has(name))))],
    ["Asked for", codes(stack.requested.filter((pin) => !pins(packages).includes(pin)))],
    ["Image", stack.image && !standIn && codes([stack.image, stack.digest].filter(Boolean))],
    ["Overrides", codes(stack.overrides)],
    ["Candidates", codes(stack.candidates)],
    ["Python", stack.python && `${stack.python}${stack.platform === "windows" ? " for Windows" : ""}`],
    ["Resolved as of", stack.asOf && stack.asOf + { date: "", today: " (the day of the run)", release: " (release)" }[stack.dating]],
  ];
  const resolved = packages.length > 0 && cell.stage !== "resolve" && isMeasured(cell);
  return el(
    "div.stack",
    {},
    el("h4", {}, roles.join(", "), standIn && tag("stand-in")),
    el("dl.facts", {}, facts.filter(([, value]) => value).map(([name, value]) => term(name, value))),
    resolved &&
      el("details", {}, el("summary", {}, `Lock: ${counted(packages.length, "package")}`), el("pre", {}, lock), copyButton(() => lock, "Copy", "the lock")),
  );
}

function evidenceEntries({ evidence }) {
  const nameOf = (path) => path.split("/").findLast(Boolean);
  const link = (path, content) => el("a", { href: pathLink(path), target: "_blank" }, content);
  return [
    evidence.length > 0 && el("p.files", {}, evidence.map((path) => link(path, nameOf(path)))),
    evidence.filter((path) => path.endsWith(".png")).map((path) => link(path, el("img", { src: pathLink(path), alt: `Screenshot ${nameOf(path)}` }))),
  ];
}

function factsOf(cell) {
  const [known, link] = cell.known ?? [];
  return [
    ["Cell", el("code", {}, cell.id)],
    ["Scenario", [cell.scenario, ...cell.options.map((pair) => pair.join("="))].join(" ")],
    ["Reason", cell.reason],
    ["Expected", cell.expect],
    ["Known failure", /^https?:\/\//.test(link) ? el("a", { href: link, rel: "noreferrer" }, known) : known],
    ["Events on disk", isMeasured(cell) && number(cell.events)],
    ...cell.views,
    ...cell.facts,
    ["Platform", cell.platform],
    ["Date", cell.measuredAt],
  ].filter(([, value]) => value);
}
