// Deciding from the keyboard takes two steps, so that no single key spends money.

import { onKey } from "./desk.js";
import { all, announce } from "./page.js";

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
