// Keeps a page true. The socket says "changed", and the page fetches itself again.
// The unfiltered queue is sent its new parts instead.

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

const wasSentElsewhere = (xhr) =>
  new URL(xhr.responseURL).pathname !== new URL(live.getAttribute("hx-get"), location).pathname;

live.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if ((isPaused && !isAskedFor) || wasSentElsewhere(detail.xhr)) detail.shouldSwap = false;
});

live.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  isWanted ||= isAskedFor && (xhr.status === 0 || xhr.status >= 500);
  isAskedFor = false;
  if (xhr.status === 0) trouble("fetch", "Offline. What you see may be out of date. Reconnecting…");
  else if ([401, 403].includes(xhr.status) || wasSentElsewhere(xhr)) trouble("fetch", "You are signed out.", "Sign in again");
  else if (xhr.status >= 400) trouble("fetch", "Could not load the latest. Trying again…", "Reload");
  else trouble("fetch");
  schedulePoll();
  // Resting for as long as the answer took makes every tab ease off when the server is busy.
  const rest = document.hidden ? HIDDEN_REST_MS : Math.min(performance.now() - startedAt, 2000);
  setTimeout(() => {
    isFetching = false;
    if (isStale) refetch();
  }, Math.max(live.dataset.rest, rest));
});

function schedulePoll() {
  clearTimeout(pollTimer);
  const isWell = socket?.readyState === WebSocket.OPEN && !document.querySelector("#trouble:not(:empty)");
  pollTimer = setTimeout(refetch, isWell ? POLL_MS.connected : POLL_MS.apart);
}

function connect() {
  hangUp();
  socket = new WebSocket(location.origin.replace("http", "ws") + live.dataset.socket);
  socket.onclose = lost;
  socket.onopen = () => {
    failures = 0;
    live.dataset.state = "connected";
    trouble("socket");
    heard("changed");
  };
  socket.onmessage = ({ data }) => heard(data);
  heard();
}

function heard(word) {
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(lost, SILENCE_MS);
  if (!word || word === "alive") return;
  if (word === "changed" || isFetching || isPaused || location.search) return refetch();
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
  trouble("socket", "The live connection is lost. Reconnecting…");
  refetch();
  retryTimer = setTimeout(connect, Math.min(500 * 2 ** failures++, 10_000) * (1 + Math.random()));
}

addEventListener("offline", lost);
addEventListener("online", connect);
addEventListener("pagehide", hangUp);
addEventListener("pageshow", connect);
document.addEventListener("visibilitychange", () => document.hidden || refetch());
