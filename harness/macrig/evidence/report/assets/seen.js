// What macrig read of a program during a step: its windows, controls and menus, each with its locator.

let wantsSeen = false;

// A part is a window or a menu. It and each thing `inside` it have a kind, and may have a title, notes, a box and
// the call that finds them.
function partsOf(detail, saw) {
  detail.seen ??= new Map(detail.every("seen").map((event) => [event.number, event.part]));
  return saw.parts.map((number) => detail.seen.get(number)).filter(Boolean);
}

function seenContents({ saw, detail, ...step }) {
  const parts = partsOf(detail, saw);
  const [menus, windows] = [true, false].map((is) => parts.filter((part) => (part.kind === "menu") === is));
  // What lies under a window further in front is listed, but not outlined.
  const covers = (front, box) => front.box && front.box[0] < box[2] && box[0] < front.box[2] && front.box[1] < box[3] && box[1] < front.box[3];
  const inSight = (window, depth) => window.inside.filter(({ box }) => box && !windows.slice(0, depth).some((front) => covers(front, box)));
  const marks = [...parts, ...windows.flatMap(inSight)].map((thing) => thing.box).filter(Boolean);
  const picture = saw.screen && marks.length > 0 && figures([{ href: detail.link(saw.screen), caption: `What was read of ${saw.program}`, marks, tight: true }])[0];

  const light = (thing) => () => picture && picture.querySelectorAll(".mark").forEach((mark, n) => mark.classList.toggle("lit", marks[n] === thing?.box));
  const lighting = (thing) => ({ mouseenter: light(thing), focusin: light(thing), mouseleave: light(null) });
  const words = (thing) => h("span.what", h("span.quiet", thing.kind), " ", thing.title != null && [h("q", thing.title), " "], h("span.quiet", thing.notes?.join(", ")));
  const row = (thing, owner) =>
    h("li", { ...(thing.box && lighting(thing)), style: `margin-left:${thing.depth ?? 0}em` }, words(thing), thing.call && owner && h("span.locator", copyable(`${owner}.${thing.call}`)));
  const inside = (part, owner) => h("ul", part.inside.map((thing) => row(thing, owner)), part.has_more && h("li.quiet", "The rest were not kept."));

  const sought = `${step.action} ${step.on} ${step.arguments}`;
  const isOfMenu = /^(Application\.menu|MenuItem\.)|<MenuItem /.test(sought);
  const menuFold = (menu) => {
    const view = fold(".menu", words(menu), () => inside(menu, "app"));
    for (const [name, listener] of Object.entries(lighting(menu))) view.addEventListener(name, listener);
    view.open = isOfMenu && sought.includes(`'${menu.title}'`);
    return view;
  };
  const windowRows = (window) => [row(window, "app"), window.inside.length > 0 && h("li.inside", inside(window, window.call && `app.${window.call}`))];
  const lists = [windows.length ? h("ul", windows.map(windowRows)) : !saw.unread && !saw.left_out && h("p", `${saw.program} showed no window.`), h("div", menus.map(menuFold))];
  return [
    saw.unread && h("p.notice", `${saw.program} could not be read${parts.length ? " whole" : ""}: ${saw.unread}`),
    saw.left_out > 0 && h("p.notice", `${saw.left_out} of the windows and menus were not kept, since the test had reached the limit.`),
    picture,
    isOfMenu ? lists.reverse() : lists,
  ];
}

function seenView(step) {
  const view = fold(".part.seen", h("b", "What macrig saw"), () => seenContents(step));
  view.firstChild.addEventListener("click", () => (wantsSeen = !view.open));
  view.open = wantsSeen || (step.failed && !step.saw.acted);
  return view;
}
