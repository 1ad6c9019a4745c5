// Follow what happens outside the page: other tabs' labels, other commands, and the page's own jobs.

import { call } from "./api.js";
import { $, counted, number, on } from "./dom.js";
import { banner, notify } from "./messages.js";
import { go, openFirstName, refresh } from "./navigation.js";
import { loadCounts, loadNames } from "./panels.js";
import { paint, view } from "./view.js";

const POLL_MS = 1500, BUSY_POLL_MS = 300, IDLE_MS = 3000, COUNT_DELAY_MS = 150;
let seen = null, watchedJob = null, isOutdated = false, rankedAt = -1;
let timer, countTimer, isPolling = false, touchedAt = 0;

export async function startJob(method, values) {
  const startedAt = performance.now(), job = await call(method, values);
  watchedJob = { number: job.number, startedAt };
  showJob(job);
  pollIn(BUSY_POLL_MS);
}

export function pollIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(poll, delay);
}

async function poll() {
  if (isPolling) return;
  isPolling = true;
  try {
    if (!document.hidden) await follow(await call("state"));
    banner("server", null);
  } catch (error) {
    banner("server", $("#banner-unsaved") ? null : error.message, { isError: true });
  }
  isPolling = false;
  pollIn(watchedJob ? BUSY_POLL_MS : POLL_MS);
}

async function follow(state) {
  const earlier = seen ?? state, { job } = (seen = state);
  if (job?.is_running) watchedJob ??= { number: job.number, startedAt: -1 };
  if (watchedJob && !(job?.number < watchedJob.number)) showJob(job);
  banner("writer", state.writer && !job?.is_running && "Another command is writing this run. Your labels are still saved, and the page will refresh when it ends.");
  view.versions.labels = state.labels;
  if (state.corrections !== earlier.corrections) view.versions.corrections = state.corrections;
  paint();
  isOutdated ||= state.results !== earlier.results || !!state.writer || !!view.listing.isExpired;
  if (isOutdated && !state.writer && !job?.is_running) await catchUp();
  else if (state.labels !== earlier.labels) await loadCounts();
}

// New results reorder the pictures, so they are shown only at a pause in the work, or on request.
async function catchUp() {
  const isFirstTry = !$("#banner-outdated");
  const toTop = touchedAt < rankedAt; // The user asked for a ranking, and has waited for it.
  const isWelcome = () => (toTop ? touchedAt < rankedAt : isIdle()) && !view.selection.size && !$("dialog[open]");
  if (isFirstTry) await loadNames();
  if (!view.route) return openFirstName();
  if (isFirstTry) await loadCounts();
  if (isFirstTry || isWelcome()) isOutdated = !(await refresh({ toTop, isWelcome }));
  rankedAt = -1;
  const actions = { "Show them": () => go(view.route, { replace: true }) };
  banner("outdated", isOutdated && "There are new results. The pictures stay in place while you work.", { actions });
}

const isIdle = () => performance.now() - touchedAt > IDLE_MS && $("#viewer").hidden;

function showJob(job) {
  const Dismiss = () => banner("job", null);
  if (job?.is_running) {
    const text = `${job.kind === "export" ? "Exporting" : "Ranking"}: ${job.stage}${job.total ? `, ${number(job.done)} of ${number(job.total)}` : ""}`;
    return banner("job", text, { progress: { done: job.done, total: job.total } });
  }
  const { startedAt } = watchedJob;
  watchedJob = null;
  if (!job) return Dismiss();
  if (job.error) return banner("job", `The ${job.kind} failed. ${job.error}`, { isError: true, actions: { Dismiss } });
  const { count, destination, kept, dropped, found } = job.result;
  if (job.kind === "export")
    return banner("job", [`Exported ${counted(count, "picture")} to ${destination}.`, ...(job.notes ?? [])].join(" "), { actions: { Dismiss } });
  [isOutdated, rankedAt] = [true, startedAt];
  if (!(kept + dropped)) return banner("job", "Ranked again. No picture changed its verdict.", { actions: { Dismiss } });
  const actions = { "Show what changed": () => go({ found }), Dismiss };
  banner("job", `Ranked again: ${number(kept)} newly kept, and ${number(dropped)} newly dropped.`, { actions });
}

for (const input of ["keydown", "pointerdown", "wheel"]) addEventListener(input, () => (touchedAt = performance.now()), { capture: true, passive: true });
addEventListener("visibilitychange", () => pollIn(0));
addEventListener("focus", () => pollIn(0));
on("opened", () => {
  if (!$("#banner-outdated")) return;
  isOutdated = false;
  banner("outdated", null);
});
on("saved", () => {
  clearTimeout(countTimer);
  countTimer = setTimeout(() => loadCounts().catch((error) => notify(error.message, true)), COUNT_DELAY_MS);
});
