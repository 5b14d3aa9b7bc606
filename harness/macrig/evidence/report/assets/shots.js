// Choosing the pictures that show a step. A guest may draw long after a call has returned.

const LATER_SECONDS = 2;
const ENDS_A_WAIT = ["keys", "pointer", "life", "rewind", "checkpoint"];

const isLaunch = (step) => step.action?.endsWith(".launch");
const eventsAfter = ({ detail, end }) => (end && !end.error ? detail.events.slice(end.line + 1) : []);

// A launch returns before its program has drawn. Return the picture on which a later step first found something,
// which is `sure`, or else the last one before any input or the end of the test.
function pictureOfLaunch(step) {
  let newest = { file: step.end.screen, t: step.end.t };
  for (const event of eventsAfter(step)) {
    if (event.event === "step" && isLaunch(event)) break;
    const found = event.event === "step" && ["step-saw", "step-target"].map((kind) => step.detail.events.find((each) => each.event === kind && each.number === event.number)).find(Boolean);
    if (found) return { file: found.screen, t: found.t, sure: true, step: found.number };
    if (ENDS_A_WAIT.includes(event.event)) break;
    if (event.event === "screenshot") newest = event;
    if (event.event === "screenshot" && !["screen", "step"].includes(event.name)) break;
  }
  return newest;
}

// After any other step, the next picture is shown too if it comes soon, and before another step begins.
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
  const launched = step.launch?.end && pictureOfLaunch(step.launch);
  return launched && launched.step === step.number ? launched.file : step.screen;
}

function stepShots(step) {
  const launched = isLaunch(step) && step.end && !step.end.error ? pictureOfLaunch(step) : null;
  const [before, after] = [pictureBefore(step), launched?.file ?? step.end?.screen];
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
  return later ? [...shots, { href: step.detail.link(later.file), caption: `${duration(later.t - step.end.t)} later` }] : shots;
}
