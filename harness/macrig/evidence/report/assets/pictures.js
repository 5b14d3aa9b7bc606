// Screenshots, with marks on them, and the dialog that enlarges a set of them and flips through it.
// A shot is {href, caption, marks}. A mark is a box [left, top, right, bottom] or a point [x, y]. The marks of a
// shot that is `tight` lie on their boxes, and not around them.

const ZOOMS = [1, 2, 4, 8];
const ARROWS = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 };

function markedImage({ href, caption, marks = [], tight }, loaded) {
  const mark = ([left, top, right, bottom]) => {
    const [across, down] = [image.naturalWidth, image.naturalHeight].map((whole) => (part) => `${(part / whole) * 100}%`);
    const corner = `left:${across(left)};top:${down(top)}`;
    if (right === undefined) return h("span.mark.point", { style: corner });
    return h("span.mark", { style: `${corner};width:${across(right - left)};height:${down(bottom - top)}` });
  };
  const load = () => (frame.append(...marks.map(mark)), loaded?.(image));
  const error = () => fill(frame, [h("span.absent", `${decodeURIComponent(href.split("/").at(-1))} is not beside this page`)]);
  const image = h("img", { src: href, alt: caption, load, error });
  const frame = h(tight ? "span.frame.tight" : "span.frame", image);
  return frame;
}

function figures(shots) {
  return shots.map((shot, number) => {
    const click = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      enlarge(shots, number);
    };
    return h("figure", h("a.picture", { href: shot.href, title: "Enlarge", click }, markedImage(shot)), h("figcaption", shot.caption));
  });
}

// Open the dialog on the first mark. A shot that is `close` is zoomed in as far as that mark still fits.
function enlarge(shots, first) {
  const pane = h("div.pane", { tabindex: 0 });
  const marks = shots.find((shot) => shot.marks?.length)?.marks ?? [];
  const boxOf = ([left, top, right = left, bottom = top] = [0, 0]) => ({ x: left + right, y: top + bottom, wide: right - left, high: bottom - top });
  const fits = (zoom) => (boxOf(marks[0]).wide + 32) * zoom < innerWidth * 0.9 && (boxOf(marks[0]).high + 32) * zoom < innerHeight * 0.7;
  let shown = first, zoom = (shots[first].close && ZOOMS.findLast(fits)) || 1, aim = 0;
  const centre = () => {
    const { x, y } = boxOf(marks[aim]);
    pane.scrollTo((x * zoom - pane.clientWidth) / 2, (y * zoom - pane.clientHeight) / 2);
  };
  const size = () => {
    for (const image of pane.querySelectorAll("img")) image.style.width = `${image.naturalWidth * zoom}px`;
    centre();
  };
  const next = marks.length > 1 && h("button", { click: () => ((aim = (aim + 1) % marks.length), centre()) }, "Next mark");
  // The frames are stacked, so that flipping between them moves only what differs.
  const frames = shots.map((shot) => markedImage(shot, size));
  const choose = (buttons, number) => buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === number));
  const flip = (number) => {
    shown = (number + shots.length) % shots.length;
    frames.forEach((frame, index) => (frame.style.visibility = index === shown ? "visible" : "hidden"));
    choose(flips, shown);
  };
  const magnify = (times) => {
    const middle = [pane.scrollLeft + pane.clientWidth / 2, pane.scrollTop + pane.clientHeight / 2].map((at) => (at / zoom) * times);
    zoom = times;
    size();
    if (!marks.length) pane.scrollTo(middle[0] - pane.clientWidth / 2, middle[1] - pane.clientHeight / 2);
    choose(zooms, ZOOMS.indexOf(zoom));
  };
  const flips = shots.map((shot, number) => h("button", { click: () => flip(number), autofocus: number === first && "" }, shot.caption));
  const zooms = ZOOMS.map((times) => h("button", { click: () => magnify(times) }, `${times}×`));
  const keydown = (event) => {
    if (!ARROWS[event.key] || event.target === pane) return;
    event.preventDefault();
    flip(shown + ARROWS[event.key]);
    flips[shown].focus();
  };
  const tools = h("div.tools", h("span", flips), h("span", zooms, next), h("button", { click: () => dialog.close() }, "Close"));
  // The dialog has an entry of its own in the browser's history, so that Back closes it and does no more.
  const close = () => (dialog.remove(), history.state?.enlarged && history.back());
  const dialog = h("dialog", { "aria-label": "Enlarged screen", keydown, close }, tools, fill(pane, frames));
  history[history.state?.enlarged ? "replaceState" : "pushState"]({ enlarged: true }, "");
  document.body.append(dialog);
  flip(first);
  choose(zooms, ZOOMS.indexOf(zoom));
  dialog.showModal();
}

addEventListener("popstate", () => document.querySelector("dialog")?.close());
