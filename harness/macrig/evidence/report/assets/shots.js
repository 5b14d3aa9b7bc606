// Choosing the pictures that show a step. A guest may draw long after a call has returned.

const LATER_SECONDS = 2;
const REDRAW_SECONDS = 0.5;
const ENDS_A_WAIT = ["keys", "pointer", "life", "rewind", "checkpoint"];

const isLaunch = (step) => step.action?.endsWith(".launch");
const eventsAfter = ({ detail, end }) => (end && !end.error ? detail.events.slice(end.line + 1) : []);

// A launch returns before its program has drawn, and any act may return in the middle of a redraw. Return the picture
// on which a later step first found something, which is `sure`, or else the last one before any input.
function settledPicture(step) {
  if (!step.end || step.end.error || !(isLaunch(step) || step.firstSaw?.acted)) return null;
  const latest = step.end.t + (isLaunch(step) ? Infinity : REDRAW_SECONDS);
  let newest = { file: step.end.screen, t: step.end.t };
  for (const event of eventsAfter(step)) {
    if (event.t > latest || ENDS_A_WAIT.includes(event.event)) break;
    if (event.event === "step") {
      const next = step.numbered.get(event.number);
      // A program has its menu bar before its windows, and has drawn both by the time that a menu opens.
      const isEarly = isLaunch(step) && next.firstSaw && partsOf(step.detail, next.firstSaw).every((part) => part.kind === "menu");
      const found = !isLaunch(next) && ((isEarly && next.targets.at(-1)) || (next.firstSaw ?? next.targets[0]));
      if (found && found.t <= latest) return { file: found.screen, t: found.t, sure: true, step: next };
      if (isLaunch(next) || !isLaunch(step)) break;
    } else if (event.event === "screenshot") {
      newest = event;
      if (!["screen", "step"].includes(event.name)) break;
    }
  }
  return newest;
}

// The next picture is shown too if it comes soon, and before another step begins.
function laterPicture(step) {
  for (const event of eventsAfter(step)) {
    if (event.event === "step" || event.t - step.end.t > LATER_SECONDS) break;
    if (event.event === "screenshot") return ["screen", "step", "end", "crash"].includes(event.name) ? event : null;
  }
  return null;
}

// The step's own first picture is from before it waited for its program, so use the one from the end of that wait.
function pictureBefore(step) {
  if (step.firstSaw?.acted) return step.firstSaw.screen;
  const settled = step.lastAct && settledPicture(step.lastAct);
  return settled?.step === step ? settled.file : step.screen;
}

function stepShots(step) {
  const settled = settledPicture(step);
  const launched = isLaunch(step) && settled;
  const [before, after] = [pictureBefore(step), settled?.file ?? step.end?.screen];
  const afterWords = () => {
    if (launched && after !== step.end.screen) return `After, ${duration(launched.t - step.end.t)} later`;
    return launched && !launched.sure ? "As it returned. The program may have drawn only later." : before === after ? "Before and after" : "After";
  };
  const caption = (file) => (!step.action ? "When it failed" : file === after ? afterWords() : file === before ? "Before" : "During");
  const files = new Set([before, ...step.targets.map((target) => target.screen), after].filter(Boolean));
  const shots = [...files].map((file) => {
    const marks = step.targets.filter((target) => target.screen === file).map((target) => target.box ?? target.point);
    return { href: step.detail.link(file), caption: caption(file), marks };
  });
  const later = !launched && laterPicture(step);
  return later && later.t > (settled?.t ?? 0) ? [...shots, { href: step.detail.link(later.file), caption: `${duration(later.t - step.end.t)} later` }] : shots;
}
