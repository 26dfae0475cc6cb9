// The queue and the list of cases: moving, filtering, and holding still while someone works.

import { keepPlace, onKey, placeIn } from "./desk.js";
import { isAskedFor, refetch, refresh } from "./live.js";
import { all, sent } from "./page.js";

const TYPING_MS = 150;
const IDLE_MS = 4000;

const arrivals = document.getElementById("arrivals");
const filters = document.getElementById("filters");
const rows = () => all("#rows tbody tr");
const linkOf = (row) => row?.querySelector(".who a");
export const currentRow = () => document.activeElement.closest("#rows tbody tr");

// Moving

function move(by) {
  const reachable = rows().filter((row) => row === currentRow() || !row.matches(".gone"));
  linkOf(reachable[currentRow() ? reachable.indexOf(currentRow()) + by : 0])?.focus();
}

/** Where the focus goes if rows leave: this one, those after it, then those before it. */
function nearest(row) {
  const ids = rows().map(({ id }) => id);
  const index = Math.max(ids.indexOf(row?.id), 0);
  return [...ids.slice(index), ...ids.slice(0, index).reverse()];
}

function focusFirstOf(ids, options) {
  const row = ids.map((id) => document.getElementById(id)).find(Boolean);
  (linkOf(row) ?? document.getElementById("main")).focus(options);
}

export const remember = (row = currentRow()) => keepPlace({ search: location.search, rows: nearest(row), scroll: scrollY });

onKey("j", () => move(1));
onKey("k", () => move(-1));
onKey("/", () => document.getElementById("search").focus());

document.addEventListener("click", ({ target }) => {
  if (target.matches("#rows .who a")) remember(target.closest("tr"));
});

const place = placeIn(location.pathname);
if (place.search === location.search && place.rows.length) {
  scrollTo(0, place.scroll);
  // A row that was just answered can still be listed, as after the first of two approvals.
  focusFirstOf(place.rows.filter((id) => !sent.includes(id.replace("row-", ""))));
}
keepPlace({ search: location.search, rows: [] });

// Filtering as one types

let typingTimer;

function filter() {
  const chosen = [...new FormData(filters)].filter(([, value]) => value);
  history.replaceState(null, "", chosen.length ? `?${new URLSearchParams(chosen)}` : location.pathname);
  for (const tab of all(".toolbar .tabs a")) {
    const view = new URLSearchParams(tab.search).get("view");
    tab.search = new URLSearchParams([...(view ? [["view", view]] : []), ...chosen.filter(([name]) => name !== "view")]);
  }
  refresh();
}

filters.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(filter, TYPING_MS);
});
document.getElementById("live").addEventListener("htmx:configRequest", ({ detail }) => {
  detail.path = location.pathname + location.search;
});

// Holding still

let keyedAt = -Infinity;
let isBehind = false;
let nearFocus;

document.addEventListener("keydown", () => {
  if (currentRow()) keyedAt = performance.now();
});

const isWorking = () =>
  performance.now() - keyedAt < IDLE_MS ||
  document.querySelector("#rows tbody :checked") ||
  (matchMedia("(hover: hover)").matches && document.querySelector("#rows tbody:hover"));

/** Brings the rows that are there up to date, without adding, removing or moving any. */
function updateInPlace(fresh) {
  const latest = new Map(all("tbody tr", fresh).map((row) => [row.id, row]));
  for (const row of rows()) {
    const twin = latest.get(row.id);
    latest.delete(row.id);
    row.classList.toggle("gone", !twin);
    if (!twin && row === currentRow()) linkOf(row).focus({ preventScroll: true });
    for (const box of all("[type=checkbox]", row)) box.disabled = !twin;
    if (twin) all("[data-changes]", row).forEach((cell) => cell.replaceWith(twin.querySelector("[data-changes]")));
    else row.querySelector(".when").textContent = "Gone";
  }
  arrivals.hidden = !latest.size;
  arrivals.textContent = `${latest.size} new`;
}

document.addEventListener("part:changing", (event) => {
  if (event.target.id !== "rows") return;
  isBehind = !isAskedFor && Boolean(isWorking());
  if (isBehind) {
    event.preventDefault();
    updateInPlace(event.detail.fresh);
  } else {
    nearFocus = currentRow() && nearest(currentRow());
    arrivals.hidden = true;
  }
});

document.addEventListener("htmx:afterSwap", () => {
  if (nearFocus && !currentRow()) focusFirstOf(nearFocus, { preventScroll: true });
  nearFocus = null;
});

arrivals.addEventListener("click", () => {
  linkOf(rows().find((row) => row.getBoundingClientRect().top >= 0))?.focus({ preventScroll: true });
  refresh();
});
setInterval(() => {
  if (!isBehind || isWorking()) return;
  isBehind = false;
  refetch();
}, 500);
