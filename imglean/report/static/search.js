// Matching of names as people type them. It is a plain script, since file: pages load no modules.

// Whether every word of `wanted` is in `text`, whatever the case, accents and separators.
function matchesSearch(text, wanted) {
  const plain = (words) => words.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_\-.]+/g, " ").toLowerCase();
  const searched = plain(text);
  return plain(wanted).split(" ").every((word) => searched.includes(word));
}
