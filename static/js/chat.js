// The traveller's page: a message shows at once, is never lost or sent twice, and nothing jumps.

import { msInLine, refetch } from "../approvals/js/live.js";
import { all, announce, trouble } from "../approvals/js/page.js";

const $ = (id) => document.getElementById(id);
const [composer, field, sending, log] = ["composer", "text", "sending", "log"].map($);
const UNSENT = `unsent:${field.dataset.draft}`;
const SETTLE_MS = 700;
const HINT_MS = 1000;

// Sending. A message stays `unsent` until the transcript shows it, even across a reload.

let unsent = JSON.parse(sessionStorage.getItem(UNSENT));

function write(text) {
  field.value = text;
  field.dispatchEvent(new Event("input"));
}

function keep(message) {
  unsent = message;
  sessionStorage.setItem(UNSENT, JSON.stringify(message));
  sending.hidden = !message;
  sending.firstElementChild.textContent = message?.text ?? "";
}

function handBack() {
  if (!unsent) return;
  sending.hidden = true;
  if (!field.value.includes(unsent.text)) write(`${unsent.text}\n${field.value}`.trim());
}

function noticeArrival() {
  const hasArrived = (line) =>
    Number(line.id.split("-")[1]) > unsent.after && line.querySelector(".bubble").textContent === unsent.text;
  if (!unsent || !all(".traveller", log).some(hasArrived)) return;
  // It was handed back because the answer was lost, not the message.
  if (sending.hidden && field.value.trim() === unsent.text) write("");
  trouble("request");
  keep(null);
}

composer.addEventListener("htmx:configRequest", (event) => {
  const text = field.value.trim();
  if (!text) return event.preventDefault();
  keep({ text, after: unsent?.text === text ? unsent.after : Number(log.dataset.after) });
  Object.assign(event.detail.parameters, unsent);
  write("");
  scrollTo(0, document.body.scrollHeight);
});

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (field.value.trim()) composer.requestSubmit();
});

// Signing in to the desk in another tab changes the token that this page was served with.
function renewToken() {
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (token) for (const input of all("[name=csrfmiddlewaretoken]")) input.value = token;
}
for (const type of ["click", "submit"]) document.addEventListener(type, renewToken, true);

$("sign-out").addEventListener("submit", () => {
  keep(null);
  write("");
});

// A busy server may turn a tap or a message away untouched. It is then sent again as it was, and
// nothing else is sent until it has been answered.

let isInLine = false;

const resend = ({ path, formData }) => htmx.ajax("POST", path, { source: "#problem", values: formData });

document.addEventListener("htmx:confirm", (event) => {
  if (isInLine && !["live", "problem"].includes(event.detail.elt.id)) event.preventDefault();
});

// Live updates. The reader is moved only if they were at the end, or have just acted.

let hasActed = false;
let before, firstNew, unread;

const wordsOf = (part) => part.textContent.trim();
const announced = () => all("[data-announce]");
const buttons = () => all("#next button").map((button) => button.id).join();
const reveal = (part) => part.scrollIntoView({ block: "start" });
const isAtEnd = () => innerHeight + scrollY >= document.body.scrollHeight - 48;

const watcher = new IntersectionObserver(
  (entries) => {
    $("unread").hidden = entries.at(-1).isIntersecting;
    if ($("unread").hidden) watcher.disconnect();
  },
  { rootMargin: "-80px 0px" },
);

function pointTo(line) {
  watcher.disconnect();
  watcher.observe((unread = line));
}
$("unread").addEventListener("click", () => reveal(unread));

document.addEventListener("htmx:beforeRequest", ({ detail }) => (hasActed ||= detail.elt.id !== "live"));
document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr, requestConfig } }) => {
  if (elt.id === "live") return;
  isInLine = msInLine(xhr) > 0;
  trouble("line", isInLine ? "We are very busy, and you are in line. Keep this page open: there is no need to tap again." : undefined);
  if (isInLine) return setTimeout(resend, msInLine(xhr), requestConfig);
  if (xhr.status !== 200) {
    hasActed = false;
    if (requestConfig.formData.has("text")) handBack();
    return refetch();
  }
  if (requestConfig.path.startsWith("/chat/filter") && $("filters")) {
    $("filters").open = false;
    $("filters").firstElementChild.focus({ preventScroll: true });
  }
  if (requestConfig.path.startsWith("/chat/person") && $("case")) reveal($("case"));
  // The socket brings the answer. This look is for when it is down, or has failed unnoticed.
  setTimeout(() => hasActed && refetch(), $("live").dataset.state === "connected" ? HINT_MS : 0);
});

// What staff write to a page that nobody is looking at is mailed as well.
$("live").addEventListener("htmx:configRequest", ({ detail }) => {
  if (document.hidden) detail.headers["X-Out-Of-Sight"] = "1";
});

$("live").addEventListener("htmx:beforeSwap", () => {
  firstNew = null;
  before = { wasAtEnd: isAtEnd(), said: announced().map(wordsOf), buttons: buttons(), focus: document.activeElement };
});

// Lines are added one by one, so that a screen reader hears only what is new.
log.addEventListener("part:changing", (event) => {
  event.preventDefault();
  const { fresh } = event.detail;
  let previous;
  for (const line of all(".line", fresh)) {
    if (!$(line.id)) {
      if (previous) previous.after(line);
      else log.append(line);
      firstNew ??= line;
    }
    previous = $(line.id);
  }
  log.dataset.after = fresh.dataset.after;
});

$("live").addEventListener("htmx:afterSwap", () => {
  noticeArrival();
  const next = $("next");
  const news = announced().filter((part) => !before.said.includes(wordsOf(part)));
  if (news.length) announce(news.map(wordsOf).join(" "));
  if (!before.focus.isConnected && document.activeElement === document.body) next.focus({ preventScroll: true });
  if (buttons() !== before.buttons) {
    // A finger already on its way must not land on a different button.
    next.classList.add("settling");
    setTimeout(() => next.classList.remove("settling"), SETTLE_MS);
  }
  const fresh = firstNew ?? news[0]?.closest("#next section, #next");
  if (!fresh) return;
  (hasActed || before.wasAtEnd ? reveal : pointTo)(fresh);
  hasActed = false;
});

document.addEventListener("countdown:urgent", () => announce("Less than a minute is left."));

noticeArrival();
handBack();
const last = all(".line", log).at(-1);
if (last && !location.search.includes("earlier")) reveal(last);
