// What the page tells the user: a passing notice, and banners that stay while their cause does.

import { $, button, element, focusPictures, replaceChildren } from "./dom.js";

export function notify(message, isError = false) {
  $("#notice").textContent = message;
  $("#notice").classList.toggle("error", isError);
}

// Show or change the banner of a topic, or with no text remove it. `actions` are by button text.
export function banner(topic, text, { actions = {}, isError = false, progress } = {}) {
  let shown = $(`#banner-${topic}`);
  if (!text) {
    if (shown?.contains(document.activeElement)) focusPictures();
    return shown?.remove();
  }
  shown ??= $("#banners").appendChild(element("div", { id: `banner-${topic}`, role: isError ? "alert" : "status" }));
  const content = JSON.stringify([text, Object.keys(actions), progress]);
  if (shown.dataset.content === content) return;
  shown.dataset.content = content;
  shown.className = isError ? "remark error" : "remark";
  replaceChildren(shown, [
    element("span", {}, text),
    progress && element("progress", progress.total ? { value: progress.done, max: progress.total } : {}),
    ...Object.entries(actions).map(([label, action]) => button(label, action)),
  ]);
}

addEventListener("unhandledrejection", (event) => notify(event.reason.message, true));
