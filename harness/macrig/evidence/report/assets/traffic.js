// MCP calls, each with the wire messages that it caused.

const TRAFFIC_ROWS = 200;
const BACKGROUND_ROWS = 50;
const WIRE_EVENTS = ["wire", "wire-cut", "wire-closed", "wire-problem", "fault", "traffic-limit"];
const ROUNDING_SECONDS = 0.0005;

// The relay's record has each message's contents, and the host's has its correlation ID.
function correlator(hostTraffic, began) {
  const seen = new Map();
  for (const entry of hostTraffic) {
    const key = `${entry.direction === "to-guest"} ${entry.type} ${entry.id}`;
    if (!seen.has(key)) seen.set(key, []);
    seen.get(key).push(entry);
  }
  return (event) => {
    if (!event.message || event.sender === "harness") return null;
    // Message IDs begin again in each session, so take the match that is nearest in time.
    const distance = (entry) => Math.abs(entry.time - began - event.t);
    const alike = seen.get(`${event.sender === "host"} ${event.message.type} ${event.message.id}`) ?? [];
    return alike.reduce((best, entry) => (distance(entry) < distance(best) ? entry : best), alike[0])?.correlationID;
  };
}

function joinTraffic(detail) {
  const calls = detail.every("mcp").map((event) => ({ ...event, t: event.t - event.seconds, wire: [] }));
  const correlationOf = correlator(detail.hostTraffic, detail.every("rung")[0]?.time);
  const byTime = !detail.hostTraffic.length;
  const rows = [...calls];
  for (const event of detail.events.filter((each) => WIRE_EVENTS.includes(each.event))) {
    const correlation = correlationOf(event);
    // A call is logged as it ends, so the one under way is the next in the log. A job's messages may follow its call.
    const alike = (call) => (correlation ? call.correlation === correlation : byTime || !call.correlation);
    const underWay = (call) => call.line > event.line && call.t - ROUNDING_SECONDS <= event.t && alike(call);
    const before = (call) => correlation && call.line < event.line && alike(call);
    const call = event.event === "wire" && event.sender !== "harness" && (calls.find(underWay) ?? calls.findLast(before));
    (call ? call.wire : rows).push({ ...event, correlation });
  }
  return rows.sort((one, other) => one.t - other.t);
}

const trafficRows = (detail, wanted = () => true) => gatherBackground((detail.traffic ??= joinTraffic(detail)).filter(wanted));

// The host polls the scene all the time. Messages that no call caused fold away, a few dozen at a time.
function gatherBackground(rows) {
  const gathered = [];
  for (const row of rows) {
    const last = gathered.at(-1);
    if (row.event !== "wire" || row.correlation) gathered.push(row);
    else if (last?.background?.length < BACKGROUND_ROWS) last.background.push(row);
    else gathered.push({ t: row.t, background: [row] });
  }
  return gathered;
}

const moment = (event) => h("span.moment", event.t.toFixed(3));

function wireRow(event) {
  const { message, sender } = event;
  if (!message) {
    const what = { "wire-closed": "connection closed", "traffic-limit": "later traffic was not recorded" }[event.event];
    return h("div.line.unsure", moment(event), h("span", what ?? `${event.event}: ${event.what ?? event.problem}`));
  }
  const name = [message.type, message.name, message.args?.action].filter((word) => typeof word === "string").join(" ");
  const lost = event.event === "wire-cut" && h("span.bad", "cut off");
  const summary = [moment(event), h("span.sender", `${sender} →`), h("span", name), lost];
  return fold(".line.wire", [summary, message.ok === false && h("span.bad", "refused")], () => json(message));
}

function backgroundRow(row) {
  const kinds = [...new Set(row.background.map((event) => event.message?.type))].join(", ");
  const words = `${count(row.background.length, "wire message")} outside any call: ${kinds}`;
  return fold(".line.background", [moment(row), h("span.quiet", words)], () => row.background.map(wireRow));
}

function callRow(call) {
  const operation = call.arguments?.operation ?? call.arguments?.action;
  const summary = [
    moment(call),
    h("b", call.tool, typeof operation === "string" && ` ${operation}`),
    call.error && h("span.bad", call.error),
    h("span.quiet", duration(call.seconds), call.wire.length > 0 && ` · ${call.wire.length} on the wire`),
    call.correlation && h("span.chip", { title: call.correlation }, String(call.correlation).slice(0, 8)),
  ];
  return fold(".line.call", summary, () => [
    call.wire.map(wireRow),
    fold(".line", "Arguments", () => json(call.arguments)),
    call.result && fold(".line", "Result", () => json(call.result)),
  ]);
}

function trafficList(rows) {
  const list = h("div.traffic");
  const append = (rest) => {
    list.append(...rest.slice(0, TRAFFIC_ROWS).map((row) => (row.wire ? callRow : row.background ? backgroundRow : wireRow)(row)));
    if (rest.length <= TRAFFIC_ROWS) return;
    const showMore = () => {
      const last = more.previousSibling;
      more.remove();
      append(rest.slice(TRAFFIC_ROWS));
      last.querySelector("summary")?.focus();
    };
    const more = h("button", { click: showMore }, `Show more (${rest.length - TRAFFIC_ROWS} left)`);
    list.append(more);
  };
  append(rows);
  return list;
}

function trafficView(detail) {
  const [rows, byTime] = [trafficRows(detail), !detail.hostTraffic.length];
  const correlations = [...new Set(rows.map((row) => row.correlation).filter(Boolean))];
  const list = h("div", trafficList(rows));
  const choose = ({ target }) =>
    fill(list, [trafficList(target.selectedIndex ? rows.filter((row) => row.correlation === correlations[target.selectedIndex - 1]) : rows)]);
  const options = ["All", ...correlations].map((name) => h("option", name));
  return [
    correlations.length > 0 && h("label", "Correlation ID ", h("select", { change: choose }, options)),
    byTime && rows.some((row) => row.wire?.length) &&
      h("p.quiet", "The host left no record of its own, so wire messages are joined to calls by time."),
    detail.leftOut > 0 && h("p.quiet", `${count(detail.leftOut, "earlier message")} are only in events.jsonl.`),
    list,
  ];
}
