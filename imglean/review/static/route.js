// What is open, as the fragment of the page's address, so that Back, Forward and reloading work.
// `names` holds one name, or none for the whole run. `search` is a text, and `found` a server's key.

const FILTERS = ["source", "licence", "size", "split"];
const KINDS = ["view", "search", "found"];

export function readRoute() {
  const values = new URLSearchParams(location.hash.slice(1));
  if (!KINDS.some((kind) => values.has(kind))) return null;
  return {
    ...Object.fromEntries(KINDS.map((kind) => [kind, values.get(kind)])),
    names: values.has("unnamed") ? [null] : values.getAll("name").slice(0, 1),
    filters: Object.fromEntries(FILTERS.filter((key) => values.get(key)).map((key) => [key, values.get(key)])),
  };
}

export function addressOf({ names = [], filters = {}, ...kinds }) {
  const name = names[0] === null ? { unnamed: 1 } : { name: names[0] };
  const entries = Object.entries({ ...name, ...kinds, ...filters }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}
