// Labels show at once and are saved in order. One that fails stays queued, and in sight, until it is
// saved or discarded. An edit names its pictures by name and id, so it cannot land on another.

import { call } from "./api.js";
import { counted, emit } from "./dom.js";
import { takesLabel } from "./listing.js";
import { banner, notify } from "./messages.js";

const RETRY_MS = 3000;
const edits = []; // In order. Each has `changes` by picture, and once it is saved a `version`.
const queue = [], undoable = [];
let saving = null, failure = null, retry;

const keyOf = ({ name, id }) => JSON.stringify([name, id]);

// A card's label: true, false, the name that it moves to, or null. It is the one that the card came
// with, under the edits that the server did not have by then.
export function labelOf(card) {
  let first = edits.length, label = card.label;
  while (first && !(edits[first - 1].version <= card.labelsVersion)) first--;
  for (const edit of edits.slice(first)) {
    const change = !edit.isWithdrawn && edit.changes?.get(keyOf(card));
    if (change && (change.expected === undefined || change.expected === label)) label = change.verdict;
  }
  return label;
}

const isUnsaved = (card) => failure !== null && queue.some((edit) => edit.changes?.has(keyOf(card)));

// Mark an element as showing a card's label.
export function showLabel(shown, card) {
  const label = card && takesLabel(card) ? labelOf(card) : null, isMoved = typeof label === "string";
  const classes = { accepted: label === true, rejected: label === false, moved: isMoved, unsaved: !!card && isUnsaved(card) };
  for (const [name, isOn] of Object.entries(classes)) shown.classList.toggle(name, isOn);
  if (isMoved) shown.dataset.movedTo = label;
}

// `changesOf` gives the changes or their promise, and `report` words the server's answer.
// `place` is whatever `undo` should give back.
export function edit(changesOf, report, place) {
  undoable.push(Object.assign(enqueue(changesOf, report), { place }));
}

export function undo() {
  const last = undoable.pop();
  if (!last) return notify("There is nothing to undo.");
  last.isWithdrawn = last.version === undefined;
  enqueue(() => last.answer?.undo, ({ undo }, asked) =>
    undo.length < asked ? `Undone, but for ${counted(asked - undo.length, "label")} that changed elsewhere since.` : "Undone.");
  return last.place;
}

// Wait for the queue, before work that must see every label.
export async function allSaved() {
  await saving;
  if (queue.length) throw new Error("Some labels are not saved yet, and would be left out.");
}

function enqueue(changesOf, report) {
  const request = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const added = { changesOf, report, request };
  const known = changesOf();
  if (Array.isArray(known)) setChanges(added, known);
  else added.early = known?.then((changes) => setChanges(added, changes), () => {});
  edits.push(added);
  queue.push(added);
  notify(failure ? "" : "Saving…");
  if (failure) showFailure();
  else save();
  emit("labels");
  return added;
}

function setChanges(edited, changes) {
  edited.changes = new Map(changes.map((change) => [keyOf(change), change]));
  emit("labels");
}

function save() {
  saving ??= saveQueue().finally(() => {
    saving = null;
    if (queue.length && !failure) save();
  });
}

async function saveQueue() {
  clearTimeout(retry);
  try {
    while (queue.length) {
      const [next] = queue;
      await next.early;
      if (!next.changes) setChanges(next, (await next.changesOf()) ?? []);
      next.answer = await call("label", { request: next.request, changes: [...next.changes.values()] });
      next.version = next.answer.labels;
      queue.shift();
      if (!queue.length) notify(next.report(next.answer, next.changes.size));
    }
    failure = null;
    emit("saved");
  } catch (error) {
    failure = error;
    notify("");
    retry = setTimeout(save, RETRY_MS);
  }
  showFailure();
}

function showFailure() {
  const text = failure && `${counted(queue.length, "change")} could not be saved. ${failure.message}`;
  banner("unsaved", text, { isError: true, actions: { "Try again": save, "Discard the first": discard } });
  emit("labels");
}

function discard() {
  if (saving) return;
  const dropped = queue.shift();
  for (const list of [edits, undoable]) if (list.includes(dropped)) list.splice(list.indexOf(dropped), 1);
  save();
}

addEventListener("beforeunload", (event) => queue.length && event.preventDefault());
