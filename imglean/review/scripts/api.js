// Calls to the server, and the little that all parts of the page share.

export const $ = (selector) => document.querySelector(selector);
export const number = (value) => value.toLocaleString("en");

export async function call(method, values = {}) {
  const body = values instanceof Blob ? values : JSON.stringify(values);
  const response = await fetch(`/api/${method}`, { method: "POST", body }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const answer = isJson ? await response.json() : { error: await response.text() };
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Children that are strings become text, and never markup.
export function element(tag, attributes = {}, ...children) {
  const space = ["svg", "path"].includes(tag) ? "2000/svg" : "1999/xhtml";
  const made = document.createElementNS(`http://www.w3.org/${space}`, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

export function notify(message, isError = false) {
  $("#notice").textContent = message;
  $("#notice").classList.toggle("error", isError);
}

addEventListener("unhandledrejection", (event) => notify(event.reason.message, true));
