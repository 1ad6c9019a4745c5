// What surrounds the pictures: the names, the heading, the views and the filters.

import { call } from "./api.js";
import { silhouette } from "./cards.js";
import { $, element, nameTitle, number, on, replaceChildren } from "./dom.js";
import { banner } from "./messages.js";
import { go } from "./navigation.js";
import { addressOf } from "./route.js";
import { view } from "./view.js";

export let names = [];
let namesTimer, namesCost = 0, namesTurn = 0, viewsTurn = 0;

const routeTo = (route) => ({ ...route, filters: view.route?.filters ?? {} });

// A real link, so that it can be opened in another tab.
function routeLink(route, attributes, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    document.body.classList.remove("names-open");
    go(routeTo(route));
  };
  return element("a", { href: addressOf(route), "data-key": addressOf(route), draggable: "false", onclick, ...attributes }, ...children);
}

export async function loadNames() {
  const turn = ++namesTurn, startedAt = performance.now(), loaded = await call("names");
  namesCost = performance.now() - startedAt;
  if (turn === namesTurn) setNames(loaded);
}

function setNames(entries) {
  if (JSON.stringify(entries) === JSON.stringify(names)) return;
  names = entries;
  const sum = (count) => names.reduce((total, entry) => total + entry[count], 0);
  const all = { kept: sum("kept"), found: sum("found"), attention: [], isAll: true };
  replaceChildren($("#names"), [all, ...names].map((entry) => Object.assign(nameLink(entry), { entry })));
  showNames();
}

function nameLink({ name, kept, found, attention, shape, isAll }) {
  const warning = attention.map((concern) => concern.problem).join(" ");
  return routeLink({ names: isAll ? [] : [name], view: "uncertain" }, { "data-name": name, class: isAll ? "all" : null },
    shape && silhouette(shape),
    element("bdi", {}, isAll ? "All names" : nameTitle(name)),
    warning && element("span", { class: "warning", title: warning, role: "img", "aria-label": warning }, "⚠"),
    element("span", { class: "soft", title: "kept of found" }, `${number(kept)} / ${number(found)}`));
}

function showNames() {
  const open = view.route?.view ? view.route.names : null;
  for (const link of $("#names").children) {
    link.hidden = !link.entry.isAll && !matchesSearch(nameTitle(link.entry.name), $("#name-filter").value);
    link.ariaCurrent = open !== null && (link.entry.isAll ? !open.length : open.length > 0 && open[0] === link.entry.name);
  }
  const own = open?.length ? names.find((entry) => entry.name === open[0]) : null, [concern] = own?.attention ?? [];
  const waiting = names.filter((entry) => entry.is_unprocessed).length;
  const which = waiting === names.length ? "This run has" : own?.is_unprocessed ? "This name has" : `${number(waiting)} of the names have`;
  banner("unprocessed", waiting && `${which} pictures that are not processed yet, so nothing but exact copies is dropped from them. Press R to process them.`);
  $("#concern").textContent = concern ? `⚠ ${concern.problem}` : "";
  $("#concern").title = concern?.advice ?? "";
}

export async function loadViews() {
  const turn = ++viewsTurn, { names: scope, view: openView, filters } = view.route;
  const views = openView ? await call("views", { names: scope, filters }) : [];
  if (turn !== viewsTurn) return;
  $("#views").inert = false;
  const kept = views.find((entry) => entry.key === "kept")?.count;
  if (views.length && scope.length && !Object.keys(filters).length) setNames(names.map((entry) => (entry.name === scope[0] ? { ...entry, kept } : entry)));
  const routeOf = (entry) => ({ names: scope, view: entry.key });
  const isOpen = (entry) => entry.key === openView;
  const count = (entry) => (entry.count == null ? "" : number(entry.count));
  replaceChildren($("#views"), views.map((entry) =>
    routeLink(routeOf(entry), { "aria-current": isOpen(entry) }, entry.shape && silhouette(entry.shape), `${entry.title} `, element("span", { class: "soft" }, count(entry)))));
  const menu = $("#view-menu");
  menu.replaceChildren(...views.map((entry) => new Option(`${entry.title} ${count(entry)}`, "", false, isOpen(entry))));
  menu.hidden = !views.length;
  menu.onchange = () => go(routeTo(routeOf(views[menu.selectedIndex])));
}

export function loadCounts() {
  clearTimeout(namesTimer);
  // Counting all names is slow in a large run, so it waits for a pause. Polling reports a failure.
  namesTimer = setTimeout(() => loadNames().catch(() => {}), 5 * namesCost);
  return view.route && loadViews();
}

async function loadChoices() {
  const { filters } = view.route, active = Object.keys(filters).length;
  $("#filter-button").textContent = active ? `Filters (${active})` : "Filters";
  $("#filter-button").ariaExpanded = !$("#filters").hidden;
  if ($("#filters").hidden) return;
  const choices = await call("choices", { listing: view.listing.key });
  for (const menu of $("#filters").querySelectorAll("select")) {
    const wanted = filters[menu.name] ?? "", values = new Map(choices[menu.name]);
    if (menu.name in choices) {
      if (wanted && !values.has(wanted)) values.set(wanted, 0);
      menu.replaceChildren(new Option("any", ""), ...[...values].map(([value, count]) => new Option(`${value} (${number(count)})`, value)));
      menu.parentElement.hidden = !values.size;
    }
    menu.value = wanted;
  }
}

function showHeading() {
  const { title, header = {} } = view.listing, { names: scope, search } = view.route;
  const heading = title ?? (scope.length ? nameTitle(scope[0]) : "All names");
  $("h1 bdi").textContent = heading;
  document.title = `${heading} · ${$("main").dataset.run}`;
  if (document.activeElement !== $("#search input")) $("#search input").value = search ?? "";
  $("#describe").hidden = scope[0] == null;
  replaceChildren($("#query"), [header.picture && element("img", { src: header.picture, alt: "what was searched for" }), header.text && element("p", {}, header.text)]);
}

on("opened", () => {
  showHeading();
  showNames();
  $("#names [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  $("#views").inert = true; // They may be another name's.
  loadViews();
  loadChoices();
});
$("#name-filter").addEventListener("input", showNames);
$("#name-filter").addEventListener("keydown", (event) => event.key === "Enter" && $("#names a:not([hidden], .all)")?.click());
$("#names-button").addEventListener("click", () => document.body.classList.toggle("names-open"));
$("#filter-button").addEventListener("click", () => {
  $("#filters").hidden = !$("#filters").hidden;
  loadChoices();
});
$("#filters").addEventListener("change", () => {
  const filters = Object.fromEntries([...new FormData($("#filters"))].filter(([, value]) => value));
  go({ ...view.route, filters });
});
