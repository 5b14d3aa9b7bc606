// Several runs: each test's outcomes and times, and what changed when it began to fail.

const MARKS = { good: "✓", bad: "✕", unsure: "–" };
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

function turnView(story, stillRed) {
  const { green, red, changes, not_reached: notReached } = story.turn;
  const [before, after] = [green, red].map((number) => when(DATA.nights[number].started));
  const rows = changes.map(([name, was, is]) => [name, h("code", fact(was)), h("code", fact(is))]);
  const summary = [h("b", story.name), h("span.quiet", `turned red on ${after}${stillRed ? "" : ", and is not red now"}`)];
  const view = fold(".part.turn", summary, () => [
    rows.length ? table(["What changed", `Last green, ${before}`, `First red, ${after}`], rows) : h("p", "Nothing that was recorded differs."),
    notReached.length > 0 && h("p.quiet", `The red run did not learn: ${notReached.join(", ")}.`),
  ]);
  view.open = stillRed;
  return view;
}

function historyView(current) {
  const byTest = DATA.nights.map((night) => new Map(night.rungs.map((rung) => [rung.test, rung])));
  const stillRed = (story) => Boolean(byTest.at(-1).get(story.test)?.failed);
  const weight = (story) => (stillRed(story) ? 0 : story.flaky ? 1 : 2);
  const stories = [...DATA.stories].sort((one, other) => weight(one) - weight(other));

  const heading = (night, number) => {
    const link = { href: address(number), title: subjectOf(night).join("\n"), "aria-current": number === current && "true" };
    const builds = night.builds.slice(0, 2).map(([, digest]) => digest.slice(0, 7));
    const lines = [night.commit ? night.commit.slice(0, 7) + (night.dirty ? "+" : "") : "–", builds.join(" ") + (night.builds.length > 2 ? "…" : "") || "–"];
    const time = [night.started.slice(5, 10), night.started.slice(11, 16)].map((text) => h("div", text));
    const words = { "aria-label": [`${when(night.started)}: ${night.verdict}`, ...subjectOf(night)].join(". ") };
    return h("th", { scope: "col" }, h(`a.${tone(night.verdict)}`, { ...link, ...words }, time, lines.map((text) => h("div.digest", text))));
  };
  const cell = (rung, number) => {
    const words = `${rung?.name}, ${when(DATA.nights[number].started)}: ${rung?.outcome}`;
    const link = rung && { href: address(number, rung.name), title: words, "aria-label": words };
    return h("td", rung && h(`a.cell.${tone(rung.outcome)}`, link, MARKS[tone(rung.outcome)]));
  };
  const row = (story) => {
    const rungs = byTest.map((night) => night.get(story.test));
    const name = h("th", { scope: "row" }, story.name, story.flaky && [" ", h("span.badge.unsure", "flaky")]);
    return h("tr", name, rungs.map(cell), h("td", trend(rungs)));
  };
  const body = h("tbody", stories.slice(0, HISTORY_ROWS).map(row));
  const showAll = ({ target }) => (fill(body, stories.map(row)), target.remove());
  const head = h("thead", h("tr", h("th.legend", { scope: "col" }, ["Date", "UTC", "Commit", "Build"].map((text) => h("div", text))), DATA.nights.map(heading), h("th", { scope: "col" }, "Time to pass")));
  return h(
    "section.card.history",
    h("h2", "History"),
    h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Tests by run" }, h("table.grid", head, body)),
    stories.length > HISTORY_ROWS && h("button", { click: showAll }, `Show all ${stories.length} tests`),
    stories.filter((story) => story.turn).slice(0, HISTORY_ROWS).map((story) => turnView(story, stillRed(story))),
  );
}
