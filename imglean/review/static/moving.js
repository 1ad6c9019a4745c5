// Move pictures to another name. A move is a label whose verdict is the new name.

import { ask } from "./dialogs.js";
import { $, clamp, counted } from "./dom.js";
import { chosenPlaces, fromPictures } from "./judging.js";
import * as labels from "./labels.js";
import { notify } from "./messages.js";
import { names } from "./panels.js";
import { moveTo, view } from "./view.js";

const MAX_OFFERED = 50;

// `targetOf` gives a picture's new name. One without, or with that name already, stays.
function move(places, targetOf, nothingToDo) {
  const changesOf = fromPictures(places, (pictures) =>
    pictures.map((picture) => ({ name: picture.name, id: picture.id, verdict: targetOf(picture) }))
      .filter(({ name, verdict }) => verdict && verdict !== name));
  const isLoaded = places.every((place) => view.listing.card(place));
  if (isLoaded && !changesOf().length) return notify(nothingToDo);
  labels.edit(changesOf, (_, count) => `Moved ${counted(count, "picture")}. Saved.`, { listing: view.listing, cursor: view.cursor });
  moveTo(places.at(-1) + 1);
}

export function moveToName(name, places = chosenPlaces()) {
  if (places.length) move(places, () => name, "Nothing here can move to that name.");
}

export function takeSuggestion() {
  const places = chosenPlaces();
  if (places.length) move(places, (picture) => picture.suggested_name, "No other name is suggested here.");
}

export function askWhereToMove() {
  const places = chosenPlaces(), dialog = $("#move"), { typed, target } = dialog.querySelector("form").elements;
  if (!places.length) return;
  const own = view.route.names[0], suggested = view.listing.card(places[0])?.suggested_name;
  const known = [...new Set([suggested, ...names.map((entry) => entry.name)])].filter((name) => name != null);
  const offer = () => {
    const text = typed.value.trim(), isNew = text && !known.includes(text);
    const matching = known.filter((name) => name !== own && matchesSearch(name, text)).sort((first, second) => (second === text) - (first === text));
    target.replaceChildren(...matching.slice(0, MAX_OFFERED).map((name) => new Option(name, name)), ...(isNew ? [new Option(`A new name: ${text}`, text)] : []));
    target.selectedIndex = 0;
  };
  typed.value = "";
  typed.oninput = offer;
  typed.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    target.selectedIndex = clamp(target.selectedIndex + step, 0, target.length - 1);
  };
  target.ondblclick = () => target.form.requestSubmit();
  offer();
  dialog.querySelector("h2").textContent = `Move ${counted(places.length, "picture")} to`;
  ask(dialog, (chosen) => moveToName(chosen.target, places));
}
