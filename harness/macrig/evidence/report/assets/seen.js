// What macrig read of a program during a step: its windows, controls and menus, each with its locator.

let wantsSeen = false;

// Each thing is {kind, title, notes, box, call, inside}. Its `call` follows that of the thing that holds it.
function seenView(step) {
  const { saw, detail } = step;
  if (!saw.parts) return h("p.quiet", "What macrig saw was not kept for this step, since the test had reached the limit.");
  const contents = () => {
    detail.seen ??= new Map(detail.every("seen").map((event) => [event.number, event.part]));
    const parts = saw.parts.map((number) => detail.seen.get(number)).filter(Boolean);
    const [menus, windows] = [true, false].map((is) => parts.filter((part) => (part.kind === "menu") === is));
    const marks = parts.flatMap((part) => [part, ...(part.inside ?? [])]).map((thing) => thing.box).filter(Boolean);
    const file = saw.screen ?? step.end?.screen;
    const picture = file && figures([{ href: detail.link(file), caption: `What was read of ${saw.program}`, marks, tight: true }])[0];
    const light = (thing) => () => picture?.querySelectorAll(".mark").forEach((mark, n) => mark.classList.toggle("lit", marks[n] === thing?.box));
    const lighting = (thing) => ({ mouseenter: light(thing), focusin: light(thing), mouseleave: light(null) });
    const words = (thing) => h("span.what", h("span.quiet", thing.kind), " ", thing.title != null && [h("q", thing.title), " "], h("span.quiet", thing.notes?.join(", ")));
    const row = (thing, outer) => {
      const call = thing.call && `${outer}.${thing.call}`;
      return [h("li", lighting(thing), words(thing), call && h("span.locator", copyable(call))), insides(thing, thing.kind === "menu item" ? outer : call)];
    };
    const insides = (thing, outer) => thing.inside?.length > 0 && h("li.inside", h("ul", thing.inside.map((each) => row(each, outer))));
    const menuFold = (menu) => {
      const view = fold(".menu", h("span", lighting(menu), words(menu)), () => h("ul", (menu.inside ?? []).map((item) => row(item, "app"))));
      view.open = saw.menus?.includes(menu.title) ?? false;
      return view;
    };
    const lists = [windows.length ? h("ul", windows.map((window) => row(window, "app"))) : !saw.unread && h("p", "It showed no window."), h("div", menus.map(menuFold))];
    return [
      h("p", "It looked for ", h("code", saw.sought), "."),
      saw.unread && h("p.notice", saw.unread),
      picture,
      saw.menus ? lists.reverse() : lists,
    ];
  };
  const view = fold(".part.seen", h("b", "What macrig saw"), contents);
  view.firstChild.addEventListener("click", () => (wantsSeen = !view.open));
  view.open = wantsSeen || step.failed;
  return view;
}
