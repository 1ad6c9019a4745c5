// The state of the review: which name and view are open, the cursor, the labels and their undo.

import { $, call, element, notify, number } from "./api.js";
import { card, detail, silhouette } from "./cards.js";
import { Grid } from "./grid.js";
import "./search.js";

let open = { order: [], labels: {}, rows: new Map(), cursor: 0 };
let lastTask = Promise.resolve();
const history = [];
const grid = new Grid($("#grid"), fill);

// Keys act in the order in which they were pressed, however slow the server is.
function inTurn(task) {
  lastTask = lastTask.then(task).catch((error) => notify(error.message, true));
}

const address = (row) => `/pictures/${open.snapshot}/${row.row}`;
const rowAt = (place) => open.rows.get(open.order[place]);

async function load(places) {
  const { snapshot, rows, order } = open;
  const missing = places.map((it) => order[it]).filter((it) => it != null && !rows.has(it));
  if (missing.length) for (const row of await call("rows", { snapshot, rows: missing })) rows.set(row.row, row);
}

async function fill(cells) {
  await load(cells.map(([place]) => place));
  for (const [place, cell] of cells)
    if (cell.isConnected) cell.replaceChildren(...card(rowAt(place), address(rowAt(place))));
  mark();
}

function mark() {
  for (const [place, cell] of grid.cells) {
    const label = open.labels[rowAt(place)?.id];
    cell.classList.toggle("accepted", label === true);
    cell.classList.toggle("rejected", label === false);
    cell.classList.toggle("current", place === open.cursor);
  }
}

async function moveTo(place) {
  open.cursor = Math.max(0, Math.min(place, open.order.length - 1));
  grid.reveal(open.cursor);
  await load([open.cursor]);
  const row = rowAt(open.cursor);
  const nothing = element("p", { class: "soft" }, "Nothing is in this view.");
  $("#detail").replaceChildren(...(row ? detail(row, address(row), open.labels[row.id]) : [nothing]));
  mark();
}

async function showNames() {
  const names = await call("names");
  $("#names").replaceChildren(...names.map((it) => {
    const button = element("button", { onclick: () => inTurn(() => show(it.name, "uncertain")) },
      silhouette(it.shape ?? ""),
      element("b", {}, it.name ?? "Without a name"),
      element("span", { class: "soft" }, `${number(it.kept)} / ${number(it.found)}`));
    return Object.assign(button, { subject: it });
  }));
  filterNames();
  return names;
}

function filterNames() {
  const wanted = $("#filter").value.toLowerCase();
  for (const button of $("#names").children) {
    button.hidden = !button.querySelector("b").textContent.toLowerCase().includes(wanted);
    button.setAttribute("aria-current", button.subject.name === open.name);
  }
}

function showViews(views) {
  $("#views").replaceChildren(...views.map((it) =>
    element("button", { "aria-current": it.key === open.view, onclick: () => inTurn(() => show(open.name, it.key)) },
      it.shape && silhouette(it.shape), it.title, element("span", { class: "soft" }, number(it.count)))));
  const own = [...$("#names").children].find((it) => it.subject.name === open.name);
  const kept = views.find((it) => it.key === "kept").count;
  if (own) own.lastChild.textContent = `${number(kept)} / ${number(own.subject.found)}`;
}

async function show(name, view) {
  open = { ...(await call("view", { name, view })), name, view, rows: new Map(), cursor: 0 };
  location.hash = encodeURIComponent(JSON.stringify([name, view]));
  $("h1").textContent = name ?? "Without a name";
  showViews(open.views);
  filterNames();
  grid.reset(open.order.length);
  await moveTo(0);
}

async function store(labels) {
  const { views } = await call("label", { snapshot: open.snapshot, labels });
  Object.assign(open.labels, labels);
  showViews(views);
}

async function judge(label, wholeCluster = false) {
  const row = rowAt(open.cursor);
  if (!row || row.status === "failed") return;
  if (wholeCluster && row.cluster == null) return notify("This image is in no cluster.");
  const ids = wholeCluster ? await call("cluster", { snapshot: open.snapshot, cluster: row.cluster }) : [row.id];
  const before = Object.fromEntries(ids.map((id) => [id, open.labels[id] ?? null]));
  await store(Object.fromEntries(ids.map((id) => [id, label])));
  history.push({ before, name: open.name, view: open.view, snapshot: open.snapshot, order: open.order, cursor: open.cursor });
  const verb = label == null ? "Cleared" : label ? "Accepted" : "Rejected";
  notify(`${verb} ${number(ids.length)}. Saved.`);
  await moveTo(open.cursor + !wholeCluster);
}

async function undo() {
  const last = history.at(-1);
  if (!last) return notify("There is nothing to undo.");
  if (last.name !== open.name) await show(last.name, last.view);
  await store(last.before);
  history.pop();
  notify("Undone.");
  await moveTo(last.order === open.order ? last.cursor : open.cursor);
}

async function rerank() {
  notify("Ranking again…");
  await call("rerank");
  await showNames();
  await show(open.name, open.view);
  notify("Ranked again from your labels.");
}

const step = (by) => () => moveTo(open.cursor + by());
const screenful = () => grid.columns * Math.max(1, Math.floor(grid.viewport.clientHeight / grid.down));
const actions = {
  arrowleft: step(() => -1),
  arrowright: step(() => 1),
  arrowup: step(() => -grid.columns),
  arrowdown: step(() => grid.columns),
  pageup: step(() => -screenful()),
  pagedown: step(screenful),
  home: () => moveTo(0),
  end: () => moveTo(Infinity),
  a: (shift) => judge(true, shift),
  x: (shift) => judge(false, shift),
  c: (shift) => judge(null, shift),
  u: undo,
  r: rerank,
  o: () => document.body.classList.toggle("plain"),
};

addEventListener("keydown", (event) => {
  const isChord = event.ctrlKey || event.metaKey || event.altKey, key = event.key.toLowerCase();
  const action = isChord ? key === "z" && undo : Object.hasOwn(actions, key) && actions[key];
  if (!action || event.target.matches("input[type=search]") || $("dialog").open) return;
  event.preventDefault();
  inTurn(() => action(event.shiftKey));
});
for (const button of document.querySelectorAll("[data-key]"))
  button.addEventListener("click", () => inTurn(() => actions[button.dataset.key]("shift" in button.dataset)));
$("#grid").addEventListener("click", (event) => {
  const cell = event.target.closest("figure");
  if (cell) inTurn(() => moveTo(Number(cell.dataset.place)));
});
$("#filter").addEventListener("input", filterNames);

inTurn(async () => {
  const names = await showNames();
  if (!names.length) return notify("This run has no images yet.");
  const [name, view] = await Promise.resolve(location.hash.slice(1))
    .then((it) => [...JSON.parse(decodeURIComponent(it))])
    .catch(() => []);
  await (names.some((it) => it.name === name) ? show(name, view) : show(names[0].name, "uncertain"));
});
