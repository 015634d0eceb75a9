// The websocket. Messages can be lost, so pages fetch their content again on every "live:sync".
import { withoutJumping } from "./scroll-anchor.js";

const ACK_EVERY = 16;
const SILENCE_MS = 40_000;
const MOST_COUNTED = 2000;
const CLOSE = { signedOut: 4401, rightsLost: 4403, tooMany: 4429 };

const banner = document.getElementById("offline");
const counts = {};
let socket, retry, silence;
let failures = 0;

const emit = (name, detail) => document.dispatchEvent(new CustomEvent(`live:${name}`, { detail }));

export function send(message) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

function showCount(changed) {
  const total = Object.values(Object.assign(counts, changed)).reduce((sum, n) => sum + n, 0);
  const text = total > MOST_COUNTED ? `${MOST_COUNTED}+` : `${total}`;
  const badge = document.getElementById("pending-count");
  if (!badge) return; // an auditor has no inbox
  badge.textContent = text;
  badge.hidden = !total;
  document.title = (total ? `(${text}) ` : "") + document.title.replace(/^\(\d+\+?\) /, "");
}

function showBanner(cause) {
  banner.hidden = !cause;
  for (const line of banner.querySelectorAll("[data-cause]")) {
    line.hidden = line.dataset.cause !== cause;
  }
  document.body.dataset.live = cause || "up";
}

const handlers = {
  sync(message) {
    failures = 0;
    showBanner("");
    showCount(message.counts);
    withoutJumping(() => (document.getElementById("halts").innerHTML = message.halts));
    emit("sync", message);
    emit("viewers", message.viewers);
    emit("moved");
  },
  card(message) {
    showCount(message.counts);
    emit("card", message);
  },
  nudge: (message) => emit("request", message.request),
  viewers: (message) => emit("viewers", message.viewers),
  moved: () => emit("moved"),
  text: ({ text, offset }) => emit("text", { text, offset }),
};

function address() {
  const url = new URL("/ws/live/", location.href.replace(/^http/, "ws"));
  const thread = document.querySelector("[data-live-thread]")?.dataset.liveThread;
  if (thread) url.searchParams.set("thread", thread);
  if (document.querySelector("meta[name=live-cards]")) url.searchParams.set("cards", "1");
  return url;
}

function hangUp() {
  clearTimeout(retry);
  clearTimeout(silence);
  if (!socket) return;
  socket.onmessage = socket.onclose = null;
  socket.close();
}

function expectMessage() {
  clearTimeout(silence);
  silence = setTimeout(lost, SILENCE_MS);
}

function connect() {
  hangUp();
  let received = 0;
  socket = new WebSocket(address());
  socket.onmessage = ({ data }) => {
    expectMessage();
    if (++received % ACK_EVERY === 0) send({ ack: received });
    const message = JSON.parse(data);
    handlers[message.type]?.(message);
  };
  socket.onclose = ({ code }) => lost(code);
  expectMessage();
}

// A refused handshake gives no reason, so the session is tried over HTTP.
async function signedOut() {
  const reply = await fetch("/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  return reply?.type === "opaqueredirect";
}

async function lost(code) {
  hangUp();
  if (code === CLOSE.rightsLost) return location.reload();
  const pause = Math.min(250 * 2 ** failures++, 5000);
  retry = setTimeout(connect, pause * (0.5 + Math.random()));
  if (code === CLOSE.tooMany) return showBanner("too-many");
  if (code === CLOSE.signedOut) return showBanner("signed-out");
  if (banner.hidden) showBanner("down");
  const attempt = socket;
  if (failures > 1 && (await signedOut()) && socket === attempt) showBanner("signed-out");
}

// A read that failed leaves the page out of date: it says so, and starts again after a pause.
export function readFailed() {
  failures = Math.max(failures, 3);
  lost();
}

addEventListener("offline", () => lost());
addEventListener("online", connect);
addEventListener("pagehide", hangUp);
addEventListener("pageshow", ({ persisted }) => persisted && connect());
// Connect only after every module and htmx have added their listeners.
document.addEventListener("DOMContentLoaded", connect);
