// The mouse and fingers on the grid: clicking, drawing a box around pictures, and dragging them to a name.

import { $, counted, element } from "./dom.js";
import { grid, moveTo, select, toggle, view } from "./view.js";

const SLACK = 6, EDGE = 30; // In pixels: how far a click may slip, and where a drag starts to scroll.

export function listenToPointer({ open, moveToName }) {
  const placeOf = (event) => {
    const cell = event.target.closest("figure");
    return cell ? Number(cell.dataset.place) : null;
  };
  let drag = null, hasDragged = false;

  $("#grid").addEventListener("click", (event) => {
    const place = placeOf(event), isTap = event.pointerType === "touch";
    if (hasDragged || event.target.closest("button")) return;
    if (place === null) return select([]);
    if (event.shiftKey) return moveTo(place, { extend: true });
    if (event.ctrlKey || event.metaKey) {
      if (!view.selection.size && place !== view.cursor && grid.isInSight(view.cursor)) view.selection.add(view.cursor);
      return toggle(place);
    }
    if (event.target.matches(".tick") || (isTap && view.selection.size)) return toggle(place);
    if (place === view.cursor && (isTap || event.detail === 2)) return open();
    moveTo(place);
  });

  $("#grid").addEventListener("pointerdown", (event) => {
    hasDragged = false;
    const start = grid.pointOf(event), place = placeOf(event);
    if (event.pointerType === "touch" || event.button || start.x > grid.width + SLACK) return;
    const adds = event.ctrlKey || event.metaKey || event.shiftKey;
    drag = { start, place, listing: view.listing, earlier: adds ? [...view.selection] : [], isCarrying: !adds && view.selection.has(place) };
  });

  addEventListener("pointermove", (event) => {
    if (!drag) return;
    const point = grid.pointOf(event);
    hasDragged ||= Math.hypot(point.x - drag.start.x, point.y - drag.start.y) > SLACK;
    if (!hasDragged || drag.listing !== view.listing) return;
    // A drag from a picture draws a box, until it reaches the names. Then it carries that picture.
    if (!drag.isCarrying && drag.place !== null && event.target.closest?.("nav")) {
      drag.isCarrying = true;
      moveTo(drag.place);
    }
    if (drag.isCarrying) carry(event);
    else drawBox(drag, point, event);
  });

  for (const ending of ["pointerup", "pointercancel"])
    addEventListener(ending, (event) => {
      const target = drag?.isCarrying && hasDragged && drag.listing === view.listing && ending === "pointerup" && nameAt(event);
      drag = null;
      $("#dragged")?.remove();
      $("#names .target")?.classList.remove("target");
      if (target) moveToName(target.dataset.name);
    });
}

const nameAt = (event) => event.target.closest?.("#names [data-name]");

function follower(kind) {
  return Object.assign($("#dragged") ?? document.body.appendChild(element("div", { id: "dragged" })), { className: kind });
}

function carry(event) {
  const label = follower("carried");
  label.textContent = `Move ${counted(view.selection.size || 1, "picture")}`;
  label.style.cssText = `left:${event.clientX + 14}px; top:${event.clientY + 14}px`;
  $("#names .target")?.classList.remove("target");
  nameAt(event)?.classList.add("target");
}

function drawBox({ start, earlier }, point, { clientX, clientY }) {
  const box = { x: Math.min(start.x, point.x), y: Math.min(start.y, point.y), right: Math.max(start.x, point.x), bottom: Math.max(start.y, point.y) };
  const { top, bottom } = grid.viewport.getBoundingClientRect(), shift = clientY - point.y;
  const [upper, lower] = [Math.max(box.y + shift, top), Math.min(box.bottom + shift, bottom)];
  follower("box").style.cssText = `left:${box.x + clientX - point.x}px; top:${upper}px; width:${box.right - box.x}px; height:${lower - upper}px`;
  select([...earlier, ...grid.placesIn(box)]);
  grid.viewport.scrollTop += Math.max(0, clientY - bottom + EDGE) + Math.min(0, clientY - top - EDGE / 3);
}
