// The actions that label pictures. Each acts on the selection, or else on the picture at the cursor.

import { $, counted, number } from "./dom.js";
import * as labels from "./labels.js";
import { hasPicture, takesLabel } from "./listing.js";
import { notify } from "./messages.js";
import { isSettled } from "./navigation.js";
import { currentCard, grid, moveTo, range, view } from "./view.js";

// The places to act on, in order. There are none unless the user can see what they would hit.
export function chosenPlaces() {
  const refuse = (message) => (notify(message), []);
  if (!isSettled()) return refuse("The view was just changing, so nothing was done.");
  if (view.selection.size) return [...view.selection].sort((first, second) => first - second);
  if (!currentCard()) return refuse(view.listing.count ? "That picture is still loading, so nothing was done." : "");
  if (!$("#viewer").hidden || grid.isInSight(view.cursor)) return [view.cursor];
  grid.reveal(view.cursor);
  return refuse("The cursor was out of sight, so nothing was done. Here it is.");
}

export function judge(accepted) {
  const places = chosenPlaces();
  if (!places.length) return;
  const card = view.listing.card(places[0]);
  if (places.length > 1 || !card || takesLabel(card)) label(places, accepted);
  else if (!hasPicture(card)) notify("There is no picture here to label.");
  else notify(accepted === false ? "This copy is dropped already. Its original is left alone." : "An exact copy follows its original. Label that instead.");
  moveTo(places.at(-1) + 1);
}

export function judgeCluster(accepted) {
  const places = chosenPlaces();
  if (places.length === 1 && view.listing.card(places[0])?.cluster === null) notify("This picture is in no cluster.");
  else if (places.length) label(places, accepted, { clusters: true, spareLabelled: accepted !== null });
}

export function rejectBelow() {
  const last = chosenPlaces().at(-1);
  if (last !== undefined) label(range(last + 1, view.listing.count), false, { spareLabelled: true });
}

export function undo() {
  const place = labels.undo();
  if (place?.listing === view.listing) moveTo(place.cursor);
}

// Give `convert` of the pictures at some places, or its promise if the server must be asked.
export function fromPictures(places, convert, clusters = false) {
  const { listing } = view;
  return () => {
    const pictures = listing.pictures(places, clusters);
    return Array.isArray(pictures) ? convert(pictures) : pictures.then(convert);
  };
}

function label(places, accepted, { clusters = false, spareLabelled = false } = {}) {
  const change = ({ name, id }) => ({ name, id, verdict: accepted, expected: spareLabelled ? null : undefined });
  const verb = accepted === null ? "Cleared" : accepted ? "Accepted" : "Rejected";
  const report = ({ undo }, asked) => {
    const spared = spareLabelled ? asked - undo.length : 0;
    const replaced = accepted === null ? 0 : undo.filter((earlier) => earlier.verdict !== null).length;
    const remark = spared ? `, and left ${counted(spared, "earlier label")} alone` : replaced ? `, in place of ${counted(replaced, "earlier label")}` : "";
    return `${verb} ${number(asked - spared)}${remark}. Saved.`;
  };
  labels.edit(fromPictures(places, (pictures) => pictures.map(change), clusters), report, { listing: view.listing, cursor: view.cursor });
}
