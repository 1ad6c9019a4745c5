// The forms that open over the page.

import { call } from "./api.js";
import { $, counted, focusPictures, nameTitle } from "./dom.js";
import { startJob } from "./following.js";
import { allSaved } from "./labels.js";
import { notify } from "./messages.js";
import { view } from "./view.js";

// Show a dialog until `submit` succeeds on its form's values. An error is shown in the dialog.
export function ask(dialog, submit) {
  const form = dialog.querySelector("form"), error = dialog.querySelector(".error");
  error.textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (failure) {
      error.textContent = failure.message;
    }
  };
  dialog.showModal();
}

export function askToExport() {
  const dialog = $("#export"), { listing, route, selection } = view, { scope } = dialog.querySelector("form").elements;
  const places = [...selection].sort((first, second) => first - second);
  scope.replaceChildren(...[
    places.length && new Option(`the kept among ${counted(places.length, "selected picture")}`, "selection"),
    new Option("all names", "all"),
    route?.names[0] != null && new Option(`only ${nameTitle(route.names[0])}`, "name"),
  ].filter(Boolean));
  ask(dialog, async ({ folder, format, scope, licence, split, ...sizes }) => {
    const options = { licence, split: split || null };
    for (const [option, value] of Object.entries(sizes)) if (value) options[option] = Number(value);
    if (scope === "name") options.names = route.names;
    if (scope === "selection") {
      const pictures = await listing.pictures(places), names = new Set(pictures.map((picture) => picture.name));
      Object.assign(options, { ids: pictures.map((picture) => picture.id), names: names.has(null) ? null : [...names] });
    }
    await allSaved();
    await startJob("export", { folder, format, options });
  });
}

export async function askForMeaning() {
  const dialog = $("#meaning"), [name] = view.route.names, fields = dialog.querySelector("form").elements;
  if (name == null) return notify("Open a name to describe it.");
  const { description, exclusions, is_read } = await call("meaning", { name });
  dialog.querySelector("bdi").textContent = name;
  dialog.querySelector(".remark").hidden = is_read;
  fields.description.value = description ?? "";
  fields.exclusions.value = exclusions.join("; ");
  ask(dialog, (words) => allSaved().then(() => startJob("describe", { name, ...words })));
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", focusPictures);
}
