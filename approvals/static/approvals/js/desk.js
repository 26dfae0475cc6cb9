// What every page of the desk does: shortcuts, pausing, and sending a form only once.

import { all, announce } from "./page.js";

const shortcuts = new Map();

/** Binds a single key. It is silent while someone types, and can be turned off. */
export const onKey = (key, action) => shortcuts.set(key, action);

/** Where a list was left: its filters, and the rows from the one that was opened onwards. */
export const placeIn = (path) => JSON.parse(sessionStorage.getItem(`place:${path}`)) ?? { search: "", rows: [] };
export const keepPlace = (place) => sessionStorage.setItem(`place:${location.pathname}`, JSON.stringify(place));

const help = document.getElementById("keys");
const useKeys = document.getElementById("use-keys");

function applyKeyChoice() {
  localStorage.setItem("shortcuts", useKeys.checked ? "on" : "off");
  document.body.classList.toggle("no-keys", !useKeys.checked);
}
useKeys.checked = localStorage.getItem("shortcuts") !== "off";
useKeys.addEventListener("change", applyKeyChoice);
applyKeyChoice();

document.getElementById("show-keys").addEventListener("click", () => help.showModal());
onKey("?", () => help.showModal());

const back = document.querySelector("[data-back]");
if (back) {
  back.search = placeIn(back.pathname).search;
  for (const field of all("[name=back]")) field.value = back.search;
  onKey("Escape", () => back.click());
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (help.open || event.defaultPrevented || event.isComposing || event.repeat) return;
  const isTyping = target.matches("textarea, select, input:not([type=checkbox])");
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.closest("[data-send]")?.requestSubmit();
  else if (isTyping && key === "Escape") document.getElementById("main").focus({ preventScroll: true });
  else if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !useKeys.checked) return;
  else if (shortcuts.has(key)) {
    event.preventDefault();
    shortcuts.get(key)();
  }
});

let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.defaultPrevented) return;
  if (event.timeStamp - sentAt < 2000) event.preventDefault();
  else sentAt = event.timeStamp;
});

// Whoever uses this tab next must not find someone else's drafts.
document.querySelector(".account").addEventListener("submit", () => sessionStorage.clear());

const pauser = document.getElementById("pause");
pauser.addEventListener("click", async () => {
  const { pause } = await import("./live.js");
  const isPaused = pauser.ariaPressed !== "true";
  pause(isPaused);
  pauser.ariaPressed = isPaused;
});

document.addEventListener("part:changing", ({ target, detail: { fresh } }) => {
  if (fresh.id === "waiting-count" && Number(fresh.textContent) > Number(target.textContent)) {
    announce(`${fresh.textContent} waiting in the queue`);
  } else if (fresh.dataset.announce !== target.dataset.announce) announce(fresh.dataset.announce);
});
