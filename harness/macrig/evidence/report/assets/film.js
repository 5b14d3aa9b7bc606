// The film of a test's screen, which plays and scrubs in step with the steps. film.schema.json describes its files.
// The slider has a notch for each moment: a frame, a screenshot, a gap, or the start or end of a step.

const FILM_LAG_SECONDS = 1; // How far the film can be behind the screen. A screenshot is exact.
const LONGEST_STILL_SECONDS = 1;
const SPEEDS = { "¼×": 0.25, "1×": 1, "4×": 4 };
const GAPS = {
  off: "The machine is off",
  "left-out": "This part was left out, to keep the film within its size limit",
  broken: "Filming failed here",
  none: "No film was kept of this part",
};

// A picture is {t, href}. A frame also has the `size` of the screen, and draws the first `count` of its `patches`.
function framesOf(detail, sheets) {
  return sheets.flatMap(({ size, patches }, number) => {
    const href = `${detail.link("film")}/${number + 1}.png`;
    return patches.flatMap(([t], index) => (patches[index + 1]?.[0] === t ? [] : { t, href, size, patches, count: index + 1 }));
  });
}

// Return the moments of one machine. Each has all that holds then: its frame, screenshot, gap, step and stage.
function momentsOf(detail, steps) {
  const { sheets, gaps } = detail.film ? JSON.parse(detail.film) : { sheets: [], gaps: [{ t: 0, why: "none" }] };
  const lost = detail.every("warning").map((event) => event.lost);
  const screenshots = detail.every("screenshot").filter(({ file }) => !lost.includes(file));
  const changes = [
    ...detail.every("stage").map(({ t, stage }) => ({ t, stage, isQuiet: true })),
    ...framesOf(detail, sheets).map((frame) => ({ t: frame.t, frame, gap: null })),
    ...gaps.map((gap) => ({ t: gap.t, gap })),
    ...screenshots.map(({ t, file }) => ({ t, shot: { t, file, href: detail.link(file) } })),
    ...steps.flatMap((step) => [{ t: step.t, step, inStep: true }, { t: step.action ? (step.end?.t ?? Infinity) : step.t, inStep: false }]),
  ];
  let state = { detail };
  return changes
    .filter(({ t }) => t < Infinity)
    .sort((one, other) => one.t - other.t)
    .map((change) => (state = { ...state, isQuiet: false, ...change }))
    .filter((moment) => !moment.isQuiet);
}

function pictureAt({ t, frame, shot, gap }) {
  return shot && (!frame || (shot.t >= frame.t && (gap || t - shot.t < FILM_LAG_SECONDS))) ? shot : frame;
}

function momentWords({ t, step, inStep, stage }) {
  const place = step && (step.action ? `line ${step.places.at(-1)?.line}` : "the failure");
  const during = inStep ? `during ${place}` : step && stage === "test" ? `after ${place}` : stage;
  return [`${t.toFixed(2)} s`, during].filter(Boolean).join(", ");
}

// `draw(moment)` puts a moment on the screen once its picture has loaded, unless a later call has overtaken it.
function filmScreen(moments) {
  const [canvas, label] = [h("canvas", { role: "img", "aria-label": "The screen" }), h("span", { hidden: true })];
  const [wide, high] = [0, 1].map((side) => moments.reduce((most, { frame }) => Math.max(most, frame?.size[side] ?? 0), 1));
  const view = h("div.reel", { style: `aspect-ratio:${wide}/${high}` }, canvas, label);
  const images = new Map();
  const load = (href) => {
    if (!images.has(href)) images.set(href, new Promise((done) => h("img", { load: ({ target }) => done(target), error: () => done(null), src: href })));
    return images.get(href);
  };
  let wanted;
  const draw = async (moment) => {
    wanted = moment;
    view.setAttribute("aria-busy", true);
    const picture = pictureAt(moment);
    const image = picture && (await load(picture.href));
    if (wanted !== moment) return;
    [canvas.width, canvas.height] = picture?.size ?? [image?.naturalWidth ?? wide, image?.naturalHeight ?? high];
    const patches = picture?.patches?.slice(0, picture.count) ?? [[0, 0, 0, canvas.width, canvas.height, 0, 0]];
    const context = canvas.getContext("2d");
    for (const [, left, top, width, height, x, y] of image ? patches : []) context.drawImage(image, x, y, width, height, left, top, width, height);
    const words = picture && !image ? `${decodeURIComponent(picture.href)} is not beside this page` : GAPS[moment.gap?.why];
    fill(label, [words]).hidden = !words;
    canvas.classList.toggle("stale", picture?.t < moment.gap?.t);
    view.setAttribute("aria-busy", false);
  };
  return { view, draw, preload: (moment) => moment?.frame && load(moment.frame.href) };
}

// `reached(step)` is told of the step that the film has come to, and `rested()` that the reader has stopped there.
function filmPlayer(moments, reached, rested) {
  const screen = filmScreen(moments);
  const last = moments.length - 1;
  const starts = [0]; // When each moment comes in playing, which cuts a long still short.
  for (const [index, { t }] of moments.slice(1).entries()) starts.push(starts[index] + Math.min(Math.abs(t - moments[index].t), LONGEST_STILL_SECONDS));
  let shown = 0, request = null;
  const seek = (index) => {
    slider.value = shown = index;
    slider.setAttribute("aria-valuetext", (words.textContent = momentWords(moments[index])));
    screen.draw(moments[index]);
  };
  const follow = (index) => (seek(index), reached(moments[index].listed));
  const pause = () => {
    cancelAnimationFrame(request);
    request = null;
    button.textContent = "Play";
  };
  const play = () => {
    if (shown === last) follow(0);
    let position = starts[shown], before;
    const tick = (now) => {
      if (!view.isConnected || view.closest("details:not([open]), [hidden]")) return pause();
      position += (Math.min(now - (before ?? now), 200) / 1000) * SPEEDS[speed.value]; // A hidden tab has no ticks.
      before = now;
      let index = shown;
      while (starts[index + 1] <= position) index++;
      if (index !== shown) follow(index);
      screen.preload(moments[Math.min(index + 10, last)]);
      if (index < last) request = requestAnimationFrame(tick);
      else (pause(), rested());
    };
    request = requestAnimationFrame(tick);
    button.textContent = "Pause";
  };
  const button = h("button.play", { click: () => (request === null ? play() : (pause(), rested())) }, "Play");
  const scrub = () => (pause(), follow(slider.valueAsNumber));
  const slider = h("input", { type: "range", min: 0, max: last, "aria-label": "Place in the film", input: scrub, change: rested });
  const speed = h("select", { "aria-label": "Speed" }, Object.keys(SPEEDS).map((name) => h("option", { selected: name === "1×" && "" }, name)));
  const words = h("span.moment");
  const enlarge = () => (document.fullscreenElement ? document.exitFullscreen() : view.requestFullscreen());
  const tools = h("div.controls", button, words, speed, document.fullscreenEnabled && h("button", { click: enlarge }, "Full screen"));
  const view = h("div.film", { role: "group", "aria-label": "Film" }, screen.view, h("div.scrubber", slider, stepBars(moments)), tools);
  return { view, goTo: (index) => (pause(), seek(index)) };
}

// A bar under the slider for each step.
function stepBars(moments) {
  const spans = new Map();
  moments.forEach(({ step, inStep }, index) => inStep && spans.set(step, [spans.get(step)?.[0] ?? index, index + 1]));
  const share = (notches) => `${(notches / Math.max(moments.length - 1, 1)) * 100}%`;
  const bar = ([step, [from, to]]) => h(step.failed ? "span.bar.bad" : "span.bar.stage", { style: `left:${share(from)};width:${share(to - from)}` });
  return h("div.track", [...spans].map(bar));
}

// Where the film stands for a step: at its start, or for the failed one at the picture of the failure.
function momentFor(moments, step) {
  const detail = step?.detail ?? moments.at(-1).detail;
  if (step && !step.failed && (step.end || !step.action)) return moments.findIndex((moment) => moment.step === step);
  const file = detail.every("failure")[0]?.screenshot;
  const failure = moments.findIndex((moment) => file && moment.detail === detail && moment.shot?.file === file);
  if (failure >= 0) return failure;
  const isWithin = (moment) => !step || (moment.step === step && moment.inStep);
  const seen = moments.findLastIndex((moment) => isWithin(moment) && !moment.gap);
  return Math.max(seen < 0 ? moments.findIndex(isWithin) : seen, 0);
}

// Return the view of a test's steps with its film in it, or whichever of the two it has. `steps` is from `stepsView`.
function withFilm(detail, steps, went) {
  const machines = [detail.inner.prepare, detail].filter(Boolean);
  if (!machines.some((machine) => machine.film)) return steps?.view;
  let chosen = steps?.opening, isFollowing = false, film, moments;
  const reached = (step = steps?.all[0]) => {
    if (step === chosen) return;
    isFollowing = true;
    steps.show((chosen = step));
    isFollowing = false;
  };
  try {
    moments = machines.flatMap((machine) => momentsOf(machine, steps?.all.filter((step) => step.detail === machine) ?? []));
    moments.forEach((moment, index) => (moment.listed = moment.step ?? moments[index - 1]?.listed));
    film = filmPlayer(moments, reached, () => chosen && went(chosen, "replaceState"));
    film.goTo(momentFor(moments, chosen));
  } catch (error) {
    return [h("p.notice", `The film cannot be read: ${error.message}`), steps?.view];
  }
  if (!steps) return h("section.alone", h("h3", "Film"), film.view);
  steps.view.querySelector(".panel").before(film.view);
  steps.view.addEventListener("step-shown", ({ detail: step }) => isFollowing || film.goTo(momentFor(moments, (chosen = step))));
  return steps.view;
}
