// The pictures of one view, in an order that never changes. Their cards come a page at a time.

import { call } from "./api.js";
import { $ } from "./dom.js";

const PAGE = Number($("main").dataset.pageSize);
const LONG = 5000, HEAD_START_MS = 700;
const pageOf = (place) => Math.floor(place / PAGE);

export class Listing {
  pages = new Map();
  outlines = new Map();
  requests = new Map();
  openedAt = performance.now();

  // A long listing's outlines are slow to read, so its first pictures go ahead of them.
  get mayLoadOutlines() {
    return this.count < LONG || performance.now() - this.openedAt > HEAD_START_MS;
  }

  constructor({ listing = null, count = 0, groups = [], first, ...details } = {}) {
    Object.assign(this, details, { key: listing, count, groups: groups.length ? groups : [{ count }] });
    if (first) this.store(first);
  }

  card(place) {
    return this.pages.get(pageOf(place))?.cards[place % PAGE];
  }

  outline(place) {
    return this.outlines.get(pageOf(place))?.drawn[place % PAGE];
  }

  // Fetch what is missing at some places, or older than `versions`. Gives a promise for each request.
  load(places, versions) {
    const pages = new Set(places.filter((place) => place >= 0 && place < this.count).map(pageOf));
    return [...pages].flatMap((page) => {
      const loaded = this.pages.get(page), requests = [], { corrections } = versions;
      if (!loaded || loaded.labels < versions.labels) requests.push(this.request("cards", page, (answer) => this.store(answer)));
      if (loaded && this.mayLoadOutlines && this.outlines.get(page)?.corrections !== corrections)
        requests.push(this.request("outlines", page, (drawn) => this.outlines.set(page, { drawn, corrections })));
      return requests.filter(Boolean);
    });
  }

  request(method, page, use) {
    const key = `${method} ${page}`;
    if (this.requests.has(key)) return null;
    this.requests.set(key, call(method, { listing: this.key, page }).then(use).finally(() => this.requests.delete(key)));
    return this.requests.get(key);
  }

  store({ page, cards, labels }) {
    for (const card of cards) for (const shown of [card, card.original]) if (shown) shown.labelsVersion = labels;
    this.pages.set(page, { cards, labels });
  }

  // The pictures at sorted places that can take a label, or with `clusters` all in their clusters.
  pictures(places, clusters = false) {
    const cards = places.map((place) => this.card(place));
    if (!clusters && cards.every(Boolean)) return cards.filter(takesLabel);
    const ranges = [];
    for (const place of places) {
      if (ranges.at(-1)?.[1] === place) ranges.at(-1)[1]++;
      else ranges.push([place, place + 1]);
    }
    return call("pictures", { listing: this.key, ranges, clusters });
  }
}

export const hasPicture = (card) => card.status !== "failed" && !card.discarded;

// An exact copy shares its id with its original, so a label on it would hit the original.
export const takesLabel = (card) => hasPicture(card) && card.reason !== "duplicate";
