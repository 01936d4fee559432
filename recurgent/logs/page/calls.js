// Draws a trace's link, a call's row and a call's details.

const SOURCES = {
  stored: "stored program",
  written: "new program",
  model: "model's answer",
  none: "no program",
};
const tone = (call) => (call.error ? "failed" : call.source);

// Failure is said in words, since not everybody sees its colour.
function failureMark(hasFailed, failures) {
  if (hasFailed) return element("span", "flag", "✕ failed");
  return failures > 0 && element("span", "flag inside", `! ${failures} failed inside`);
}

function title(call) {
  return element("span", "title", element("b", "", call.name), call.arguments);
}

function traceTitle(trace) {
  if (trace.is_finished) return title(trace.calls[0]);
  return element("span", "title", element("b", "", "Unfinished trace"), ` ${trace.id.slice(0, 8)}`);
}

function traceLink(trace) {
  const top = trace.is_finished ? trace.calls[0] : null;
  const size = trace.size > 1 && counted(trace.size, "call");
  const facts = [top?.duration, size, trace.cost && `cost ${trace.cost}`];
  return link(
    trace.id,
    `trace ${top ? tone(top) : "none"}`,
    traceTitle(trace),
    failureMark(top?.error, trace.failures),
    element("small", "", trace.time),
    element("small", "", facts.filter(Boolean).join(" · ")),
  );
}

function traceHeading(trace) {
  const why = "Its top call is still running, or its process ended first. These calls have ended.";
  return [
    element("h2", "", traceTitle(trace)),
    element("p", "quiet", `${trace.ticks.at(-1)}, ${trace.totals}`),
    element("p", "quiet", !trace.is_finished && why),
  ];
}

function callRow(call) {
  const name = element("span", "name", title(call), failureMark(call.error, call.failures));
  name.style.setProperty("--level", Math.min(call.level, 12));
  name.classList.toggle("child", call.level > 0);
  const bar = element("span", "bar");
  bar.style.left = `${call.left * 100}%`;
  bar.style.width = `${call.width * 100}%`;
  return link(
    call.id,
    `row ${tone(call)}`,
    name,
    element("span", "track", bar),
    element("small", "time", call.duration),
    element("small", "cost", call.cost),
  );
}

function stepBlock(step, search) {
  const line = (runs) => {
    const spans = runs.map(([kind, text]) => element("span", kind, text));
    return element("span", "line", spans, "\n");
  };
  const lines = data.programs[step.program]?.map(line);
  return element(
    "div",
    step.error ? "step rejected" : "step",
    element("h3", "", step.error ? `${step.label} failed` : step.label),
    lines && element("pre", "", lines),
    step.is_lost && element("p", "quiet", "Its code is no longer in the log or the store."),
    step.error && element("p", "error", search.marked(step.error)),
  );
}

function details(call, hasChildren, search) {
  const entry = (name, text) => [element("dt", "", name.replace("_", " ")), element("dd", "", text)];
  const values = [
    ...Object.entries(call.values).flatMap(([name, text]) => entry(name, search.marked(text))),
    ...Object.entries(call.prompts).flatMap(([name, text]) => entry(name, text)),
  ];
  const badge = element("span", "badge", call.error ? "✕ failed" : SOURCES[call.source]);
  return [
    element("h2", tone(call), search.marked(call.name), badge),
    element("p", "quiet", [call.id, call.duration, call.usage].filter(Boolean).join(" · ")),
    hasChildren && element("p", "quiet", `With its children: ${call.totals}`),
    element("dl", "", values),
    call.remark && element("p", "quiet", call.remark),
    call.error && element("p", "error", search.marked(call.error)),
    ...call.steps.map((step) => stepBlock(step, search)),
  ].filter(Boolean);
}
