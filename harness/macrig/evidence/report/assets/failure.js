// What went wrong in a test, with the pictures that show it and the command that runs it again.

const ACTIVITY = {
  hung: "Hung: the screen is still, and the processor is spinning in one place.",
  busy: "Busy: the screen kept changing.",
  waiting: "Waiting: the guest is alive with a still screen, as at an alert.",
};

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// A run folder can be moved, so the command names the place where it is now. A server's address tells only the
// end of that path, and the place where the run was when the page was made may tell the rest.
function placeOf(rung) {
  const path = decodeURIComponent(new URL(`${rung.link}/`, location.href).pathname).slice(0, -1);
  if (location.protocol === "file:") return path;
  return `/${rung.place}`.endsWith(path) || path.endsWith(`/${rung.place}`) ? rung.place : path.slice(1);
}

function reproduceView(rung) {
  const words = [placeOf(rung), rung.name];
  const download = location.protocol !== "file:" && !rung.command && ` If the run is not there, download it first, as ${words[0]}.`;
  if (words.some((word) => word.startsWith("-"))) words.unshift("--");
  const command = copyable(rung.command ?? `macrig reproduce ${words.map(shellWord).join(" ")}`);
  return [h("div.command", command), h("p.quiet.hint", DATA.nights[rung.night].whereToRun, download)];
}

// The failed step and any screen mismatch are in the packed detail, so they appear a moment later.
function failureView(rung) {
  const failure = rung.failure ?? { stage: "unknown", category: rung.outcome, message: "" };
  const cause = h("p.cause", "Stage ", h("b", failure.stage), ", cause ", h("b", failure.category), ", cleanup ", outcome(rung.cleanup));
  // A program that lacks what the test looked for is idle, as it should be.
  const isMerelyIdle = failure.activity === "waiting" && ["not-found", "unmet"].includes(failure.category);
  const words = h(
    "div",
    cause,
    failure.stage === "setup" && h("p.notice", "A set-up error: a fixture raised, so the test's body never ran."),
    failure.stage === "teardown" && h("p.notice", "A teardown error: a fixture raised after the test's body had ended."),
    failure.activity && !isMerelyIdle && h("p.notice", ACTIVITY[failure.activity] ?? failure.activity),
    failure.message && code(failure.message),
    reproduceView(rung),
  );
  const screen = h("div.screen");
  const view = h("div", h("div.failure", words, screen));
  const show = (file, caption) => fill(screen, figures([{ href: linkIn(rung)(file), caption }]));
  if (failure.screenshot) show(failure.screenshot, "The screen when it failed");
  loadDetail(rung).then((detail) => {
    const [mismatch, last, step] = [detail.every("screen-mismatch").at(-1), detail.every("screenshot").at(-1), troubledStep(stepsOf(detail))];
    if (step) {
      const link = h("a", { href: address(rung.night, rung.name, step.id) }, lineName(step.places.at(-1)));
      cause.after(h("p.at", "At ", link, " ", h("code", breakable(stepWords(step)))));
    }
    if (mismatch && failure.category === "screen-mismatch") {
      screen.remove();
      view.append(mismatchView(detail, mismatch));
    } else if (last && !failure.screenshot) show(last.file, "The last screen before the machine stopped");
  });
  return view;
}

function mismatchView(detail, mismatch) {
  const marks = detail.differing[mismatch.difference] ?? [];
  const roles = ["expected", "actual", "difference"].filter((role) => mismatch[role]);
  const shots = roles.map((role) => ({ href: detail.link(mismatch[role]), caption: capital(role), marks, close: marks.length > 0 }));
  const outlined = marks.length > 0 && `What differs is outlined, in ${count(marks.length, "place")}. `;
  const hint = h("p.quiet.hint", outlined, "Choose a picture to enlarge it, and flip with the arrow keys.");
  return h("div", h("div.mismatch", figures(shots)), hint);
}
