// What is chosen and what is searched for, and the address, keys and fields that change them.

const calls = data.traces.flatMap((trace) =>
  trace.calls.map((call, index) => Object.assign(call, { trace, index })),
);
let search = new Search("", false);
let matches = calls;
let chosen = null;
let drawnTrace = null;

function showOnly(view) {
  for (const id of ["trace", "methods", "message"]) byId(id).hidden = id !== view;
  byId("methods-link").ariaCurrent = view === "methods" ? "true" : null;
  if (view !== "trace") choose(null);
}

function say(...content) {
  showOnly("message");
  byId("message").replaceChildren(...content);
}

function choose(call) {
  chosen = call;
  for (const trace of data.traces) trace.link.ariaCurrent = trace === call?.trace ? "true" : null;
  if (!call) return;
  showOnly("trace");
  const { trace } = call;
  if (trace !== drawnTrace) {
    drawnTrace = trace;
    byId("heading").replaceChildren(...traceHeading(trace));
    byId("ticks").replaceChildren(...trace.ticks.map((tick) => element("small", "", tick)));
    byId("calls").replaceChildren(...trace.calls.map(callRow));
  }
  const rows = byId("calls").children;
  trace.calls.forEach((each, index) => {
    rows[index].ariaCurrent = each === call ? "true" : null;
    rows[index].classList.toggle("match", search.isOn && each.isMatch);
  });
  const hasChildren = trace.calls[call.index + 1]?.level > call.level;
  byId("details").replaceChildren(...details(call, hasChildren, search));
  // Only the lists scroll, so that the search field stays where it is while one types.
  reveal(byId("traces"), trace.link);
  reveal(byId("calls"), rows[call.index]);
  for (const value of byId("details").querySelectorAll("dd")) {
    reveal(value, value.querySelector("mark"));
  }
}

function reveal(list, item) {
  if (!item) return;
  const outer = list.getBoundingClientRect();
  const inner = item.getBoundingClientRect();
  if (inner.top < outer.top) list.scrollTop -= Math.ceil(outer.top - inner.top);
  else if (inner.bottom > outer.bottom) list.scrollTop += Math.ceil(inner.bottom - outer.bottom);
}

// Chooses a call without adding a step to the browser's history.
function move(call) {
  choose(call);
  history.replaceState(null, "", `#${call.id}`);
}

function followAddress() {
  const id = location.hash.slice(1).replaceAll("%20", "").toLowerCase();
  // A narrow screen shows either the list of traces or what was opened from it.
  document.body.classList.toggle("opened", id !== "" || !calls.length);
  if (!calls.length) return say("No calls to show.");
  if (id === "methods") return showOnly("methods");
  if (!id) return choose(matches[0] ?? calls[0]);
  const isNamed = (call) =>
    call.id.startsWith(id) || (call.index === 0 && call.trace.id.startsWith(id));
  const named = calls.filter(isNamed);
  if (named.length === 1) return choose(named[0]);
  if (named.length > 1) {
    const links = named.slice(0, 20).map((call) => link(call.id, "trace", call.id, title(call)));
    return say(`${named.length} calls have an id that starts with ${id}.`, ...links);
  }
  const way = /^[0-9a-f]+$/.test(id) ? ` To look in the whole log, run: recurgent log show ${id}` : "";
  say(`No call on this page has the id ${id}.${way}`);
}

function applySearch() {
  search = new Search(byId("search").value, byId("errors-only").checked);
  matches = calls.filter((call) => (call.isMatch = search.matches(call)));
  for (const trace of data.traces) {
    const first = trace.calls.find((call) => call.isMatch);
    trace.link.hidden = !first;
    trace.link.href = `#${search.isOn && first ? first.id : trace.id}`;
  }
  const listed = data.traces.filter((trace) => !trace.link.hidden).length;
  const traces = counted(data.traces.length, "trace");
  const found = `${matches.length.toLocaleString("en")} ${matches.length === 1 ? "match" : "matches"}`;
  byId("count").textContent = search.isOn ? `${found} in ${listed} of ${traces}` : traces;
}

function searchAndOpen() {
  applySearch();
  if (matches.length) return move(chosen?.isMatch ? chosen : matches[0]);
  const limits = "The log keeps only the start of a long text, list or batch.";
  say(`No call on this page matches. ${search.words.length ? limits : ""} ${data.left_out}`);
}

// The next match in that direction, or with `byTrace` the first match of the next trace.
function step(direction, byTrace) {
  let index = chosen ? calls.indexOf(chosen) : -1;
  while (calls[(index += direction)]) {
    const call = calls[index];
    if (!call.isMatch || (byTrace && call.trace === chosen?.trace)) continue;
    return move(byTrace ? call.trace.calls.find((each) => each.isMatch) : call);
  }
}

function onKey(event) {
  const { key, target } = event;
  // In the details and the table, the arrow keys scroll as usual.
  if (event.altKey || event.ctrlKey || event.metaKey || target.closest("#details, #methods")) return;
  const isTyping = target === byId("search");
  let inTraces = target.closest("#traces") !== null;
  if (key === "ArrowDown" || key === "ArrowUp") step(key === "ArrowDown" ? 1 : -1, inTraces);
  else if (isTyping && key === "Enter") step(event.shiftKey ? -1 : 1, false);
  else if (!isTyping && (key === "ArrowLeft" || key === "ArrowRight")) inTraces = key === "ArrowLeft";
  else return;
  event.preventDefault();
  const focus = chosen && (inTraces ? chosen.trace.link : byId("calls").children[chosen.index]);
  if (!isTyping) focus?.focus({ preventScroll: true });
}

for (const [name, value, whole] of data.figures) {
  const figure = element("dd", "", value, whole && element("small", "", ` ${whole}`));
  byId("figures").append(element("div", "", element("dt", "", name), figure));
}
byId("left-out").textContent = data.left_out;
document.querySelector("nav").hidden = !calls.length;
if (calls.length) {
  for (const trace of data.traces) byId("traces").append((trace.link = traceLink(trace)));
  drawMethods((name) => {
    byId("search").value = `"${name}("`;
    searchAndOpen();
  });
  applySearch();
  byId("search").addEventListener("input", searchAndOpen);
  byId("errors-only").addEventListener("change", searchAndOpen);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followAddress);
  // A link to the call that is already in the address changes nothing there, yet must open it.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.href === location.href) followAddress();
  });
}
followAddress();
