// What the queue adds to a list: ticking rows, and starting a decision from the keyboard.

import { onKey } from "./desk.js";
import { currentRow, remember } from "./list.js";
import { all, sent } from "./page.js";
import { select, selection, unselect } from "./selection.js";

const form = document.getElementById("selection");
const boxes = () => all("#rows tbody [type=checkbox]:enabled");
const idsOf = (found) => found.map(({ value }) => value);

function showSelection() {
  const listed = idsOf(boxes());
  unselect(idsOf(all("#rows .gone [type=checkbox]")));
  if (document.querySelector("#rows[data-complete]")) unselect(selection().filter((id) => !listed.includes(id)));

  const ids = selection();
  for (const box of all("#rows tbody [type=checkbox]")) box.checked = ids.includes(box.value);
  const ticked = listed.filter((id) => ids.includes(id)).length;
  const every = document.getElementById("pick-all");
  if (every) Object.assign(every, { checked: ticked && ticked === listed.length, indeterminate: ticked && ticked < listed.length });
  const elsewhere = ids.length > ticked ? `, ${ids.length - ticked} not in this list` : "";
  document.getElementById("picked").textContent = ids.length ? `${ids.length} selected${elsewhere}` : "";
}

form.addEventListener("change", ({ target }) => {
  (target.checked ? select : unselect)(idsOf(target.id === "pick-all" ? boxes() : [target]));
  showSelection();
});
form.addEventListener("reset", () => {
  unselect(selection());
  showSelection();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  decideTogether();
});
unselect(sent);
showSelection();
addEventListener("pageshow", showSelection);
document.addEventListener("htmx:afterSwap", showSelection);

function decideTogether(step = "") {
  if (!selection().length) return;
  remember();
  location.href = `${form.action}?${new URLSearchParams(selection().map((id) => ["id", id]))}${step}`;
}

/** For what is ticked, or else for the row that has the focus. */
function begin(step) {
  if (selection().length) return decideTogether(step);
  if (!currentRow()?.querySelector("[type=checkbox]:enabled")) return;
  remember();
  location.href = currentRow().querySelector(".who a").pathname + step;
}

onKey("x", () => currentRow()?.querySelector("[type=checkbox]")?.click());
onKey("d", () => decideTogether());
onKey("a", () => begin("#approve"));
onKey("r", () => begin("#reject"));
