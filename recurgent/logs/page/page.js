"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const tone = (call) => (call.error ? "failed" : call.source);
let drawn = null;

// Strings become text nodes, so nothing that was logged is ever parsed as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function link(call, className, ...children) {
  const node = element("a", `${className} ${tone(call)}`, ...children);
  node.href = `#${call.id}`;
  return node;
}

function title(call) {
  return element("span", "title", element("b", "", call.name), call.arguments);
}

function traceLink({ calls, time }) {
  const size = calls.length > 1 ? ` · ${calls.length} calls` : "";
  const facts = element("small", "", `${time} · ${calls[0].duration}${size}`);
  return link(calls[0], "trace", title(calls[0]), facts);
}

function callRow(call) {
  const name = title(call);
  name.style.setProperty("--level", Math.min(call.level, 12));
  name.classList.toggle("child", call.level > 0);
  const bar = element("span", "bar");
  bar.style.left = `${call.left * 100}%`;
  bar.style.width = `${call.width * 100}%`;
  const track = element("span", "track", bar);
  return link(call, "row", name, track, element("small", "", call.duration));
}

function stepBlock(step) {
  const runs = data.programs[step.program]?.map(([kind, text]) => element("span", kind, text));
  return element(
    "div",
    step.error ? "step rejected" : "step",
    element("h3", "", step.error ? `${step.label} failed` : step.label),
    runs && element("pre", "", runs),
    step.is_lost && element("p", "quiet", "Its code is no longer in the log or the store."),
    step.error && element("p", "error", step.error),
  );
}

function details(call) {
  const facts = [call.id, call.duration, call.usage].filter(Boolean).join(" · ");
  const values = Object.entries(call.values).flatMap(([name, text]) => [
    element("dt", "", name.replace("_", " ")),
    element("dd", "", text),
  ]);
  return [
    element("h2", tone(call), call.name, element("span", "badge", tone(call))),
    element("p", "quiet", facts),
    element("dl", "", values),
    ...(call.error ? [element("p", "error", call.error)] : []),
    ...call.steps.map(stepBlock),
  ];
}

function mark(list, chosen) {
  [...list.children].forEach((node, index) => (node.ariaCurrent = index === chosen ? "true" : null));
}

function show() {
  const isChosen = (call) => `#${call.id}` === location.hash;
  const trace = data.traces.find(({ calls }) => calls.some(isChosen)) ?? data.traces[0];
  const call = trace.calls.find(isChosen) ?? trace.calls[0];
  if (trace !== drawn) {
    drawn = trace;
    byId("ticks").replaceChildren(...trace.ticks.map((tick) => element("small", "", tick)));
    byId("calls").replaceChildren(...trace.calls.map(callRow));
  }
  mark(byId("traces"), data.traces.indexOf(trace));
  mark(byId("calls"), trace.calls.indexOf(call));
  byId("details").replaceChildren(...details(call));
}

function filter({ target }) {
  const wanted = target.value.toLowerCase();
  const matches = (call) =>
    [call.id, call.name + call.arguments, call.error].join(" ").toLowerCase().includes(wanted);
  [...byId("traces").children].forEach((node, index) => {
    node.hidden = !data.traces[index].calls.some(matches);
  });
}

for (const [name, value] of Object.entries(data.figures)) {
  byId("figures").append(element("div", "", element("dt", "", name), element("dd", "", value)));
}
byId("cut").hidden = !data.is_cut;
byId("empty").hidden = data.traces.length > 0;
if (data.traces.length) {
  byId("tree").hidden = byId("details").hidden = false;
  byId("traces").append(...data.traces.map(traceLink));
  byId("filter").addEventListener("input", filter);
  addEventListener("hashchange", show);
  show();
}
