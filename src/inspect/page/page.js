// Draws the reports in #data. A model's text only ever becomes text nodes, never markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const ROW = 22; // as .step's height
const LANE = 12;
const MOST_LANES = 12;
const COLOURS = ["var(--accent)", "#2f9e6e", "#9a5fd0", "#b8860b"];

// ---- Small helpers ----

const byId = (id) => document.getElementById(id);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const fileOf = (source) => source.replace(/.*[\\/]/, "");
const ms = (cost) => (cost ? cost.ms.toFixed(3) : "");
const percent = (cost) => (cost ? `${(100 * cost.share).toFixed(1)}%` : "");

// The item under the pointer, in a chart that gives each the same width.
const itemAt = (items, chart, event) =>
  items[Math.floor((items.length * event.offsetX) / chart.clientWidth)] ?? items.at(-1);

function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function timed(element, fraction) {
  element.classList.add("timed");
  element.style.setProperty("--share", `${100 * (fraction || 0)}%`);
  return element;
}

function key(colour, text) {
  const dot = html("span", "key");
  dot.style.background = colour;
  return html("span", "", dot, text);
}

function colourOf(backend) {
  const index = data.contents.backends.findIndex(({ name }) => name === backend);
  return index < 0 ? "var(--outside)" : COLOURS[index % COLOURS.length];
}

// Each column is [title, class, cell of an item].
function table(columns, items, decorate) {
  const body = html("tbody", "");
  for (const item of items) {
    const row = html("tr", "", ...columns.map(([, style, cell]) => html("td", style, cell(item))));
    decorate(row, item);
    body.append(row);
  }
  const titles = columns.map(([title, style]) => html("th", style, title));
  return html("table", "", html("thead", "", html("tr", "", ...titles)), body);
}

function sourceCell(source, text) {
  const cell = html("div", "", html("div", "faint", fileOf(source)), html("div", "code", text));
  cell.title = source;
  return cell;
}

// ---- One method, with what the panels share ----

function viewOf(method) {
  const profile = data.profile?.method === method.name ? data.profile : null;
  const costs = new Map(profile?.steps.map((step) => [step.id, step]));
  const steps = method.instructions.map((step, index) => ({ ...step, index, cost: costs.get(step.id) }));
  const stepsById = new Map(steps.map((step) => [step.id, step]));
  for (const step of steps) {
    step.producers = step.reads.map((id) => stepsById.get(id)).filter(({ index }) => index < step.index);
    step.lastReader = step.index;
    for (const producer of step.producers) producer.lastReader = step.index;
  }
  const nodes = new Map(method.nodes.map((node) => [node.handle, node]));
  return { method, profile, steps, nodes };
}

// Fades the steps that fail `test`, and scrolls to the first that passes.
function highlight(view, test) {
  const kept = view.steps.filter((step) => !step.row.classList.toggle("dim", !test(step)));
  if (kept.length) byId("graph").scrollTop = (kept[0].index - 2) * ROW;
}

// Clicking `element` highlights its steps; clicking it again shows them all.
function chooses(view, element, test) {
  element.addEventListener("click", () => {
    const again = view.chosen === element;
    view.chosen?.classList.remove("chosen");
    view.chosen = again ? null : element;
    view.chosen?.classList.add("chosen");
    highlight(view, again ? () => true : test);
  });
}

// ---- The graph: a row for each step in run order, with a lane for each result until its last reader ----

function assignLanes(steps) {
  const busyUntil = [];
  for (const step of steps) {
    const isFree = (lane) => busyUntil[lane] <= step.index;
    let lane = step.producers.map((producer) => producer.lane).find(isFree);
    lane ??= [...busyUntil.keys()].find(isFree) ?? Math.min(busyUntil.length, MOST_LANES - 1);
    step.lane = lane;
    busyUntil[lane] = Math.max(busyUntil[lane] ?? 0, step.lastReader);
  }
  return busyUntil.length;
}

function drawEdges(steps, width) {
  const x = (step) => LANE * (step.lane + 1);
  const y = (step) => ROW * (step.index + 0.5);
  const edge = (from, to) =>
    `M${x(from)} ${y(from)}V${y(to) - ROW}C${x(from)} ${y(to) - 6} ${x(to)} ${y(to) - 16} ${x(to)} ${y(to)}`;
  const drawing = svg("svg", { width, height: ROW * steps.length });
  drawing.append(svg("path", { d: steps.flatMap((to) => to.producers.map((from) => edge(from, to))).join("") }));
  for (const step of steps.filter((each) => !each.steps))
    drawing.append(svg("circle", { cx: x(step), cy: y(step), r: 4.5, style: `fill:${colourOf(step.backend)}` }));
  return drawing;
}

function showDetail(view, step) {
  view.shown?.row.classList.remove("chosen");
  view.shown = view.shown === step ? null : step;
  byId("detail").hidden = !view.shown;
  if (!view.shown) return;
  step.row.classList.add("chosen");
  const facts = [
    step.backend ? `on ${step.backend}` : "outside the delegates",
    step.cost && `${ms(step.cost)} ms`,
    step.cost?.gflop_s && `${step.cost.gflop_s.toFixed(1)} GFLOP/s`,
    step.result_bytes && `${bytes(step.result_bytes)} of results`,
    step.steps ? plural(step.steps, "step") : `handles ${step.handles.join(", ") || "-"}`,
  ];
  const title = html("p", "", html("b", "", `${step.id} ${step.op} `), facts.filter(Boolean).join(" · "));
  byId("detail").replaceChildren(title, ...step.trace.map((frame) => html("p", "code", frame)));
  step.row.scrollIntoView({ block: "nearest" });
}

function drawGraph(view) {
  const width = LANE * (assignLanes(view.steps) + 1);
  const slowest = largest(view.steps.map((step) => step.cost?.ms ?? 0));
  const rows = html("div", "");
  rows.style.setProperty("--gutter", `${width + 4}px`);
  for (const step of view.steps) {
    const name = html("span", "", step.op);
    name.style.color = colourOf(step.backend);
    const place = html("span", "faint", step.steps ? plural(step.steps, "step") : step.module || fileOf(step.source));
    step.row = html("div", step.steps ? "step call" : "step", name, place, html("span", "number", ms(step.cost)));
    step.row.title = `${step.module} ${step.source}`;
    step.row.addEventListener("click", () => showDetail(view, step));
    rows.append(timed(step.row, (0.4 * step.cost?.ms) / slowest));
  }
  byId("graph").replaceChildren(rows, drawEdges(view.steps, width));
  byId("detail").hidden = true;
  const backends = [...new Set(view.steps.map((step) => step.backend))];
  byId("legend").replaceChildren(...backends.map((name) => key(colourOf(name), name || "reference")));
  byId("find").oninput = ({ target }) => {
    const words = (step) => [step.op, step.module, ...step.sources].join(" ").toLowerCase();
    highlight(view, (step) => words(step).includes(target.value.toLowerCase()));
  };
}

// ---- The module tree ----

function moduleTree(nodes) {
  const root = { children: new Map() };
  for (const node of nodes.filter(({ module }) => module)) {
    let branch = root;
    for (const name of node.module.split(".")) {
      const path = branch.path ? `${branch.path}.${name}` : name;
      if (!branch.children.has(name)) branch.children.set(name, { name, path, children: new Map() });
      branch = branch.children.get(name);
    }
    branch.kind = node.module_class.split(".").pop();
  }
  return root;
}

function drawBranch(view, costs, branch, open) {
  const cost = costs.get(branch.path);
  const toggle = html("button", "toggle");
  const label = [html("span", "", branch.name), html("span", "faint", branch.kind ?? "")];
  const row = timed(html("div", "module", toggle, ...label, html("span", "number", percent(cost))), cost?.share);
  const holds = (handle) => `${view.nodes.get(handle)?.module}.`.startsWith(`${branch.path}.`);
  chooses(view, row, (step) => !step.steps && step.handles.some(holds));
  const inside = html("div", "");
  const setOpen = (wanted) => {
    inside.hidden = !wanted;
    toggle.textContent = wanted ? "▾" : "▸";
    if (!wanted || inside.firstChild) return;
    for (const child of branch.children.values())
      inside.append(drawBranch(view, costs, child, branch.children.size === 1));
  };
  toggle.disabled = branch.children.size === 0;
  toggle.addEventListener("click", (event) => {
    event.stopPropagation();
    setOpen(inside.hidden);
  });
  if (!toggle.disabled) setOpen(open);
  return html("div", "branch", row, inside);
}

function drawModules(view) {
  const costs = new Map(view.profile?.modules.map((entry) => [entry.module, entry]));
  const top = [...moduleTree(view.method.nodes).children.values()];
  const tree = top.length ? html("div", "") : html("p", "empty", "The model has no submodules on record.");
  for (const branch of top) tree.append(drawBranch(view, costs, branch, branch.children.size <= 16));
  byId("modules").replaceChildren(tree);
}

// ---- The tables ----

function linesTable(view) {
  if (!view.profile) return html("p", "empty", "`wick profile --html` adds the times, and `wick diff --html` the errors.");
  const columns = [
    ["ms", "number", ms],
    ["share", "number", percent],
    ["GFLOP/s", "number", (line) => line.gflop_s?.toFixed(1) ?? "-"],
    ["line", "", (line) => sourceCell(line.source, line.text)],
  ];
  return table(columns, view.profile.lines, (row, line) =>
    chooses(view, timed(row, line.share), (step) => step.source === line.source),
  );
}

function whyTable(view) {
  const rejected = data.explanation.rejected.filter(({ method }) => method === view.method.name);
  if (!rejected.length) return html("p", "empty", "Nothing was refused.");
  const columns = [
    ["node", "", (row) => html("div", "", html("div", "faint", row.node), html("div", "code", row.op))],
    ["reason", "", (row) => `${row.backend}: ${row.reason}`],
    ["line", "", (row) => sourceCell(row.source, view.nodes.get(row.handle)?.text ?? "")],
  ];
  return table(columns, rejected, (row, { handle }) =>
    chooses(view, row, (step) => !step.steps && step.handles.includes(handle)),
  );
}

// ---- Error by layer: the taller the bar, the lower the signal-to-noise ratio ----

const decibels = (db) => (db >= 300 ? "-" : db.toFixed(1));
const layerName = (layer) => layer.layer || layer.op;

function errorChart(layers) {
  const BEST = 60;
  const worst = Math.max(-BEST, -20 * Math.ceil(largest(layers.map((layer) => -layer.sqnr_db)) / 20));
  const y = (db) => 100 * Math.min(Math.max((db - worst) / (BEST - worst), 0), 1);
  const chart = svg("svg", { viewBox: `0 0 ${layers.length} 100`, preserveAspectRatio: "none" });
  const bars = (field, inset, colour) => {
    const bar = (layer, i) => `M${i + inset} 100V${y(layer[field])}H${i + 1 - inset}V100Z`;
    chart.append(svg("path", { d: layers.map(bar).join(""), style: `fill:${colour}` }));
  };
  bars("sqnr_db", 0, "var(--heat)");
  bars("own_sqnr_db", 0.15, "var(--outside)");
  const axis = html("div", "axis faint", chart);
  for (let db = worst; db <= BEST; db += 20) {
    chart.append(svg("rect", { y: y(db), width: layers.length, height: 0.4, style: "fill:var(--edge)" }));
    axis.appendChild(html("span", "", `${db} dB`)).style.top = `${y(db)}%`;
  }
  return { chart, axis };
}

function drawErrors(view) {
  const layers = data.diff?.method === view.method.name ? data.diff.handles : [];
  byId("errors-panel").hidden = !layers.length;
  byId("lines-panel").hidden = layers.length > 0;
  if (!layers.length) return;
  const { chart, axis } = errorChart(layers);
  const caption = html("p", "faint");
  const describe = (where, layer) =>
    caption.replaceChildren(
      `${where}${layerName(layer)}`,
      key("var(--heat)", `${decibels(layer.sqnr_db)} dB in all`),
      key("var(--outside)", `${decibels(layer.own_sqnr_db)} dB its own`),
    );
  const worstFirst = [...layers].sort((a, b) => a.own_sqnr_db - b.own_sqnr_db);
  chart.onmouseleave = () => describe("Worst: ", worstFirst[0]);
  chart.onmouseleave();
  chart.onmousemove = (event) => describe("", itemAt(layers, chart, event));
  chart.onclick = (event) => {
    const { id } = itemAt(layers, chart, event);
    showDetail(view, view.steps.find((step) => step.id === id));
  };
  byId("plot").replaceChildren(caption, axis);
  const columns = [
    ["own dB", "number", (layer) => decibels(layer.own_sqnr_db)],
    ["inherited", "number", (layer) => decibels(layer.inherited_sqnr_db)],
    ["layer", "", layerName],
    ["line", "", (layer) => sourceCell(layer.source, layer.text)],
  ];
  const choose = (row, { id }) => chooses(view, row, (step) => step.id === id);
  byId("errors").replaceChildren(table(columns, worstFirst, choose));
}

// ---- Memory ----

// For each of `count` moments, the bytes of the spans {first, last, bytes} that hold it.
function liveBytes(spans, count) {
  const changes = new Array(count + 1).fill(0);
  for (const span of spans) {
    changes[Math.min(Math.max(span.first, 0), count)] += span.bytes;
    changes[Math.min(span.last + 1, count)] -= span.bytes;
  }
  let live = 0;
  return changes.slice(0, count).map((change) => (live += change));
}

function drawMemory(view) {
  const { steps } = view;
  const { memory } = view.method;
  const byInstruction = liveBytes(memory.buffers, steps.length);
  const planned = steps.map((step) => (memory.buffers.length ? byInstruction[parseInt(step.id)] : memory.work_bytes));
  const inside = steps.filter((step) => step.id.includes("."));
  const spans = inside.map((step) => ({ first: step.index, last: step.lastReader, bytes: step.result_bytes }));
  const alive = liveBytes(spans, steps.length);
  const top = Math.max(largest(planned), largest(alive), 1);

  const chart = svg("svg", { viewBox: `0 0 ${steps.length || 1} 100`, preserveAspectRatio: "none" });
  const area = (series, colour) => {
    const outline = series.map((value, i) => `V${100 - (100 * value) / top}H${i + 1}`).join("");
    chart.append(svg("path", { d: `M0 100${outline}V100Z`, style: `fill:${colour}` }));
  };
  area(planned, "var(--rule)");
  area(alive, "var(--accent)");

  const caption = html("p", "faint");
  const describe = (where, inUse, results) => {
    caption.replaceChildren(where, key("var(--rule)", `${bytes(inUse)} of the arena`));
    if (inside.length) caption.append(key("var(--accent)", `${bytes(results)} of delegates' results`));
  };
  const stepAt = (event) => itemAt(steps, chart, event);
  chart.onmouseleave = () => describe("At most:", largest(planned), largest(alive));
  chart.onmouseleave();
  if (steps.length) {
    chart.onclick = (event) => showDetail(view, stepAt(event));
    chart.onmousemove = (event) => {
      const { id, index } = stepAt(event);
      describe(`Step ${id}:`, planned[index], alive[index]);
    };
  }
  byId("memory").replaceChildren(caption, chart);
}

// ---- The page ----

function draw(method) {
  const view = viewOf(method);
  const facts = [
    data.contents.target && `target ${data.contents.target}`,
    data.contents.quantization?.scheme,
    `${bytes(data.contents.file_bytes)} file`,
    `${bytes(method.memory.work_bytes + method.memory.state_bytes)} of memory`,
    plural(view.steps.filter((step) => !step.steps).length, "step"),
    view.profile && `${view.profile.total_ms.toFixed(3)} ms a run`,
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  drawGraph(view);
  drawModules(view);
  byId("lines").replaceChildren(linesTable(view));
  byId("why").replaceChildren(whyTable(view));
  drawErrors(view);
  drawMemory(view);
}

const { methods } = data.contents;
document.title = `${data.title} · Wick`;
byId("title").textContent = data.title;
byId("method").append(...methods.map(({ name }) => html("option", "", name)));
byId("method").hidden = methods.length < 2;
byId("method").onchange = ({ target }) => draw(methods[target.selectedIndex]);
if (methods.length) draw(methods[0]);
