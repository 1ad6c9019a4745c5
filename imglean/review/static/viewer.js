// The large view of the picture at the cursor: zooming, panning, and clicks that correct its outline.

import { call } from "./api.js";
import { overlay, pictureAddress } from "./cards.js";
import { $, clamp, element, focusPictures, on } from "./dom.js";
import { showLabel } from "./labels.js";
import { hasPicture } from "./listing.js";
import { banner, notify } from "./messages.js";
import { currentCard, grid, paint, select, view } from "./view.js";

const MAX_ZOOM = 32, SLACK = 6;
const viewer = $("#viewer"), canvas = $("#canvas"), picture = $("#picture");
const pointers = new Map();
let shown = null, zoom = 1, centre = { x: 0.5, y: 0.5 }, tool = null, travelled = 0, lastClick = Promise.resolve();

export const isOpen = () => !viewer.hidden;
export const isCorrecting = () => isOpen() && tool !== null;

export function open() {
  if (isOpen() || !view.listing.count) return;
  history.pushState({ ...history.state, isLarge: true }, "");
  setOpen(true);
}

export function close() {
  if (history.state?.isLarge) history.back();
  setOpen(false);
}

function setOpen(isLarge) {
  if (isLarge === isOpen()) return;
  viewer.hidden = !isLarge;
  $("#grid").inert = document.body.classList.toggle("large", isLarge);
  shown = null;
  setTool(null);
  select([]);
  grid.layOut();
  grid.reveal(view.cursor);
  focusPictures();
}

export function setTool(chosen) {
  tool = chosen;
  $("#tools").hidden = !tool;
  canvas.classList.toggle("correcting", !!tool);
  for (const control of viewer.querySelectorAll("[data-tool]")) control.ariaPressed = control.dataset.tool === tool;
  draw();
}

// The point under `at`, which is the middle if it is left out, stays where it is.
export function zoomBy(factor, at) {
  const held = at ? shareAt(at) : centre, next = clamp(zoom * factor, 1, MAX_ZOOM);
  centre = { x: held.x + ((centre.x - held.x) * zoom) / next, y: held.y + ((centre.y - held.y) * zoom) / next };
  zoom = next;
  draw();
}

export const takeBack = (what) => correct("uncorrect", { what });

// Clicks are saved in order, each on the picture that it was made on.
function correct(method, values) {
  const where = { listing: view.listing.key, place: view.cursor };
  notify("Correcting…");
  lastClick = lastClick.then(async () => {
    try {
      await call(method, { ...where, ...values });
      view.versions.corrections = {}; // Equal to no earlier version.
      paint();
      banner("outline", null);
      notify("Outline saved. Rank again to bring it into prototypes and exports.");
    } catch (error) {
      notify("");
      banner("outline", `The outline was not changed. ${error.message}`, { isError: true, actions: { Dismiss: () => banner("outline", null) } });
    }
  });
}

function shareAt({ clientX, clientY }) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  return { x: (clientX - left) / width, y: (clientY - top) / height };
}

function draw() {
  if (!isOpen()) return;
  const card = currentCard();
  showLabel(viewer, card);
  picture.hidden = !card || !hasPicture(card);
  if (picture.hidden) return;
  if (shown !== card.id) {
    [shown, zoom] = [card.id, 1];
    picture.replaceChildren(element("img", { alt: card.title, draggable: "false" }));
    picture.style.backgroundImage = `url(${pictureAddress(card, grid.across)})`; // Until the sharp one comes.
  }
  const scale = zoom * Math.min(canvas.clientWidth / card.width, canvas.clientHeight / card.height);
  const [width, height] = [card.width * scale, card.height * scale];
  const inside = (share, size, room) => (size <= room ? 0.5 : clamp(share, room / size / 2, 1 - room / size / 2));
  centre = { x: inside(centre.x, width, canvas.clientWidth), y: inside(centre.y, height, canvas.clientHeight) };
  Object.assign(picture.style, { width: `${width}px`, height: `${height}px`, translate: `${-centre.x * 100}% ${-centre.y * 100}%` });
  const image = picture.firstChild, address = pictureAddress(card, Math.max(width, height) / 0.85);
  if (image.getAttribute("src") !== address) image.src = address;
  picture.querySelector("svg")?.remove();
  if (tool || view.showsOutlines) picture.append(overlay(card, view.listing.outline(view.cursor), !!tool) ?? "");
  $("#zoom").textContent = `${Math.round(100 * scale)}%`;
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / 300), event);
});
canvas.addEventListener("dblclick", (event) => tool || zoomBy(zoom > 1 ? 0 : 3, event));
canvas.addEventListener("contextmenu", (event) => tool && event.preventDefault());
canvas.addEventListener("pointerdown", (event) => {
  travelled = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, event);
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId), other = [...pointers.values()].find((pointer) => pointer !== last);
  if (!last) return;
  const apart = (first, second) => Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
  pointers.set(event.pointerId, event);
  travelled += apart(event, last);
  if (other) return zoomBy(apart(event, other) / (apart(last, other) || 1), other);
  const [from, to] = [last, event].map(shareAt);
  centre = { x: centre.x + from.x - to.x, y: centre.y + from.y - to.y };
  draw();
});
canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
canvas.addEventListener("pointerup", (event) => {
  const { x, y } = shareAt(event), isOnPicture = Math.min(x, y) >= 0 && Math.max(x, y) <= 1;
  if (!pointers.delete(event.pointerId) || !tool || travelled > SLACK || !isOnPicture) return;
  const opposite = tool === "outside" ? "inside" : "outside";
  correct("correct", { x, y, tool: event.shiftKey || event.button === 2 ? opposite : tool });
  if (tool === "choose") setTool("inside");
});
for (const control of viewer.querySelectorAll("[data-tool]")) control.addEventListener("click", () => setTool(control.dataset.tool));
addEventListener("popstate", (event) => setOpen(!!event.state?.isLarge));
on("painted", draw);
on("opened", () => setOpen(!!history.state?.isLarge && view.listing.count > 0));
new ResizeObserver(draw).observe(canvas);
