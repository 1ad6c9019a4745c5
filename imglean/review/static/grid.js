// A grid of any length, in groups with headings, of which only the cells in sight exist.

import { clamp, element } from "./dom.js";

const CAPTION = 44, GAP = 8, HEADING = 42, SPARE = 300, MAX_HEIGHT = 15e6;

export class Grid {
  cells = new Map(); // By place.
  headings = new Map(); // By group.
  groups = [];
  tile = 150;

  // `onDraw` is called when cells may have come into sight. `headingOf` gives a heading's children.
  constructor(viewport, onDraw, headingOf) {
    Object.assign(this, { viewport, onDraw, headingOf, content: viewport.firstElementChild });
    viewport.addEventListener("scroll", () => this.draw());
  }

  // Each group has a `count`, and a `title` if it has a heading.
  show(groups) {
    this.groups = groups.map((group) => ({ ...group }));
    this.viewport.scrollTop = 0;
    this.layOut();
  }

  layOut() {
    this.width = this.content.clientWidth;
    this.columns = Math.max(1, Math.floor((this.width + GAP) / (this.tile + GAP)));
    this.across = (this.width + GAP) / this.columns;
    this.down = this.across + CAPTION;
    let start = 0, top = 0;
    for (const group of this.groups) {
      Object.assign(group, { start, top: (top += group.title ? HEADING : 0) });
      start += group.count;
      top += Math.ceil(group.count / this.columns) * this.down;
    }
    this.count = start;
    // Browsers cap an element's height, so a taller grid scrolls faster than its scroll bar.
    this.height = top;
    this.content.style.height = `${Math.min(top, MAX_HEIGHT)}px`;
    this.content.replaceChildren();
    this.cells.clear();
    this.headings.clear();
    this.draw();
  }

  get speed() {
    const room = this.viewport.clientHeight;
    return this.height > MAX_HEIGHT ? (this.height - room) / (MAX_HEIGHT - room) : 1;
  }

  get top() {
    return this.viewport.scrollTop * this.speed;
  }

  groupOf(place) {
    return this.lastGroup((group) => group.start <= place);
  }

  // A binary search, for a test that holds for the first groups only.
  lastGroup(holds) {
    let low = 0, high = this.groups.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (holds(this.groups[middle])) low = middle;
      else high = middle - 1;
    }
    return this.groups[low];
  }

  boxOf(place) {
    const { start, top } = this.groupOf(place), index = place - start;
    const [x, y] = [(index % this.columns) * this.across, top + Math.floor(index / this.columns) * this.down];
    return { x, y, right: x + this.across - GAP, bottom: y + this.down - GAP };
  }

  // The place at a point of the content, or the nearest one in its group.
  placeAt(x, y) {
    const { start, top, count } = this.lastGroup((group) => group.top - HEADING <= y);
    const line = clamp(Math.floor((y - top) / this.down), 0, Math.ceil(count / this.columns) - 1);
    return start + Math.min(line * this.columns + clamp(Math.floor(x / this.across), 0, this.columns - 1), count - 1);
  }

  // The place some lines above or below another.
  linesFrom(place, lines) {
    const { x, y } = this.boxOf(place);
    return this.placeAt(x + 1, y + (lines + 0.5) * this.down);
  }

  placesIn({ x, y, right, bottom }) {
    const places = [];
    if (!this.count) return places;
    for (let place = this.placeAt(0, y), last = this.placeAt(Infinity, bottom); place <= last; place++) {
      const box = this.boxOf(place);
      if (box.x < right && box.right > x && box.y < bottom && box.bottom > y) places.push(place);
    }
    return places;
  }

  // A pointer event's position in the content.
  pointOf({ clientX, clientY }) {
    const { left, top } = this.content.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top + this.top - this.viewport.scrollTop };
  }

  isInSight(place) {
    const { y, bottom } = this.boxOf(place);
    return bottom > this.top + CAPTION && y < this.top + this.viewport.clientHeight - CAPTION;
  }

  reveal(place) {
    if (!this.count) return;
    const { y, bottom } = this.boxOf(place), above = y === this.groupOf(place).top ? HEADING : 0;
    const top = Math.min(y - above, Math.max(this.top, bottom + 2 * GAP - this.viewport.clientHeight));
    this.viewport.scrollTop = top / this.speed;
    this.draw();
  }

  draw() {
    const band = { x: 0, right: Infinity, y: this.top - SPARE, bottom: this.top + this.viewport.clientHeight + SPARE };
    const places = new Set(this.placesIn(band)), shift = this.viewport.scrollTop - this.top;
    const groups = new Set([...places].map((place) => this.groupOf(place)).filter((group) => group.title));
    this.keepOnly(this.cells, places, (place) => element("figure", { class: "card", id: `place-${place}`, role: "option", "data-place": place }));
    this.keepOnly(this.headings, groups, (group) => element("h2", {}, ...this.headingOf(group)));
    for (const [place, cell] of this.cells) {
      const { x, y } = this.boxOf(place);
      cell.style.cssText = `left:${x}px; top:${y + shift}px; width:${this.across - GAP}px; height:${this.down - GAP}px`;
    }
    for (const [group, heading] of this.headings) heading.style.top = `${group.top - HEADING + shift}px`;
    this.onDraw();
  }

  keepOnly(elements, wanted, make) {
    for (const [key, shown] of elements)
      if (!wanted.has(key)) {
        shown.querySelector("img")?.removeAttribute("src"); // Which ends its download.
        shown.remove();
        elements.delete(key);
      }
    for (const key of wanted) if (!elements.has(key)) elements.set(key, this.content.appendChild(make(key)));
  }
}
