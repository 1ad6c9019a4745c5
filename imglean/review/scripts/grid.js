// A grid of any length, of which only the cells in sight exist.

const CELL_WIDTH = 144, CAPTION = 44, GAP = 10, SPARE_ROWS = 2;

export class Grid {
  // `fill` gets the places that have come into sight, and their empty cells.
  constructor(viewport, fill) {
    Object.assign(this, { viewport, fill, content: viewport.firstElementChild, cells: new Map(), count: 0 });
    viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.reset(this.count, false)).observe(viewport);
  }

  reset(count, toTop = true) {
    const width = this.content.clientWidth + GAP;
    this.count = count;
    this.columns = Math.max(1, Math.floor(width / (CELL_WIDTH + GAP)));
    this.across = width / this.columns;
    this.down = this.across + CAPTION;
    this.content.style.height = `${Math.ceil(count / this.columns) * this.down}px`;
    this.content.replaceChildren();
    this.cells.clear();
    if (toTop) this.viewport.scrollTop = 0;
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = this.viewport;
    const first = Math.max(0, Math.floor(scrollTop / this.down) - SPARE_ROWS) * this.columns;
    const rows = Math.ceil((scrollTop + clientHeight) / this.down) + SPARE_ROWS;
    const end = Math.min(this.count, rows * this.columns);
    for (const [place, cell] of this.cells)
      if (place < first || place >= end) {
        cell.querySelector("img")?.removeAttribute("src"); // Which ends its download.
        cell.remove();
        this.cells.delete(place);
      }
    for (let place = first; place < end; place++) if (!this.cells.has(place)) this.add(place);
    // While the grid flies past, nothing is worth fetching.
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.fill([...this.cells].filter(([, it]) => !it.firstChild)), 30);
  }

  add(place) {
    const cell = this.content.appendChild(document.createElement("figure"));
    cell.className = "card";
    cell.dataset.place = place;
    cell.style.cssText = `left: ${(place % this.columns) * this.across}px; width: ${this.across - GAP}px;
      top: ${Math.floor(place / this.columns) * this.down}px; height: ${this.down - GAP}px`;
    this.cells.set(place, cell);
  }

  reveal(place) {
    const top = Math.floor(place / this.columns) * this.down, view = this.viewport;
    view.scrollTop = Math.min(top, Math.max(view.scrollTop, top + this.down + GAP - view.clientHeight));
    this.draw();
  }
}
