// Drop, paste or choose a photo, to identify it and to find similar images and shapes.

import { $, call, element } from "./api.js";

function similar(heading, found) {
  const cards = found.map((it) =>
    element("figure", { class: "card", title: it.source },
      element("span", { class: "frame" }, element("img", { src: it.picture, alt: "" })),
      element("figcaption", {}, element("div", {}, it.name ?? it.title ?? it.source))));
  const none = element("p", { class: "soft" }, "None. They need a processed run, and an object in the photo.");
  return [element("h2", {}, heading), cards.length ? element("div", { class: "grid" }, ...cards) : none];
}

function identified({ identified: it, drawing }) {
  if (!it) return [element("p", { class: "soft" }, "To identify photos too, run imglean index.")];
  const parts = new Set([it.title, it.creator, it.name].filter(Boolean));
  return [
    element("h2", {}, it.name ? [...parts].join(", ") : "No match"),
    element("img", { src: drawing, class: "matches", alt: "the photo beside its matches" }),
  ];
}

async function search(file) {
  if (!file) return;
  const results = $("#results");
  results.replaceChildren(element("p", {}, "Searching…"));
  $("dialog").showModal();
  try {
    const found = await call("search", file);
    results.replaceChildren(
      element("div", {}, element("img", { src: found.query, alt: "your photo" }), ...identified(found)),
      element("div", {}, ...similar("Similar images", found.images), ...similar("Similar shapes", found.shapes)));
  } catch (error) {
    results.replaceChildren(element("p", { class: "error" }, error.message));
  }
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  search(event.dataTransfer.files[0]);
});
addEventListener("paste", (event) => search(event.clipboardData.files[0]));
$("#photo").addEventListener("change", (event) => {
  search(event.target.files[0]);
  event.target.value = "";
});
