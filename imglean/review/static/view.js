// The open view: its listing, the cursor and the selection, and how they are drawn in the grid.

import { cardContent, detail, overlay } from "./cards.js";
import { $, button, clamp, element, emit, number, on, replaceChildren } from "./dom.js";
import { Grid } from "./grid.js";
import { labelOf, showLabel } from "./labels.js";
import { Listing } from "./listing.js";

const AHEAD = 40; // Cards beyond the cursor that are ready, so that quick typing never waits.

export const view = {
  route: null,
  listing: new Listing(),
  cursor: 0,
  anchor: 0, // Where a Shift selection starts.
  selection: new Set(), // Of places.
  versions: { labels: 0, corrections: 0 },
  showsOutlines: false,
};
export const grid = new Grid($("#grid"), paint, (group) => [
  element("bdi", { title: group.title }, group.title),
  element("span", { class: "soft" }, number(group.count)),
  button("Select", () => selectGroup(group.start), { tabindex: -1 }),
]);
export const currentCard = () => view.listing.card(view.cursor);
export const range = (start, end) => Array.from({ length: Math.max(end - start, 0) }, (_, index) => start + index);
let loadTimer, shownDetail;

export function show(route, listing, cursor) {
  Object.assign(view, { route, listing, selection: new Set() });
  grid.show(listing.groups);
  $("#empty").hidden = listing.count > 0;
  moveTo(cursor);
  emit("opened");
}

export function moveTo(place, { extend = false, keepSelection = false } = {}) {
  view.cursor = clamp(place, 0, Math.max(view.listing.count - 1, 0));
  if (extend) view.selection = new Set(range(Math.min(view.anchor, view.cursor), Math.max(view.anchor, view.cursor) + 1));
  else view.anchor = view.cursor;
  if (!extend && !keepSelection) view.selection.clear();
  grid.reveal(view.cursor);
  paint();
}

export function select(places) {
  view.selection = new Set(places);
  paint();
}

export function toggle(place) {
  if (!view.selection.delete(place)) view.selection.add(place);
  moveTo(place, { keepSelection: true });
}

export function selectGroup(place) {
  const { start, count } = grid.groupOf(place);
  view.cursor = view.anchor = clamp(view.cursor, start, start + count - 1);
  select(range(start, start + count));
}

export function setTile(pixels) {
  $("#tile").value = pixels;
  localStorage.tile = grid.tile = Number($("#tile").value);
  grid.layOut();
  grid.reveal(view.cursor);
}

export function paint() {
  const { listing, cursor, selection } = view;
  for (const [place, cell] of grid.cells) paintCell(place, cell, listing.card(place));
  $("#grid").setAttribute("aria-activedescendant", `place-${cursor}`);
  $("#grid").classList.toggle("selecting", selection.size > 0);
  $("#position").textContent = selection.size ? `${number(selection.size)} selected` : listing.count ? `${number(cursor + 1)} of ${number(listing.count)}` : "";
  paintDetail(currentCard(), listing.outline(cursor));
  emit("painted");
  // While the grid flies past, nothing is worth fetching.
  clearTimeout(loadTimer);
  loadTimer = setTimeout(load, 20);
}

function paintCell(place, cell, card) {
  if (card && !cell.firstChild) cell.append(...cardContent(card, grid.across, !view.route.names.length));
  const outline = card && (view.showsOutlines || view.route.view?.startsWith("cluster ")) ? view.listing.outline(place) : null;
  if (outline != cell.outline) {
    cell.querySelector("svg")?.remove();
    if ((cell.outline = outline)) cell.querySelector(".frame").append(overlay(card, outline));
  }
  showLabel(cell, card);
  cell.classList.toggle("current", place === view.cursor);
  cell.ariaSelected = view.selection.has(place);
}

function paintDetail(card, outline) {
  const content = JSON.stringify([view.listing.key, view.cursor, card && labelOf(card), card?.original && labelOf(card.original), !card, outline]);
  if (content !== shownDetail) replaceChildren($("#detail"), card ? detail(card, outline) : []);
  shownDetail = content;
}

function load() {
  const places = [...grid.cells.keys(), view.cursor - AHEAD, view.cursor, view.cursor + AHEAD];
  for (const request of view.listing.load(places, view.versions))
    request.then(paint, (error) => error.status === 410 && emit("expired")); // Polling tries again.
}

on("labels", paint);
new ResizeObserver(() => {
  if (grid.width === grid.content.clientWidth) return grid.draw();
  const wasInSight = grid.count && grid.isInSight(view.cursor);
  grid.layOut();
  if (wasInSight) grid.reveal(view.cursor);
}).observe($("#grid"));
