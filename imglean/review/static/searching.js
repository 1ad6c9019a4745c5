// Search the run by text, by one of its pictures, or by a photo that is dropped, pasted or chosen.

import { call } from "./api.js";
import { $, focusPictures } from "./dom.js";
import { chosenPlaces } from "./judging.js";
import { notify } from "./messages.js";
import { go } from "./navigation.js";
import { view } from "./view.js";

const MAX_UPLOAD = Number($("#photo").dataset.maxBytes);

const showFindings = (key) => go(key.then((found) => ({ found })), { wait: "Searching…" });

export function moreLikeThis() {
  const [place] = chosenPlaces();
  if (place !== undefined) showFindings(call("like", { listing: view.listing.key, place }));
}

function searchPhoto(file) {
  if (file?.size > MAX_UPLOAD) notify(`That photo has ${Math.ceil(file.size / 2 ** 20)} MB. Use one of at most ${MAX_UPLOAD / 2 ** 20} MB.`, true);
  else if (file) showFindings(call("photo", file));
}

$("#search").addEventListener("submit", (event) => {
  event.preventDefault();
  const search = $("#search input").value.trim();
  if (!search) return;
  focusPictures();
  go({ search }, { wait: "Searching…" });
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  searchPhoto(event.dataTransfer.files[0]);
});
addEventListener("paste", (event) => searchPhoto(event.clipboardData.files[0]));
$("#photo").addEventListener("change", (event) => {
  searchPhoto(event.target.files[0]);
  event.target.value = "";
});
