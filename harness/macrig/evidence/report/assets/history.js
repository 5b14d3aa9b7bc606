// Several runs: each test's outcomes and times, and what changed when it began to fail.

const MARKS = { good: "✓", bad: "✕", unsure: "–" };
const KEY = ["✓ passed", "✕ failed, or never ended", "– skipped, expected to fail, or not reached", "A blank: not in that run"];
const HISTORY_ROWS = 100;

function subjectOf(night) {
  const commit = night.commit ? night.commit.slice(0, 12) + (night.dirty ? " with uncommitted changes" : "") : "not recorded";
  return [`Commit ${commit}`, ...night.builds.slice(0, 4).map(([name, digest]) => `Build ${name} (${digest.slice(0, 12)})`)];
}

function trend(rungs) {
  const times = rungs.filter((rung) => rung?.outcome === "passed").map((rung) => rung.seconds);
  if (!times.length) return null;
  const longest = Math.max(...times) || 1;
  const bars = times.slice(-20).map((time) => h("span", { style: `height:${(time / longest) * 100}%` }));
  const earlier = times.slice(0, -1).sort((one, other) => one - other);
  const change = Math.round((times.at(-1) / earlier[earlier.length >> 1] - 1) * 100);
  const notable = Number.isFinite(change) && Math.abs(change) >= 25;
  return h(
    "span.trend",
    h("span.spark", { role: "img", "aria-label": `Times of its passes: ${times.map(duration).join(", ")}` }, bars),
    duration(times.at(-1)),
    notable && h(`span.${change > 0 ? "unsure" : "quiet"}`, { title: "against the median of earlier passes" }, `${change > 0 ? "+" : ""}${change}%`),
  );
}

function turnView(story, last) {
  const { green, red, changes, not_reached: notReached } = story.turn;
  const link = (words, number) => {
    const night = DATA.nights[number];
    return h("a", { href: address(number, night.rungs.find((rung) => rung.test === story.test).name) }, `${words}: run ${number + 1}, ${when(night.started)}`);
  };
  const rows = changes.map(([name, was, is]) => [name, h("code", fact(was)), h("code", fact(is))]);
  const now = last?.red ? "" : last?.outcome === "passed" ? ", and passes now" : ", and did not run to a result in the newest run";
  const summary = [h("b", breakable(story.name)), h("span.quiet", `turned red in run ${red + 1}${now}`)];
  const view = fold(".part.turn", summary, () => [
    h("p.ends", link("Last green", green), link("First red", red)),
    rows.length ? table(["What changed", "Last green", "First red"], rows) : h("p", "Nothing that was recorded differs."),
    notReached.length > 0 && h("p.quiet", `The red run did not learn: ${notReached.join(", ")}.`),
  ]);
  view.open = Boolean(last?.red);
  return view;
}

// A test that hung and was killed has no outcome, and counts as red.
const markOf = (rung) => MARKS[rung.red ? "bad" : tone(rung.outcome)];

function historyView(current) {
  // Each xdist worker has its own machine for a shared fixture, and a red one stands for them all.
  const redLast = (rungs) => [...rungs].sort((one, other) => one.red - other.red);
  const byTest = DATA.nights.map((night) => new Map(redLast(night.rungs).map((rung) => [rung.test, rung])));
  const lastOf = (story) => byTest.at(-1).get(story.test);
  const weight = (story) => (lastOf(story)?.red ? 0 : story.flaky ? 1 : 2);
  const stories = [...DATA.stories].sort((one, other) => weight(one) - weight(other));

  const heading = (night, number) => {
    const about = [`Run ${number + 1}, ${when(night.started)}: ${night.verdict}`, ...night.runs.map((run) => run.place), ...subjectOf(night)];
    const link = { href: address(number), title: about.join("\n"), "aria-label": about.join(". "), "aria-current": number === current && "true" };
    const builds = night.builds.slice(0, 2).map(([, digest]) => digest.slice(0, 7));
    const lines = [night.commit ? night.commit.slice(0, 7) + (night.dirty ? "+" : "") : "none", builds.join(" ") + (night.builds.length > 2 ? "…" : "") || "none"];
    const time = [number + 1, night.started.slice(5, 10), night.started.slice(11, 19)].map((text) => h("div", text));
    return h("th", { scope: "col" }, h(`a.${tone(night.verdict)}`, link, time, lines.map((text) => h("div.digest", text))));
  };
  const cell = (rung, number) => {
    const words = `${rung?.name}, run ${number + 1}: ${rung?.outcome}`;
    const link = rung && { href: address(number, rung.name), title: words, "aria-label": words };
    return h("td", rung && h(`a.cell.${rung.red ? "bad" : tone(rung.outcome)}`, link, markOf(rung)));
  };
  const row = (story) => {
    const rungs = byTest.map((night) => night.get(story.test));
    const badges = [story.flaky && h("span.badge.unsure", "flaky"), !rungs[0] && h("span.badge.quiet", "new"), story.never_passed && h("span.badge.bad", "never passed")];
    const name = h("th", { scope: "row" }, h("div", breakable(story.name), badges.filter(Boolean).map((badge) => [" ", badge])));
    return h("tr", name, rungs.map(cell), h("td", trend(rungs)));
  };
  const body = h("tbody", stories.slice(0, HISTORY_ROWS).map(row));
  const showAll = ({ target }) => (fill(body, stories.map(row)), target.remove());
  const head = h("thead", h("tr", h("th.legend", { scope: "col" }, ["Run", "Date", "UTC", "Commit", "Build"].map((text) => h("div", text))), DATA.nights.map(heading), h("th", { scope: "col" }, "Time to pass")));
  return h(
    "section.card.history",
    h("h2", "History"),
    h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Tests by run" }, h("table.grid", head, body)),
    h("ul.facts.key", KEY.map((words) => h("li", words)), DATA.nights.some((night) => night.dirty) && h("li", "+ with uncommitted changes")),
    stories.length > HISTORY_ROWS && h("button", { click: showAll }, `Show all ${stories.length} tests`),
    stories.filter((story) => story.turn).slice(0, HISTORY_ROWS).map((story) => turnView(story, lastOf(story))),
  );
}
