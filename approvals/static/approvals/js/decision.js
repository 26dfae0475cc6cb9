// Deciding from the keyboard takes two steps, so that no single key spends money.

import { onKey } from "./desk.js";
import { all, announce } from "./page.js";
import { unselect } from "./selection.js";

const READING_MS = 1500;

const form = document.getElementById("decide");
const hint = document.getElementById("step");

function begin(step) {
  if (document.getElementById(step)?.disabled !== false) return;
  form.dataset.step = step;
  hint.hidden = false;
  hint.textContent = `Press Ctrl or ⌘ with Enter to ${step}, or Esc to cancel.`;
  document.getElementById("note").focus();
}

onKey("a", () => begin("approve"));
onKey("r", () => begin("reject"));
if (["#approve", "#reject"].includes(location.hash)) {
  const step = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  begin(step);
}

form.addEventListener("keydown", (event) => {
  const step = form.dataset.step;
  if (!step || event.repeat) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.getElementById(step)?.click();
  if (event.key !== "Escape") return;
  delete form.dataset.step;
  hint.hidden = true;
});

// When a live update changes what approving does, a click or key already on its way must not count.
let changedAt = -Infinity;
form.addEventListener("part:changing", ({ target, detail: { fresh } }) => {
  if (fresh.dataset.warnings === target.dataset.warnings) return;
  const wasBegun = form.dataset.step === "approve";
  if (wasBegun) delete form.dataset.step;
  if (fresh.dataset.warnings === undefined) return void (hint.hidden = true);
  changedAt = performance.now();
  if (wasBegun) askAgain();
});
form.addEventListener("submit", (event) => {
  if (event.submitter?.id !== "approve" || performance.now() - changedAt > READING_MS) return;
  event.preventDefault();
  askAgain();
});

function askAgain() {
  hint.hidden = false;
  hint.textContent = "This request has just changed. Read it again before you approve.";
}

unselect(all("[data-closed]").map(({ dataset }) => dataset.closed));

let warnedOf;
function warn(countdown) {
  if (warnedOf !== countdown.dateTime) announce("Less than a minute is left to decide.");
  warnedOf = countdown.dateTime;
}

function stop() {
  for (const button of all("button", form).concat(all("[form=decide]"))) button.disabled = true;
  announce("Time ran out. This action was not carried out.");
}

form.addEventListener("countdown:urgent", ({ target }) => warn(target));
form.addEventListener("countdown:over", stop);
for (const countdown of all(".urgent", form)) countdown.matches(".over") ? stop() : warn(countdown);
