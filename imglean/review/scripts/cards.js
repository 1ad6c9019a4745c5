// An image as a card in the grid, and in detail beside it.

import { element } from "./api.js";

export const silhouette = (path) =>
  element("svg", { class: "silhouette", viewBox: "0 0 200 200" }, element("path", { d: path }));

const titleOf = (row) => row.title || row.alt || row.file_name || row.source;

function link(url, text) {
  const isWeb = /^https?:\/\//i.test(url ?? "");
  return isWeb ? element("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : text;
}

function frame(row, address) {
  if (row.status === "failed") return element("span", { class: "frame empty soft" }, "no picture");
  const longest = Math.max(row.width, row.height);
  const viewBox = `0 0 ${(1000 * row.width) / longest} ${(1000 * row.height) / longest}`;
  const outline = row.outline && element("svg", { viewBox, class: row.outline_flaw && "flawed" }, element("path", { d: row.outline }));
  return element("span", { class: "frame" }, element("img", { src: address, alt: "" }), outline);
}

export function card(row, address) {
  const verdict = row.reason?.replaceAll("_", " ") ?? "kept";
  return [
    frame(row, address),
    element("figcaption", {},
      element("div", {}, titleOf(row)),
      element("div", { class: "soft" }, element("span", { class: `verdict ${row.status}` }, verdict), row.score != null && ` · ${row.score.toFixed(2)}`)),
  ];
}

export function detail(row, address, label) {
  const fixed = (value) => value?.toFixed(2);
  const facts = {
    Score: fixed(row.score),
    Text: fixed(row.text_score),
    Look: fixed(row.visual_score),
    Drawing: fixed(row.drawing),
    Outline: row.outline_flaw ?? (row.cluster != null ? `cluster ${row.cluster}` : row.outline && "in no cluster"),
    Size: row.width && `${row.width} × ${row.height}`,
    Caption: row.caption,
    Creator: row.creator,
    Author: row.author ?? "unknown",
    Licence: link(row.licence_url, row.licence ?? "unknown"),
    "Found by": [row.provider, row.query].filter(Boolean).join(": "),
    Page: row.page_url && link(row.page_url, row.page_url),
    Source: link(row.source, row.source),
  };
  const lines = Object.entries(facts).filter(([, value]) => value);
  return [
    frame(row, `${address}?large`),
    element("h3", {}, titleOf(row)),
    label == null ? "" : element("p", { class: `verdict ${label ? "kept" : "dropped"}` }, `You ${label ? "accepted" : "rejected"} it, which outranks the models.`),
    element("p", { class: label == null ? null : "soft" }, row.why),
    element("dl", {}, ...lines.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
  ];
}
