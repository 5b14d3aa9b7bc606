// The details of one test, once it is opened.

const INPUT_EVENTS = ["qmp", "keys", "pointer", "serial-input", "network"];
const PICTURE_NAMES = { ready: "Ready", screen: "The screen changed", crash: "The crash", dialog: "A dialog", end: "Before shutdown" };
const PAGE_READ = new Promise((read) => addEventListener("DOMContentLoaded", read));

function jsonLines(text) {
  return text.split("\n").flatMap((line) => {
    try {
      const value = JSON.parse(line);
      return value?.constructor === Object ? [value] : [];
    } catch {
      return []; // The last line of a killed run.
    }
  });
}

const linkIn = (rung) => (name) => `${rung.link}/${rung.folder}/${encodeURIComponent(printable(name))}`;

async function loadDetail(rung) {
  await PAGE_READ;
  const packed = Uint8Array.from(atob(document.getElementById(`detail-${rung.detail}`).textContent), (c) => c.charCodeAt(0));
  return unpacked(await new Response(new Response(packed).body.pipeThrough(new DecompressionStream("deflate"))).json(), linkIn(rung));
}

// Give each event its `line` in the log. One that names no step, as none does in format 2, gets the step that was
// open at that line.
function placed(events) {
  let open = null;
  return events.map((event, line) => {
    if (event.event === "step") open = event.number;
    else if (event.event === "step-end") open = null;
    return { step: open, ...event, line };
  });
}

function unpacked(detail, link) {
  const events = placed(jsonLines(detail.events));
  const every = (...kinds) => events.filter((event) => kinds.includes(event.event));
  const within = (folder) => (name) => `${link(folder)}/${encodeURIComponent(printable(name))}`;
  const inner = Object.fromEntries(Object.entries(detail.inner).map(([folder, each]) => [folder, unpacked(each, within(folder))]));
  return { ...detail, events, every, link, inner, hostTraffic: jsonLines(detail.hostTraffic) };
}

function stageSpans(detail, total) {
  const spans = [];
  let life = 0;
  for (const event of detail.every("life", "stage", "stage-end")) {
    if (event.event === "life") life = event.number;
    else if (event.event === "stage") spans.push({ name: life && event.stage === "boot" ? `boot ${life}` : event.stage, from: event.t, to: total, tone: "unsure" });
    else if (spans.length) Object.assign(spans.at(-1), { to: event.t, tone: event.ok ? "stage" : "bad" });
  }
  // Some stages occur twice in a row, or last an instant. Each is shown as one bar, or left out.
  const lasting = spans.filter((span, n) => !(span.name === "test" && /^(qualify|boot)/.test(spans[n + 1]?.name) && span.to - span.from < 0.05));
  return lasting.filter((span, n) => {
    const repeated = lasting[n + 1]?.name === span.name && span.tone === "stage";
    if (repeated) lasting[n + 1].from = span.from;
    return !repeated;
  });
}

// Steps show the receipts of their own operations. A run with none says only when each operation ended.
function operationEnds(detail) {
  const receipts = detail.every("step").length ? [] : detail.every("receipt");
  return receipts.map((event) => ({ name: event.operation, from: event.t, to: event.t, tone: "operation", event }));
}

const receiptView = ({ facts, attempt, correlation, replayed }) => factList({ ...facts, attempt: attempt ?? "none", correlation, replayed });

function timelineView(rung, detail) {
  const total = rung.seconds || 1;
  const spans = [...stageSpans(detail, rung.seconds), ...operationEnds(detail)].sort((one, other) => one.from - other.from);
  const row = ({ name, from, to, tone, event }) => {
    const bar = h(`span.bar.${tone}`, { style: `left:${(from / total) * 100}%;width:${((to - from) / total) * 100}%` });
    const ending = { bad: "failed", unsure: "never ended" }[tone];
    const label = h("span.label", name, ending && h(`b.${tone}`, ` ${ending}`));
    const cells = [label, h("span.track", bar), h("span.time", event ? `at ${duration(to)}` : duration(to - from))];
    return event ? fold(".operation", cells, () => receiptView(event)) : h("div.span", cells);
  };
  return spans.length > 0 && h("section.timeline", h("h3", "Timeline"), spans.map(row));
}

// Say why a screenshot was taken. Its name is "failure-STAGE", one of PICTURE_NAMES, or a cause such as "not-found".
function pictureName(frame, detail) {
  if (frame.name === "crash") return PICTURE_NAMES.crash;
  if (frame.name.startsWith("failure-") || detail.every("failure").some((failure) => failure.screenshot === frame.file)) return "When it failed";
  if (frame.name !== "step") return PICTURE_NAMES[frame.name] ?? capital(frame.name.replaceAll("-", " "));
  const user = detail.every("step", "step-saw", "step-target", "step-end").find((event) => event.screen === frame.file);
  const line = detail.every("step").find((step) => step.number === user?.number)?.places.at(-1)?.line;
  const moment = user?.event === "step" || user?.acted ? "Before" : user?.event === "step-target" ? "During" : "After";
  return line ? `${moment} line ${line}` : PICTURE_NAMES.screen;
}

function picturesView(detail) {
  const lost = detail.every("warning").map((event) => event.lost);
  const frames = detail.every("screenshot").filter((frame) => !lost.includes(frame.file));
  if (!frames.length) return null;
  const viewer = h("div.screen");
  const show = (number) => {
    const frame = frames[number];
    const caption = `${number + 1} of ${frames.length}: ${pictureName(frame, detail)}, at ${duration(frame.t)}`;
    fill(viewer, figures([{ href: detail.link(frame.file), caption }]));
    thumbnails.forEach((thumbnail, index) => thumbnail.setAttribute("aria-pressed", index === number));
  };
  const thumbnails = frames.map((frame, number) =>
    h("button", { click: () => show(number) }, h("img", { src: detail.link(frame.file), alt: "", loading: "lazy" }), pictureName(frame, detail)),
  );
  const failed = frames.findIndex((frame) => frame.file === detail.every("failure")[0]?.screenshot);
  const opening = failed < 0 ? frames.length - 1 : failed;
  show(opening);
  const strip = h("div.strip", thumbnails);
  onceShown(strip, () => strip.scrollTo(thumbnails[opening].offsetLeft - strip.clientWidth / 2, 0));
  return h("section.pictures", h("h3", "Pictures"), viewer, strip);
}

function volumesView(detail) {
  const gates = detail.every("gate");
  if (gates.length < 2) return gateView(gates[0] ?? {});
  return gates.map((gate, number) => [h("p", h("b", `Boot ${number + 1}`)), gateView(gate)]);
}

function gateView(gate) {
  const disks = gate.disks ?? [];
  const rows = disks.flatMap((disk) => (disk.volumes ?? []).map((v) => [disk.base, v.name ?? "", v.format, outcome(v.state)]));
  return [
    gate.cleanup === "cut" && h("p", "The test cut the power, so a volume that is still marked as mounted passes."),
    rows.length ? table(["Disk", "Volume", "Format", "State"], rows) : h("p", "No volume was read."),
    disks.flatMap((disk) => [...(disk.problems ?? []), ...(disk.unchecked ?? [])]).map((problem) => h("p.notice", problem)),
    (gate.kept ?? []).map((path) => h("p", "The disk was kept where it ran, at ", h("code", path))),
  ];
}

function buildsView(builds) {
  return builds.map(({ facts }) => [
    h("p", h("b", facts.job), ` ${facts.state}`),
    facts.transcript ? code(facts.transcript) : h("p.quiet", "The compiler said nothing."),
  ]);
}

const part = (name, note, contents) => fold(".part", [h("b", name), h("span.quiet", note)], contents);
const filesView = (detail) => h("ul.files", detail.files.map((name) => h("li", h("a", { href: detail.link(name) }, name))));

// `lists` gets each list of steps, with the fold that it lies in, if any.
function earlierTries(detail, went, lists) {
  const tries = Object.keys(detail.inner).filter((folder) => /^try-\d+$/.test(folder));
  return tries.sort((one, other) => one.slice(4) - other.slice(4)).map((folder) => {
    const [earlier, failure] = [detail.inner[folder], detail.inner[folder].every("failure")[0]];
    const steps = stepsView(stepsOf(earlier, `${folder}.`), went);
    const view = withFilm(earlier, steps, went);
    const note = failure ? `${failure.stage}: ${failure.category}` : "";
    const within = part(`Try ${folder.slice(4)}`, note, () => [failure && code(failure.message), view, filesView(earlier)]);
    if (steps) lists.push({ ...steps, within });
    return within;
  });
}

async function rungView(rung, went, lists) {
  if (rung.detail === undefined) {
    if (rung.folder) return h("p.quiet", "The page of an unfinished run leaves this test out. macrig report writes one that has it.");
    return h("p.quiet", rung.outcome === "missing" ? "The shard that holds this test is missing." : "This test left no record.");
  }
  const detail = await loadDetail(rung);
  const steps = stepsView(stepsOf(detail), went);
  if (steps) lists.push(steps);
  const [calls, wire, input] = [detail.every("mcp"), detail.every("wire"), detail.every(...INPUT_EVENTS)];
  const builds = detail.every("receipt").filter((event) => event.operation === "build" && event.facts);
  const tracebacks = detail.every("report").filter((event) => event.details);
  const logs = Object.entries(detail.logs).filter(([, text]) => text).reverse();
  const inputRow = ({ t, event, step, line, ...sent }) => [duration(t), event, h("code", JSON.stringify(sent))];
  return [
    h("p.quiet", "Test body ", outcome(rung.loop), " · cleanup ", outcome(rung.cleanup), ` · level ${rung.level ?? "none"}`,
      rung.start && ` · ${rung.start} start`, rung.restarts > 0 && ` · ${count(rung.restarts, "restart")}`, rung.nodeid && ` · ${rung.nodeid}`),
    rung.reason && h("p.notice", rung.reason),
    rung.failed && failureView(rung),
    withFilm(detail, steps, went),
    h("div.pair", timelineView(rung, detail), picturesView(detail)),
    earlierTries(detail, went, lists),
    tracebacks.length > 0 && part("What pytest said", "", () => tracebacks.map((event) => code(event.details))),
    calls.length + wire.length > 0 &&
      part("Traffic", `${count(calls.length, "MCP call")}, ${count(wire.length, "wire message")}`, () => trafficView(detail)),
    builds.length > 0 && part("Compiler output", count(builds.length, "build"), () => buildsView(builds)),
    logs.map(([name, text]) => part(name, count(text.trimEnd().split(/\r\n?|\n/).length, "line"), () => code(text))),
    input.length > 0 && part("Input sent", count(input.length, "event"), () => table(["At", "By", "What"], input.map(inputRow))),
    part("Volumes", outcome(rung.cleanup), () => volumesView(detail)),
    part("Provenance", "", () => factList(detail.provenance)),
    part("Files", count(detail.files.length, "file"), () => filesView(detail)),
  ];
}
