// A picture as a card in the grid, and in detail beside it.

import { element, nameTitle } from "./dom.js";
import { labelOf } from "./labels.js";
import { hasPicture } from "./listing.js";

const SIDES = [160, 320, 640, 1280, 2560, 8000];

export function pictureAddress(card, pixels) {
  const wanted = Math.min(0.85 * pixels * devicePixelRatio, Math.max(card.width, card.height));
  return `/pictures/${card.id}/${SIDES.find((side) => side >= wanted) ?? SIDES.at(-1)}`;
}

export const silhouette = (path) => element("svg", { class: "silhouette", viewBox: "0 0 200 200" }, element("path", { d: path }));

// The outline over its picture, in a box whose longer side is 1000.
export function overlay(card, outline, withClicks = false) {
  if (!outline) return null;
  const longest = Math.max(card.width, card.height), [width, height] = [card.width, card.height].map((side) => (1000 * side) / longest);
  const clicks = (withClicks ? outline.clicks : []).map(([x, y, isInside]) =>
    element("circle", { cx: x * width, cy: y * height, r: 1, class: isInside ? "inside" : "outside" }));
  const isFit = card.has_outline || outline.clicks.length;
  return element("svg", { viewBox: `0 0 ${width} ${height}`, class: isFit ? null : "flawed" }, element("path", { d: outline.path }), ...clicks);
}

function frame(card, pixels, ...more) {
  if (!hasPicture(card)) return element("span", { class: "frame empty soft" }, "no picture");
  return element("span", { class: "frame" }, element("img", { src: pictureAddress(card, pixels), alt: "", draggable: "false" }), ...more);
}

export function cardContent(card, pixels, withName) {
  const original = card.original && element("img", { class: "original", src: pictureAddress(card.original, pixels / 2), alt: "its original", draggable: "false" });
  const score = card.score == null ? "" : ` · ${Math.round(100 * card.score)}%`;
  return [
    frame(card, pixels, original),
    element("span", { class: "tick", title: "Select" }),
    card.suggested_name && element("span", { class: "suggestion", title: "Press S to move it there" }, element("bdi", {}, card.suggested_name), "?"),
    element("figcaption", { title: card.title },
      element("div", {}, withName && element("b", {}, element("bdi", {}, nameTitle(card.name)), " "), element("bdi", {}, card.title)),
      element("div", { class: "soft" }, card.split && `${card.split} · `,
        element("span", { class: `verdict ${card.status}` }, card.reason?.replaceAll("_", " ") ?? "kept"), score)),
  ].filter(Boolean);
}

function link(url, text) {
  const isWeb = /^https?:\/\//i.test(url ?? "");
  return isWeb ? element("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

function verdict(card) {
  const label = labelOf(card);
  if (label == null) return [element("p", { class: `verdict ${card.status}` }, card.why)];
  if (typeof label === "string") return [element("p", {}, "You moved it to ", element("bdi", {}, label), ". C takes that back.")];
  if (label && card.moved_from != null) return [element("p", { class: "verdict kept" }, "You moved it here from ", element("bdi", {}, nameTitle(card.moved_from || null)), ". C moves it back.")];
  const own = element("p", { class: `verdict ${label ? "kept" : "dropped"}` }, `You ${label ? "accepted" : "rejected"} it, which outranks the models.`);
  return [own, element("p", { class: "soft" }, `The models said: ${card.why}`)];
}

function twin({ original }) {
  if (!original) return null;
  const isKept = (labelOf(original) ?? original.status === "kept") !== false;
  return element("figure", { class: "twin" }, frame(original, 300),
    element("figcaption", {}, `Its original is ${isKept ? "kept" : "dropped too"}: `, element("bdi", {}, original.title), `, ${original.width} × ${original.height}`));
}

export function detail(card, outline) {
  const facts = {
    Name: nameTitle(card.name),
    Size: card.width && `${card.width} × ${card.height}`,
    Split: card.split,
    Caption: card.caption,
    Creator: card.creator,
    Author: card.author ?? "unknown",
    Licence: link(card.licence_url, card.licence ?? "unknown"),
    "Found by": [card.provider, card.query].filter(Boolean).join(": "),
    Page: card.page_url && link(card.page_url, card.page_url),
    Source: link(card.source, card.source),
  };
  const lines = Object.entries(facts).filter(([, value]) => value);
  const evidence = [...card.evidence, outline?.clicks.length && "You corrected its outline."].filter(Boolean);
  return [
    element("div", { class: "pair" }, element("figure", { class: "own" }, frame(card, 300, overlay(card, outline))), twin(card)),
    element("h3", { dir: "auto" }, card.title),
    ...verdict(card),
    element("ul", {}, ...evidence.map((sentence) => element("li", {}, sentence))),
    element("dl", {}, ...lines.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, element("bdi", {}, value))])),
  ];
}
