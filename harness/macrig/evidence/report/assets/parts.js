"use strict";
// Small parts that every view uses. All text reaches the page through h(), as text nodes.

const DATA = JSON.parse(document.getElementById("data").textContent);
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;
const GOOD = ["passed", "clean"];
const NEUTRAL = ["not-applicable", "not-run"];
const BAD = ["failed", "error", "dirty", "damaged", "unverifiable"];

function printable(text) {
  return String(text).replace(/\r\n?/g, "\n").replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// h("p.quiet", {title: "..."}, "text", child). Attributes are optional, and null or false is left out.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, printable(value));
  }
  return fill(element, children);
}

function fill(element, children) {
  if (element.firstChild) element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child instanceof Node ? child : printable(child));
  }
  return element;
}

// A <details> element whose contents are made when it first opens. `unfold()` opens it and waits for them.
function fold(selector, summary, contents) {
  const details = h(`details${selector}`, h("summary", summary));
  const make = async () => {
    let made;
    try {
      made = await contents();
    } catch (error) {
      made = h("p.notice", `This part of the evidence cannot be read: ${error.message}`);
    }
    details.append(h("div.contents", made));
  };
  let making;
  details.addEventListener("toggle", () => (making ??= make()));
  details.unfold = () => ((details.open = true), (making ??= make()));
  return details;
}

const tone = (word) =>
  GOOD.includes(word) ? "good" : BAD.includes(word) ? "bad" : NEUTRAL.includes(word) ? "quiet" : "unsure";
const outcome = (word) => h(`span.outcome.${tone(word)}`, word);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const when = (started) => `${started.slice(0, 10)} ${started.slice(11, 19)} UTC`;
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const code = (text) => h("pre", { tabindex: 0 }, text);
const json = (value) => code(JSON.stringify(value, null, 2));

// A test's name or a chain of calls has no spaces, so say where a line may break in it.
const breakable = (name) => name.split(/(?<=::|[/_]|\((?!\)))|(?=\[)|(?<=\))(?=\.)/).map((word) => [word, h("wbr")]);

// Call `then` once an element that is not yet on the page has a size.
function onceShown(element, then) {
  const observer = new ResizeObserver(() => element.clientHeight && (observer.disconnect(), then()));
  observer.observe(element);
}

// Code, and a button that copies it. A browser may refuse the clipboard, and the code is then left selected.
function copyable(source) {
  const text = h("code", breakable(source));
  const copy = async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  };
  const button = h("button", { click: copy, blur: () => (button.textContent = "Copy"), "aria-live": "polite" }, "Copy");
  return [text, button];
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${Number(seconds).toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

function fact(value) {
  if (value === "unknown") return h("i.quiet", "unknown");
  if (Array.isArray(value)) return value.length ? value.map((item) => h("div", fact(item))) : "none";
  if (value?.sha256) return [`${value.name ?? value.path} `, h("span.quiet", [value.sha256].flat().join(" "))];
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

const factList = (facts) => h("dl", Object.entries(facts).map(([name, value]) => [h("dt", name), h("dd", fact(value))]));

function table(headings, rows) {
  const head = h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading))));
  return h("table", head, h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))));
}

// The address names a run, a test in it and a step of that test.
function address(night, rung, step) {
  const named = Object.entries({ night: DATA.nights.length > 1 ? night : undefined, rung, step });
  return `#${new URLSearchParams(named.filter(([, value]) => value !== undefined))}`;
}
