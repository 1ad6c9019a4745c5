// The review page: its actions, the keys and buttons that start them, and its first view.

import { askForMeaning, askToExport } from "./dialogs.js";
import { $, focusPictures } from "./dom.js";
import { pollIn, startJob } from "./following.js";
import { judge, judgeCluster, rejectBelow, undo } from "./judging.js";
import { allSaved } from "./labels.js";
import { notify } from "./messages.js";
import { askWhereToMove, moveToName, takeSuggestion } from "./moving.js";
import { go, openFirstName } from "./navigation.js";
import { loadNames } from "./panels.js";
import { listenToPointer } from "./pointer.js";
import { readRoute } from "./route.js";
import { moreLikeThis } from "./searching.js";
import { grid, moveTo, paint, range, select, selectGroup, setTile, toggle, view } from "./view.js";
import * as viewer from "./viewer.js";

const TILE_STEP = 1.25, ZOOM_STEP = 1.5;

const step = (target) => (extend) => {
  if (view.listing.count) moveTo(target(), { extend: extend && !viewer.isOpen() });
};
const lines = (count) => step(() => (viewer.isOpen() ? view.cursor + Math.sign(count()) : grid.linesFrom(view.cursor, count())));
const screenful = () => Math.max(1, Math.floor(grid.viewport.clientHeight / grid.down));
const inGrid = (action) => () => view.listing.count && !viewer.isOpen() && action();
const resize = (power) => () => (viewer.isOpen() ? viewer.zoomBy(ZOOM_STEP ** power) : setTile(grid.tile * TILE_STEP ** power));

// By key. These may repeat while a key is held, and are given whether Shift is down.
const movements = {
  arrowleft: step(() => view.cursor - 1),
  arrowright: step(() => view.cursor + 1),
  arrowup: lines(() => -1),
  arrowdown: lines(() => 1),
  pageup: lines(() => -screenful()),
  pagedown: lines(screenful),
  home: step(() => 0),
  end: step(() => Infinity),
  "+": resize(1),
  "=": resize(1),
  "-": resize(-1),
};

// These act once for each press.
const commands = {
  a: (shift) => (shift ? judgeCluster : judge)(true),
  x: (shift) => (shift ? judgeCluster : judge)(false),
  c: (shift) => (shift ? judgeCluster : judge)(null),
  b: rejectBelow,
  u: () => (viewer.isCorrecting() ? viewer.takeBack("last") : undo()),
  "ctrl+z": () => commands.u(),
  "ctrl+a": inGrid(() => select(range(0, view.listing.count))),
  " ": inGrid(() => toggle(view.cursor)),
  g: inGrid(() => selectGroup(view.cursor)),
  enter: () => (viewer.isOpen() ? viewer.close() : viewer.open()),
  escape: () => (viewer.isCorrecting() ? viewer.setTool(null) : viewer.isOpen() ? viewer.close() : select([])),
  0: () => viewer.isOpen() && viewer.zoomBy(0),
  k: () => {
    viewer.open();
    viewer.setTool(viewer.isCorrecting() ? null : "inside");
  },
  "reset outline": () => viewer.takeBack("all"),
  o: () => {
    $("[data-action=o]").ariaPressed = view.showsOutlines = !view.showsOutlines;
    paint();
  },
  m: askWhereToMove,
  s: takeSuggestion,
  l: moreLikeThis,
  r: () => allSaved().then(() => startJob("rerank")),
  d: askForMeaning,
  e: askToExport,
  "/": () => $("#search input").select(),
  "?": () => $("#help").showModal(),
};

function onKey(event) {
  const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase(), { target } = event;
  if (event.altKey || $("dialog[open]")) return;
  if (key === "escape" && $("#more").matches(":popover-open")) return;
  if (target.matches("input, select") && !(target.type === "range" && key in commands)) return key === "escape" && focusPictures();
  if (target.matches("a, button") && ["enter", " "].includes(key)) return;
  const action = movements[key] ?? commands[key];
  if (!action) return;
  event.preventDefault();
  if (key in movements) focusPictures();
  if (key in movements || !event.repeat) action(event.shiftKey);
}

function onButton(event) {
  const control = event.target.closest("[data-action]");
  if (!control) return;
  const key = control.dataset.action;
  $("#more").hidePopover();
  if (event.detail || !control.offsetParent) focusPictures(); // After a press by keyboard, the focus stays.
  // The second click of a double click would hit the next picture.
  if (key in movements || event.detail < 2) (movements[key] ?? commands[key])("shift" in control.dataset);
}

async function start() {
  setTile(localStorage.tile ?? (innerWidth < 600 ? 110 : 150));
  pollIn(0);
  try {
    if (readRoute()) await go(readRoute(), { replace: true, anchor: history.state?.anchor });
    const problem = $("#notice").textContent;
    if (!view.route) await openFirstName();
    if (problem) notify(problem, true);
  } finally {
    await loadNames();
  }
}

addEventListener("keydown", onKey);
addEventListener("click", onButton);
$("#tile").addEventListener("input", (event) => setTile(event.target.value));
listenToPointer({ open: viewer.open, moveToName });
start();
