// A test's steps, one row each, beside the screens and the traffic of the one that is chosen.

const GAP_SECONDS = 0.25;
const LANDMARKS = {
  life: (event) => `The machine restarted: boot ${event.number}`,
  checkpoint: (event) => `Checkpoint ${event.number}`,
  rewind: (event) => `Rewound to checkpoint ${event.to}`,
  mishap: (event) => `${event.what} ${{ began: "begins", ended: "ends" }[event.state] ?? `is ${event.state}`}`,
  "disk-errors": ({ access, count }) =>
    count ? `Failed ${access}s: ${count}` : `No ${access} reached a disk, so none failed`,
  "power-cut": () => "The power was cut",
  "disk-check-answered": () => "macrig pressed Return at Mac OS's disk check",
  "writes-recorded": (event) => `Writes recorded: ${event.writes}`,
  "power-cuts": (event) => `Power cuts tried: ${event.tried} of ${event.writes + 1}`,
  "used-by": (event) => event.test,
  "called-again": () => "The test was called again, on the same machine",
  "step-limit": (event) => `Only the first ${event.steps} steps were recorded`,
};

const lineName = (place) => `${place.file.split("/").at(-1)}:${place.line}`;

// Return a test's steps, each with an `id` for its address. A line that failed outside any step is listed
// too.
function stepsOf(detail, prefix = "") {
  const steps = new Map();
  const entries = [];
  // A fixture's machine serves several tests, and each may fail.
  const blamed = detail.every("failed-at").slice(0, detail.every("used-by").length || 1);
  let lastAct;
  for (const event of detail.events) {
    const step = steps.get(event.number);
    if (event.event === "step-end" && step && (isLaunch(step) || step.firstSaw?.acted)) lastAct = step;
    if (event.event === "step") {
      steps.set(event.number, { ...event, id: `${prefix}${event.number}`, detail, numbered: steps, lastAct, targets: [], failed: blamed.some((each) => each.number === event.number) });
      entries.push(steps.get(event.number));
    } else if (event.event === "step-target") step?.targets.push(event);
    else if (event.event === "step-saw") Object.assign(step ?? {}, { saw: event, firstSaw: step?.firstSaw ?? event });
    else if (event.event === "step-end") Object.assign(step ?? {}, { end: event });
    else if (LANDMARKS[event.event]) entries.push({ landmark: LANDMARKS[event.event](event) });
    else if (blamed.includes(event) && event.places) {
      const screen = detail.every("failure").find((failure) => failure.line > event.line)?.screenshot;
      entries.push({ id: `${prefix}failure${blamed.indexOf(event) || ""}`, places: event.places, t: event.t, detail, targets: [], failed: true, screen });
    } else if (event.event === "prepared" && detail.inner[event.folder]) {
      const prepared = stepsOf(detail.inner[event.folder], `${prefix}${event.folder}.`);
      entries.push({ landmark: "Prepared, once for the run" }, ...prepared, { landmark: "The test" });
    }
  }
  return entries;
}

// The step to open at: the one that failed, or that never ended.
const troubledStep = (entries) => entries.find((step) => step.failed) ?? entries.findLast((step) => step.action && !step.end);
const asked = (step) => `${step.action}(${step.arguments})`;
const stepWords = (step) => step.places.at(-1)?.source || (step.action ? asked(step) : "the failure");

function stepRows(entries, choose) {
  let before;
  return entries.map((step) => {
    if (step.landmark) return h("li.landmark", step.landmark);
    const [outer, own] = [step.places[0], step.places.at(-1)];
    const inHelper = outer !== own;
    const sameCall = before?.places.length > 1 && lineName(before.places[0]) === lineName(outer);
    const gap = before?.end && before.detail === step.detail && step.action ? step.t - before.end.t : 0;
    const ending = step.failed ? ["bad", "failed"] : !step.end ? ["unsure", "never ended"] : step.end.error && ["unsure", `raised ${step.end.error}`];
    before = step;
    step.button = h(
      `button.step${inHelper ? ".inner" : ""}${step.failed ? ".failed" : ""}`,
      { click: () => choose(step), tabindex: -1 },
      h("span.number", { title: lineName(own) }, own.line),
      h("span", h("code", breakable(stepWords(step))), step.action && h("span.asked", asked(step)), ending && h(`b.${ending[0]}`, ending[1])),
      h("span.time", step.end && duration(step.end.seconds)),
    );
    return [
      gap >= GAP_SECONDS && h("li.gap", h("span", "between steps"), h("span.time", duration(gap))),
      inHelper && !sameCall && h("li.call-of", h("span.number", { title: lineName(outer) }, outer.line), h("code", breakable(outer.source))),
      h("li", step.button),
    ];
  });
}

function stepPanel(step) {
  const { detail, end } = step;
  const during = (event) => step.action && event.step === step.number;
  const traffic = trafficRows(detail, during);
  const targets = step.targets.map((target) => `(${(target.box ?? target.point).join(", ")})`).join(" ");
  const facts = {
    Asked: step.action && asked(step),
    Of: step.on,
    Target: targets,
    Gave: end?.result,
    Raised: end?.error,
    Time: step.action && `began at ${step.t.toFixed(3)} s, ${end ? `took ${duration(end.seconds)}` : "never ended"}`,
    Line: step.places.map((place) => `${place.file}:${place.line}`),
  };
  const shots = stepShots(step);
  const receipt = (event) => fold(".line", `Receipt of ${event.operation}`, () => receiptView(event));
  return [
    shots.length ? h("div.shots", figures(shots)) : h("p.quiet", "There was no screen to see."),
    step.saw && seenView(step),
    factList(Object.fromEntries(Object.entries(facts).filter(([, value]) => value))),
    h("div.traffic", detail.every("receipt").filter(during).map(receipt)),
    traffic.length > 0 && [h("h3", "Traffic of this step"), trafficList(traffic)],
  ];
}

// `went(step, how)` is told of each step that the reader goes to. Null if there are no steps.
function stepsView(entries, went) {
  const steps = entries.filter((step) => step.id);
  if (!steps.length) return null;
  const [panel, place] = [h("div.panel"), h("span", { "aria-live": "polite" })];
  let chosen;
  const show = (step) => {
    chosen?.button.removeAttribute("aria-current");
    chosen?.button.setAttribute("tabindex", -1);
    chosen = step;
    step.button.setAttribute("aria-current", "step");
    step.button.setAttribute("tabindex", 0);
    fill(panel, stepPanel(step));
    place.textContent = `${steps.indexOf(step) + 1} of ${steps.length}`;
    previous.setAttribute("aria-disabled", step === steps[0]);
    next.setAttribute("aria-disabled", step === steps.at(-1));
    scrollList();
    view.dispatchEvent(new CustomEvent("step-shown", { detail: step, bubbles: true }));
  };
  // A long list scrolls by itself, which leaves the page, and so Next and Previous, where they are.
  const scrollList = () => {
    const { offsetTop, offsetHeight } = chosen.button;
    const isInSight = offsetTop >= list.scrollTop && offsetTop + offsetHeight <= list.scrollTop + list.clientHeight;
    if (!isInSight) list.scrollTo(0, offsetTop + (offsetHeight - list.clientHeight) / 2);
  };
  const goTo = (step) => {
    show(step);
    step.button.focus({ preventScroll: true });
    step.button.scrollIntoView({ block: "nearest" });
  };
  const move = (by, how) => (how(steps[steps.indexOf(chosen) + by] ?? chosen), went(chosen, "replaceState"));
  const [previous, next] = [h("button", { click: () => move(-1, show) }, "Previous"), h("button", { click: () => move(1, show) }, "Next")];
  const list = h("ol", stepRows(entries, (step) => (goTo(step), went(step, "pushState"))));
  const body = h("div.beside", list, h("div.chosen", h("nav", { "aria-label": "Steps" }, previous, place, next), panel));
  const view = h("section.steps", h("h3", "Steps", h("span.quiet", "The arrow keys walk them")), body);
  view.walk = (by) => move(by, goTo);
  const opening = troubledStep(entries) ?? steps[0];
  show(opening);
  onceShown(list, scrollList);
  return { view, all: steps, show, goTo, opening, find: (id) => steps.find((step) => step.id === id) };
}

// The arrow keys walk the open steps that are nearest to what the reader last chose, wherever the focus is.
let lastChosen = document.body;
for (const kind of ["pointerdown", "focusin"]) addEventListener(kind, ({ target }) => (lastChosen = target));
addEventListener("keydown", (event) => {
  const { target } = event;
  const scrolls = target.matches("pre, .scroll") && (target.scrollHeight > target.clientHeight || target.scrollWidth > target.clientWidth);
  const isTaken = event.defaultPrevented || scrolls || target.closest("input, select") || document.querySelector("dialog[open]");
  if (!ARROWS[event.key] || isTaken || event.altKey || event.metaKey || event.ctrlKey || event.shiftKey) return;
  for (let around = lastChosen.isConnected ? lastChosen : document.body; around instanceof Element; around = around.parentElement) {
    const open = [...around.querySelectorAll("section.steps")].filter((view) => !view.closest("details:not([open]), [hidden]"));
    if (!open.length) continue;
    const view = open.find((each) => each.contains(lastChosen)) ?? open[0];
    // A reader who has gone past the steps means to scroll.
    if (view.getBoundingClientRect().bottom < 0 && ["ArrowUp", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    return view.walk(ARROWS[event.key]);
  }
});
