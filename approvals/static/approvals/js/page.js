// What every page does: times, countdowns, drafts, swapping only what changed, and saying what failed.

export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Says something to screen readers, without moving focus. */
export function announce(words) {
  document.getElementById("announcer").textContent = words;
}

const troubles = new Map();

/** Shows a notice until it is called again for the same `cause` without words. */
export function trouble(cause, words, link) {
  if (troubles.get(cause)?.words === words) return;
  troubles.delete(cause);
  if (words) troubles.set(cause, { words, link });
  // One that says what to do outranks those that follow from it.
  const standing = [...troubles.values()];
  const latest = standing.findLast((each) => each.link) ?? standing.at(-1);
  const toast = document.getElementById("trouble");
  toast.textContent = latest?.words ?? "";
  if (latest?.link) {
    toast.append(" ", Object.assign(document.createElement("a"), { href: "", text: latest.link }));
  }
}

// Live parts. One is replaced only if the server's version of it changed, and keeps open what was open.

const shown = new Map();
const versionOf = (part) => part.outerHTML.replace(/ hx-swap-oob="[^"]*"|<input[^>]*csrfmiddlewaretoken[^>]*>/g, "");
for (const part of all("[hx-swap-oob]")) shown.set(part.id, versionOf(part));

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const fresh = detail.fragment.firstElementChild;
  if (!fresh || fresh.id !== detail.target.id) return;
  const version = versionOf(fresh);
  // A page may cancel `part:changing` to hold a part back, or to update it in its own way.
  const changing = new CustomEvent("part:changing", { bubbles: true, cancelable: true, detail: { fresh } });
  detail.shouldSwap = version !== shown.get(fresh.id) && detail.target.dispatchEvent(changing);
  if (changing.defaultPrevented) shown.delete(fresh.id);
  if (!detail.shouldSwap) return;
  shown.set(fresh.id, version);
  for (const section of all("details[id]", fresh)) {
    section.open = document.getElementById(section.id)?.open ?? section.open;
  }
});

// Times. The device's clock may be wrong, so only its distance from the server's is used.

let clockError = 0;
const hours = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const timeOnly = new Intl.DateTimeFormat("en-GB", hours);
const withDay = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short", ...hours });

function showTimes() {
  const stamp = document.getElementById("server-time");
  if (stamp.dataset.now) clockError = Date.now() - stamp.dataset.now;
  delete stamp.dataset.now;
  const today = new Date(Date.now() - clockError).toDateString();
  for (const time of all("time[data-local]")) {
    const at = new Date(time.dateTime);
    time.title = time.textContent;
    time.textContent = (at.toDateString() === today ? timeOnly : withDay).format(at);
    delete time.dataset.local;
  }
  tick();
}

function timeLeft(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (seconds <= 0) return "Expired";
  if (seconds < 60) return `Last ${seconds} s`;
  if (minutes < 60) return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A countdown sends `countdown:urgent` in its last minute, and `countdown:over` at zero. */
function tick() {
  for (const time of all("time[data-countdown]")) {
    const seconds = Math.ceil((Date.parse(time.dateTime) - Date.now() + clockError) / 1000);
    const words = timeLeft(seconds);
    if (time.textContent !== words) time.textContent = words;
    for (const [stage, isReached] of [["urgent", seconds < 60], ["over", seconds <= 0]]) {
      if (!isReached || time.classList.contains(stage)) continue;
      time.classList.add(stage);
      time.dispatchEvent(new CustomEvent(`countdown:${stage}`, { bubbles: true }));
    }
  }
}

showTimes();
setInterval(tick, 250);
document.addEventListener("htmx:afterSwap", showTimes);

// Drafts. A field with data-draft="key" survives a reload, until its form is reset or the
// server names the key in data-sent.

export const sent = all("[data-sent]").flatMap(({ dataset }) => dataset.sent.split(" "));
for (const key of sent) sessionStorage.removeItem(`draft:${key}`);
for (const field of all("[data-draft]")) {
  const key = `draft:${field.dataset.draft}`;
  field.value ||= sessionStorage.getItem(key) ?? "";
  field.addEventListener("input", () => sessionStorage.setItem(key, field.value));
  field.form.addEventListener("reset", () => sessionStorage.removeItem(key));
}

// Failures. Answers of 400, 409 and 429 are swapped in like any other, since they carry their own message.

document.addEventListener("htmx:afterRequest", ({ detail: { xhr, elt } }) => {
  if (elt.id === "live") return;
  if (xhr.status === 0) trouble("request", "That may not have reached us. Check your connection and try again.");
  else if ([401, 403].includes(xhr.status)) trouble("request", "You are signed out.", "Sign in again");
  else if (xhr.status >= 500 || xhr.status === 404) trouble("request", "Something went wrong on our side. Try again.");
  else trouble("request");
});
