// The top of the page: pick a version, get a line.

const adviceKey = (advice) => `${advice.framework.toLowerCase()}-${advice.minor}`;

let answered = null;

function showPicker() {
  if (!data.recommended.length) {
    fill(byId("answer"), el("p.card.none", {}, "These results hold no local capture, so they recommend no stack."));
    return;
  }
  const families = [...grouped(data.recommended, (advice) => advice.framework)];
  fill(
    byId("picker"),
    families.map(([framework, minors]) =>
      el("div.family", { role: "group", "aria-label": framework }, el("b", {}, framework), el("div", {}, minors.map(choice))),
    ),
  );
}

function choice(advice) {
  const pick = () => {
    place.set("version", adviceKey(advice));
    showAnswer();
  };
  const label = `${advice.framework} ${advice.minor}`;
  return el(
    advice.installs.length ? "label.choice" : "label.choice.without",
    { title: advice.installs.length ? false : "No line was measured to work" },
    el("input.unseen", { type: "radio", name: "version", value: adviceKey(advice), "aria-label": label, onchange: pick }),
    el("span", {}, advice.minor),
  );
}

function showAnswer() {
  const advice =
    data.recommended.find((each) => adviceKey(each) === place.get("version")) ??
    data.recommended.find((each) => each.installs.length) ??
    data.recommended[0];
  if (!advice || advice === answered) return;
  answered = advice;
  for (const input of byId("picker").querySelectorAll("input")) input.checked = input.value === adviceKey(advice);
  const cell = cells[advice.cell];
  const title = `${advice.framework} ${advice.minor}`;
  fill(
    byId("answer"),
    el(
      "div.card",
      {},
      el(
        "div.claim",
        {},
        cell && chip("real"),
        el("h2", {}, cell ? `${title} gives a trace that opens` : `No working line for ${title}`),
        cell && el("a", { href: linkTo(cell) }, `Measured ${cell.measuredAt.slice(0, 10)}`),
      ),
      advice.installs.map((install, at) => installStep(install, advice.installs.length > 1 && ["Profile in", "View in"][at])),
      advice.notes.map((note) => el("p.note", {}, note)),
    ),
  );
}

function installStep(install, purpose) {
  const file = el("a", { href: pathLink(`constraints/${install.constraints}`), download: install.constraints }, install.constraints);
  return el(
    "div.step",
    {},
    el(
      "p",
      {},
      `${purpose || "In"} a new environment`,
      install.python && [" with ", el("b", {}, `Python ${install.python}`)],
      install.dated ? [". Save ", file, " first, then run:"] : ":",
    ),
    command(install.line, "the pip line"),
    !install.dated && el("p.aside", {}, "If a later release breaks it, ", file, " pins every package as it was."),
  );
}

function showFigures() {
  const measured = cells.filter(isMeasured);
  const inState = (state) => cells.filter((cell) => cell.state === state).length;
  const withCaveat = (caveat) => measured.filter((cell) => cell.caveats.includes(caveat)).length;
  const always = [
    ["cells measured", measured.length],
    ["real", inState("real")],
    ["skipped", inState("skipped")],
    ["with a stand-in", withCaveat("stand-in")],
  ];
  const ifAny = [
    ["under Wine", withCaveat("wine")],
    ["fault injected", withCaveat("injected")],
    ["with a candidate", withCaveat("candidate")],
    ["flaky", inState("flaky")],
    ["in error", inState("error")],
    ["not finished", data.unfinished],
  ].filter(([, count]) => count);
  fill(
    byId("figures"),
    [...always, ...ifAny].map(([name, count]) => term(name, number(count))),
    data.dates && el("div.dates", {}, el("dt", {}, "date measured"), el("dd", {}, data.dates)),
  );
}
