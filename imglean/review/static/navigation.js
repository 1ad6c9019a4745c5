// Opening views. The latest request stands, and no key acts while one view gives way to another.

import { call } from "./api.js";
import { $, focusPictures, on } from "./dom.js";
import { Listing } from "./listing.js";
import { notify } from "./messages.js";
import { addressOf, readRoute } from "./route.js";
import { currentCard, show, view } from "./view.js";

const REACTION_MS = 600; // A key that comes sooner after a change was meant for what was there before.
const SLOW_MS = 400;
let latest = 0, isOpening = false, changedAt = -Infinity, rememberTimer;

export const isSettled = () => !isOpening && performance.now() - changedAt > REACTION_MS;

// `destination` is a route or its promise. `wait` says what takes the time, and `anchor` is a picture to start at.
export function go(destination, { wait, anchor = null, replace = false } = {}) {
  return opening(wait, async (isLatest) => {
    const route = { names: [], filters: {}, ...(await destination) };
    const listing = isLatest() && (await fetchListing(route, anchor));
    if (!isLatest()) return;
    const address = addressOf(route);
    if (view.route && !replace) rememberCursor();
    history[replace || address === location.hash ? "replaceState" : "pushState"]({ anchor }, "", address);
    show(route, listing, listing.anchor ?? 0);
    if (!document.activeElement.matches("select")) focusPictures();
  });
}

export async function openFirstName() {
  const names = await call("first_name");
  if (names.length) await go({ names, view: "uncertain" }, { replace: true });
  else notify("This run has no pictures yet.");
}

// Open the same view on the run's present results. The cursor stays on its picture, unless `toTop`.
// `isWelcome` is asked at the last moment. Gives whether the view is now up to date.
export async function refresh({ toTop = false, isWelcome = () => true } = {}) {
  const { route, listing: earlier, cursor } = view, turn = latest;
  const listing = await fetchListing(route, toTop ? null : pictureAtCursor());
  if (turn !== latest || isOpening || earlier !== view.listing) return true;
  if (!toTop && listing.version === earlier.version && !earlier.isExpired) return true;
  if (!isWelcome() || cursor !== view.cursor) return false;
  changedAt = performance.now();
  show(route, listing, toTop ? 0 : (listing.anchor ?? cursor));
  return true;
}

function pictureAtCursor() {
  const { name, id } = currentCard() ?? {};
  return id ? { name, id } : null;
}

// For Back, Forward and reloading. A picture is remembered, since its place may change.
function rememberCursor() {
  if (view.route && location.hash === addressOf(view.route)) history.replaceState({ ...history.state, anchor: pictureAtCursor() }, "");
}

async function opening(wait, open) {
  const turn = ++latest, isLatest = () => turn === latest;
  isOpening = $("#grid").ariaBusy = true;
  notify(wait ?? "");
  const slow = setTimeout(() => isLatest() && !$("#notice").textContent && notify("Opening…"), SLOW_MS);
  try {
    await open(isLatest);
    if (isLatest()) notify("");
  } catch (error) {
    if (isLatest()) notify(error.message, true);
  }
  clearTimeout(slow);
  if (isLatest()) isOpening = $("#grid").ariaBusy = false;
}

async function fetchListing({ names, view, search, found, filters }, anchor = null) {
  const [method, values] = search ? ["search", { text: search }] : found ? ["found", { key: found }] : ["view", { names, view }];
  return new Listing(await call(method, { ...values, filters, anchor }));
}

addEventListener("popstate", (event) => {
  const route = readRoute();
  if (route && (isOpening || !view.route || addressOf(route) !== addressOf(view.route))) go(route, { anchor: event.state?.anchor, replace: true });
});
on("painted", () => {
  clearTimeout(rememberTimer);
  rememberTimer = setTimeout(rememberCursor, 400); // Browsers limit how often history may be written.
});
on("expired", () => {
  if (view.listing.isExpired) return;
  view.listing.isExpired = true;
  refresh();
});
