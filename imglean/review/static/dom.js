// Building the page's elements, and the events by which its parts follow each other.

export const $ = (selector) => document.querySelector(selector);
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const nameTitle = (name) => name ?? "Without a name";
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

export const emit = (event) => dispatchEvent(new Event(`review:${event}`));
export const on = (event, listener) => addEventListener(`review:${event}`, listener);

// Children that are strings become text, and never markup.
export function element(tag, attributes = {}, ...children) {
  const space = ["svg", "path", "circle"].includes(tag) ? "2000/svg" : "1999/xhtml";
  const made = document.createElementNS(`http://www.w3.org/${space}`, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (text, onclick, attributes = {}) => element("button", { type: "button", onclick, ...attributes }, text);

// If a child had the focus, its successor gets it, or else the pictures do.
export function replaceChildren(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const fragment = new DocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  parent.replaceChildren(fragment);
  if (!focused) return;
  const identity = (control) => control.dataset.key ?? control.textContent;
  const successor = [...parent.querySelectorAll("a, button")].find((control) => identity(control) === identity(focused));
  if (successor) successor.focus({ preventScroll: true });
  else focusPictures();
}

export const focusPictures = () => $($("#viewer").hidden ? "#grid" : "#viewer").focus({ preventScroll: true });
