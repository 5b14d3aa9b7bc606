// The page: one run's verdict, its first failure, the history and its tests. The address says where the
// reader is.

const FILTER_FROM = 8;
const FIRST_TITLE = document.title;

function verdictView(night, number) {
  const facts = [
    `Started ${when(night.started)}`,
    ...subjectOf(night),
    night.images.length > 0 && `Image ${night.images.join(", ")}`,
    night.runs.length > 1 && count(night.runs.length, "shard"),
    capital(night.signature),
  ];
  const unfinished = DATA.own && !night.runs[0].finished;
  return h(
    `header.verdict.${tone(night.verdict)}`,
    h("p.brand", "macrig", DATA.nights.length > 1 && ` · run ${number + 1} of ${DATA.nights.length}`),
    h("h1", capital(night.verdict), " ", h("span", night.rungs.every((rung) => rung.outcome === night.verdict) ? count(night.rungs.length, "test") : night.tally)),
    h("p.level", h("span.badge", `${night.level ?? "no"} evidence`), " ", night.meaning),
    h("ul.facts", facts.filter(Boolean).map((text) => h("li", text))),
    night.notices.map((notice) => h("p.notice", notice)),
    unfinished && h("p.quiet", "This page may be behind. ", h("code", "macrig report"), " on this folder shows all that was recorded."),
  );
}

function firstFailureView(night, number) {
  const rung = night.rungs.find((each) => each.name === night.firstFailure);
  if (!rung) return null;
  const others = night.rungs.filter((each) => each.failed).length - 1;
  const title = h("h2", "First failure: ", h("a", { href: address(number, rung.name) }, breakable(rung.name)), others > 0 && h("span.quiet", ` and ${others} more`));
  return h("section.card.first", title, failureView(rung));
}

// One element with bands of colour, since there may be a thousand of them.
function stageBands(rung, longest) {
  let reached = 0;
  const bands = rung.stages.map(({ stage, seconds, ok }) => {
    reached += Math.max((seconds / longest) * 95, ok ? 0 : 4); // A stage can fail in an instant.
    return `var(--${ok ? (stage === "test" ? "operation" : "stage") : "bad"}) 0 ${reached.toFixed(1)}%`;
  });
  return h("span.stack", { style: `background:linear-gradient(90deg,${[...bands, "transparent 0 100%"]})` });
}

function rungRow(rung, longest) {
  const summary = [
    outcome(rung.outcome),
    h("span.name", h("b", breakable(rung.name)), rung.note && h("span.quiet", ` ${rung.note}`)),
    h(`span.cleanup.${tone(rung.cleanup) === "good" ? "quiet" : tone(rung.cleanup)}`, rung.cleanup === "not-applicable" ? "no disk" : rung.cleanup),
    stageBands(rung, longest),
    h("span.time", rung.folder ? duration(rung.seconds) : ""),
  ];
  const lists = [];
  const row = Object.assign(fold(".rung", summary, () => rungView(rung, (step, how) => moveTo(how, rung, step), lists)), { rung, lists });
  row.firstChild.addEventListener("click", () => (row.open ? drawn.rung === rung && moveTo("pushState") : moveTo("pushState", rung)));
  return row;
}

function rungsView(night) {
  const longest = night.rungs.reduce((most, rung) => Math.max(most, rung.seconds), 0.001);
  const weight = (rung) => (rung.failed ? 0 : rung.outcome === "passed" ? 2 : 1);
  const rungs = [...night.rungs].sort((one, other) => weight(one) - weight(other));
  const rows = new Map(rungs.map((rung) => [rung.name, rungRow(rung, longest)]));
  const none = h("p.quiet", { hidden: true }, "No test matches.");
  const narrow = ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    for (const row of rows.values()) row.hidden = !row.firstChild.textContent.toLowerCase().includes(wanted);
    none.hidden = [...rows.values()].some((row) => !row.hidden);
  };
  const filter = rungs.length >= FILTER_FROM && h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the tests", input: narrow });
  return { rows, view: h("section.card.rungs", h("div.title", h("h2", "Tests"), filter), [...rows.values()], none) };
}

let drawn = {};

function setTitle(rung, step) {
  const night = DATA.nights[drawn.number];
  const whole = DATA.nights.length > 1 ? `${capital(night.verdict)} on ${when(night.started)} · macrig` : FIRST_TITLE;
  const line = step && `${step.action ? `Step ${step.number}` : "Failure"}: ${stepWords(step).split("\n")[0]}`;
  document.title = printable([line, rung && `${rung.name} ${rung.outcome}`, whole].filter(Boolean).join(" · "));
  drawn.rung = rung;
}

// Update the address after the reader has moved.
function moveTo(how, rung, step) {
  const hash = address(drawn.number, rung?.name, step?.id);
  if (hash !== (location.hash || "#")) history[how](null, "", hash);
  setTitle(rung, step);
}

// Draw what the address names.
async function draw() {
  const named = new URLSearchParams(location.hash.slice(1));
  const number = /^\d+$/.test(named.get("night")) && DATA.nights[named.get("night")] ? Number(named.get("night")) : DATA.nights.length - 1;
  if (drawn.number !== number) {
    const night = DATA.nights[number];
    night.rungs.forEach((rung) => (rung.night = number));
    const { rows, view } = rungsView(night);
    fill(document.getElementById("report"), [
      verdictView(night, number),
      firstFailureView(night, number),
      DATA.nights.length > 1 && historyView(number),
      view,
      h("footer.quiet", night.runs.map((run) => h("div", "Run ", h("a", { href: `${run.link}/run.json` }, run.id)))),
    ]);
    document.querySelector(".history [aria-current]")?.scrollIntoView({ inline: "end", block: "nearest" });
    if (DATA.nights.length > 1) scrollTo(0, 0);
    drawn = { number, rows };
  }
  const [row, left] = [drawn.rows.get(named.get("rung")), drawn.rows.get(drawn.rung?.name)];
  if (left && left !== row) left.open = false;
  setTitle(row?.rung);
  if (!row) return;
  row.hidden = false;
  await row.unfold();
  const list = row.lists.find((each) => each.find(named.get("step"))) ?? row.lists.find((each) => !each.within);
  const step = list?.find(named.get("step"));
  await list?.within?.unfold();
  (step ? list.view : row).scrollIntoView();
  list?.goTo(step ?? list.opening);
  if (step) return setTitle(row.rung, step);
  row.firstChild.focus();
  row.scrollIntoView();
}

// A link to the address that the page already has changes nothing, so the browser would do nothing.
addEventListener("click", (event) => {
  const hash = event.target.closest("a[href^='#']")?.hash;
  if (hash !== location.hash || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  scrollTo(0, 0);
  draw();
});
addEventListener("hashchange", draw);
draw();
