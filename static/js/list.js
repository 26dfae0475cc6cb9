// The queue and the list of cases: moving, selecting, filtering, and holding still while someone works.

import { keepPlace, onKey, placeIn } from "./desk.js";
import { refetch } from "./live.js";
import { all } from "./page.js";

const TYPING_MS = 150;
const IDLE_MS = 4000;

const arrivals = document.getElementById("arrivals");
const filters = document.getElementById("filters");
const links = () => all("#rows tr:not(.gone) .who a");
const boxes = () => all("#rows tbody [type=checkbox]:enabled");
const currentRow = () => document.activeElement.closest("#rows tbody tr");

// Moving

function move(by) {
  const rows = all("#rows tbody tr");
  const next = currentRow() ? rows[rows.indexOf(currentRow()) + by] : rows[0];
  next?.querySelector(".who a").focus();
}

function open(step) {
  const link = currentRow()?.querySelector(".who a");
  if (!link || !currentRow().querySelector("[type=checkbox]")) return;
  remember(link);
  location.href = `${link.pathname}#${step}`;
}

function remember(link) {
  const ids = links().map(({ id }) => id);
  const index = Math.max(ids.indexOf(link?.id), 0);
  const rows = [...ids.slice(index), ...ids.slice(0, index).reverse()];
  keepPlace({ search: location.search, rows, scroll: scrollY });
}

onKey("j", () => move(1));
onKey("k", () => move(-1));
onKey("x", () => currentRow()?.querySelector("[type=checkbox]")?.click());
onKey("a", () => open("approve"));
onKey("r", () => open("reject"));
onKey("/", () => document.getElementById("search").focus());

document.addEventListener("click", ({ target }) => {
  if (target.matches("#rows .who a, .selected .primary")) remember(target);
});

const place = placeIn(location.pathname);
if (place.search === location.search && place.rows.length) {
  scrollTo(0, place.scroll);
  place.rows.map((id) => document.getElementById(id)).find(Boolean)?.focus();
}
keepPlace({ search: location.search, rows: [] });

// Selecting

function countPicked() {
  const picked = document.getElementById("picked");
  if (picked) picked.textContent = `${boxes().filter(({ checked }) => checked).length} selected`;
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") for (const box of boxes()) box.checked = target.checked;
  countPicked();
});
addEventListener("pageshow", countPicked);

// Filtering as one types

let typingTimer;

function filter() {
  const chosen = [...new FormData(filters)].filter(([, value]) => value);
  history.replaceState(null, "", chosen.length ? `?${new URLSearchParams(chosen)}` : location.pathname);
  for (const tab of all(".toolbar .tabs a")) {
    const view = new URLSearchParams(tab.search).get("view");
    tab.search = new URLSearchParams([...(view ? [["view", view]] : []), ...chosen.filter(([name]) => name !== "view")]);
  }
  catchUp();
}

filters.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(filter, TYPING_MS);
});
document.getElementById("live").addEventListener("htmx:configRequest", ({ detail }) => {
  detail.path = location.pathname + location.search;
  isAskedFor = wantsAll;
  wantsAll = false;
});
document.getElementById("live").addEventListener("htmx:afterRequest", () => (isAskedFor = false));

// Holding still

let keyedAt = -Infinity;
let wantsAll = false;
let isAskedFor = false;
let isBehind = false;
let picked = [];

document.addEventListener("keydown", () => {
  if (currentRow()) keyedAt = performance.now();
});

const isWorking = () =>
  performance.now() - keyedAt < IDLE_MS ||
  document.querySelector("#rows tbody :checked") ||
  (matchMedia("(hover: hover)").matches && document.querySelector("#rows tbody:hover"));

function catchUp() {
  wantsAll = true;
  refetch();
}

/** Brings the rows that are there up to date, without adding, removing or moving any. */
function updateInPlace(fresh) {
  const latest = new Map(all("tbody tr", fresh).map((row) => [row.id, row]));
  for (const row of all("#rows tbody tr")) {
    const twin = latest.get(row.id);
    latest.delete(row.id);
    row.classList.toggle("gone", !twin);
    for (const box of all("[type=checkbox]", row)) Object.assign(box, { disabled: !twin, checked: box.checked && !!twin });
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
    picked = boxes().filter(({ checked }) => checked);
    arrivals.hidden = true;
  }
});

document.addEventListener("htmx:afterSwap", () => {
  for (const { id } of picked.splice(0)) document.getElementById(id)?.click();
  countPicked();
});

arrivals.addEventListener("click", () => {
  links()[0]?.focus({ preventScroll: true });
  catchUp();
});
setInterval(() => {
  if (!isBehind || isWorking()) return;
  isBehind = false;
  refetch();
}, 500);
