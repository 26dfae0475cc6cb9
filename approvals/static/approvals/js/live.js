// Keeps a page true. The socket says "changed", and the page fetches itself again.
// The unfiltered queue is sent its new parts instead. On a site with no sockets, the page polls.

import { trouble } from "./page.js";

const live = document.getElementById("live");
const POLL_MS = { connected: live.dataset.poll, apart: 3_000 };
const HIDDEN_REST_MS = 3_000;
// The server speaks at least every 20 seconds.
const SILENCE_MS = 45_000;

let socket, pollTimer, silenceTimer, retryTimer;
let failures = 0;
let isPaused = false;
let isFetching = false;
let isStale = false;
let startedAt = 0;
let isWanted = false;
let hasConnected = false;
// Whether the socket has reported a change since the last fetch began, and before it began.
let isHinted = false;
let wasHinted = false;

/** Whether the fetch under way is one that the reader asked for. */
export let isAskedFor = false;

export function refetch() {
  isStale = true;
  if (isFetching || (isPaused && !isWanted)) return;
  isAskedFor = isWanted;
  isStale = isWanted = false;
  isFetching = true;
  startedAt = performance.now();
  htmx.trigger(live, "refetch");
}

/** Fetches what the reader asked for, such as a search. A pause does not hold that back. */
export function refresh() {
  isWanted = true;
  refetch();
}

export function pause(wanted) {
  isPaused = wanted;
  if (!isPaused) refetch();
}

/** If a busy server turned the request away untouched, how long to wait before sending it again. */
export const msInLine = (xhr) =>
  xhr.getResponseHeader("X-Waiting-Line") ? 1000 * (Number(xhr.getResponseHeader("Retry-After")) || 1) : 0;

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (msInLine(detail.xhr)) detail.shouldSwap = false;
});

live.addEventListener("htmx:configRequest", ({ detail }) => {
  [wasHinted, isHinted] = [isHinted, false];
  const version = document.getElementById("page-version")?.dataset.version;
  if (version && !wasHinted) detail.headers["X-Page-Version"] = version;
});

const wasSentElsewhere = (xhr) =>
  new URL(xhr.responseURL).pathname !== new URL(live.getAttribute("hx-get"), location).pathname;

live.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if ((isPaused && !isAskedFor) || wasSentElsewhere(detail.xhr)) detail.shouldSwap = false;
});

live.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  const wait = msInLine(xhr);
  const hasFailed = xhr.status === 0 || xhr.status >= 500 || wait > 0;
  isWanted ||= isAskedFor && hasFailed;
  isHinted ||= wasHinted && hasFailed;
  isStale ||= wait > 0;
  isAskedFor = false;
  if (xhr.status === 0) trouble("fetch", "Offline. What you see may be out of date. Reconnecting…");
  else if (wait) trouble("fetch", "We are very busy. This page will catch up in a moment.");
  else if ([401, 403].includes(xhr.status) || wasSentElsewhere(xhr)) trouble("fetch", "You are signed out.", "Sign in again");
  else if (xhr.status >= 400) trouble("fetch", "Could not load the latest. Trying again…", "Reload");
  else trouble("fetch");
  schedulePoll();
  // Resting for as long as the answer took makes every tab ease off when the server is busy.
  const rest = document.hidden ? HIDDEN_REST_MS : Math.min(performance.now() - startedAt, 2000);
  setTimeout(() => {
    isFetching = false;
    if (isStale) refetch();
  }, Math.max(live.dataset.rest, rest, wait));
});

function schedulePoll() {
  clearTimeout(pollTimer);
  const isWell = socket?.readyState === WebSocket.OPEN && !document.querySelector("#trouble:not(:empty)");
  pollTimer = setTimeout(refetch, isWell ? POLL_MS.connected : POLL_MS.apart);
}

function connect() {
  hangUp();
  if (!live.dataset.socket) return refetch();
  socket = new WebSocket(location.origin.replace("http", "ws") + live.dataset.socket);
  socket.onclose = lost;
  socket.onopen = () => {
    failures = 0;
    hasConnected = true;
    live.dataset.state = "connected";
    trouble("socket");
    heard();
    refetch();
  };
  socket.onmessage = ({ data }) => heard(data);
  heard();
}

function heard(word) {
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(lost, SILENCE_MS);
  if (!word || word === "alive") return;
  if (word === "changed" || isFetching || isPaused || location.search) {
    isHinted = true;
    return refetch();
  }
  htmx.swap(live, word, { swapStyle: "none" });
  schedulePoll();
}

function hangUp() {
  clearTimeout(silenceTimer);
  clearTimeout(retryTimer);
  if (!socket) return;
  socket.onclose = socket.onopen = socket.onmessage = null;
  socket.close();
}

function lost() {
  hangUp();
  live.dataset.state = "apart";
  // A socket that has never opened may not exist, and polling keeps the page true without it.
  if (hasConnected) trouble("socket", "The live connection is lost. Reconnecting…");
  refetch();
  retryTimer = setTimeout(connect, Math.min(500 * 2 ** failures++, hasConnected ? 10_000 : 120_000) * (1 + Math.random()));
}

addEventListener("offline", lost);
addEventListener("online", connect);
addEventListener("pagehide", hangUp);
addEventListener("pageshow", connect);
document.addEventListener("visibilitychange", () => document.hidden || refetch());
