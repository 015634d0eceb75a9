// Keeps a transcript current. Steps are only ever added, and no field is ever replaced.
import { adopt, cardById } from "./cards.js";
import { toast } from "./feedback.js";
import { fetchHtml } from "./fetch-html.js";
import { moveFromUnderPointer, withoutJumping } from "./scroll-anchor.js";

const REST_MS = 120;
const ARRIVING_MS = 600;
const root = document.getElementById("thread");
const steps = document.getElementById("steps");
const stream = document.getElementById("stream");
const tray = document.getElementById("thread-cards");
const followUp = document.getElementById("follow-up");
const streamed = stream.querySelector(".text");
let reading = false;
let stale = false;
let expected = 0; // the offset of the next piece of text
let turns = 0; // how many texts have begun

const end = () => followUp ?? tray;
const atEnd = () => end().getBoundingClientRect().top < innerHeight + 40;
const showEnd = () => end().scrollIntoView({ block: "nearest" });

// Someone reading further up, or about to press a card's button, is left where they are.
function followingTheEnd(change) {
  const follow = atEnd() && !tray.querySelector(".card[data-status=pending]");
  if (follow) {
    change();
    showEnd();
  } else {
    withoutJumping(change);
  }
  moveFromUnderPointer(tray.querySelectorAll(".arriving .buttons"));
}

function replaceParts(fresh) {
  for (const part of fresh.querySelectorAll("[data-part]:not(.card *)")) {
    const old = document.querySelector(`[data-part="${part.dataset.part}"]:not(.card *)`);
    if (!old || old.dataset.version === part.dataset.version) continue;
    const pressed = old.contains(document.activeElement) && document.activeElement.value;
    old.replaceWith(part);
    htmx.process(part);
    if (pressed) part.querySelector(`[value="${pressed}"]`)?.focus({ preventScroll: true });
  }
}

const hasTyping = (card) =>
  [...card.querySelectorAll("textarea, input[type=text]")].some((f) => f.value !== f.defaultValue);

// Settled cards are removed only once none is open, so that no card moves under a second click.
function replaceCards(fresh) {
  const open = [...fresh.querySelectorAll(".card")];
  const arrived = open.filter((card) => !cardById(card.dataset.id));
  if (arrived.length === open.length) {
    for (const card of tray.querySelectorAll(".card")) if (!hasTyping(card)) card.remove();
  }
  if (arrived.length && !tray.firstElementChild) tray.append(arrived[0].parentElement.cloneNode());
  for (const card of arrived) {
    card.classList.add("arriving");
    setTimeout(() => card.classList.remove("arriving"), ARRIVING_MS);
    tray.firstElementChild.append(card);
    htmx.process(card);
  }
  if (!tray.querySelector(".card")) tray.replaceChildren();
  adopt(arrived);
}

function show(fresh, turn) {
  const opened = [...root.querySelectorAll("[data-call][open]")].map((call) => call.dataset.call);
  const added = fresh.querySelector("#steps");
  const spoke = added.querySelector(".speech:not(.spoken), [data-from-model]");
  // Too many steps were missed to append them. Show only the new ones, and their Earlier button.
  if (added.querySelector(".earlier")) steps.replaceChildren();
  steps.append(...added.children);
  replaceParts(fresh);
  replaceCards(fresh);
  for (const id of opened) root.querySelector(`[data-call="${id}"]`)?.setAttribute("open", "");
  Object.assign(root.dataset, fresh.dataset);
  const silent = fresh.dataset.status !== "running" || fresh.dataset.next === "tools";
  if (turn === turns && (spoke || silent)) stream.hidden = true;
}

async function catchUp() {
  stale = true;
  if (reading) return;
  reading = true;
  try {
    while (stale) {
      stale = false;
      const turn = turns;
      const news = await fetchHtml(`${root.dataset.url}news/?after=${root.dataset.last}`);
      if (news) followingTheEnd(() => show(news.querySelector("#thread"), turn));
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
  } finally {
    reading = false;
  }
}

document.addEventListener("live:moved", catchUp);

document.addEventListener("live:text", ({ detail: { text, offset } }) => {
  if (offset && root.dataset.status === "cancelled") return;
  followingTheEnd(() => {
    if (offset === 0) {
      turns++;
      streamed.textContent = "";
    } else if (offset !== expected) {
      streamed.append(" … "); // pieces can be lost, and the whole message follows
    }
    expected = offset + [...text].length;
    streamed.append(text);
    stream.hidden = false;
  });
  // The last piece can arrive after the message that it belongs to.
  if (root.dataset.status !== "running") catchUp();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.elt.matches("#follow-up, [data-control]")) return;
  if (detail.elt === followUp && detail.successful) followUp.reset();
  catchUp();
});

steps.addEventListener("click", async ({ target }) => {
  if (!target.dataset.earlier || target.disabled) return;
  target.disabled = true;
  const earlier = await fetchHtml(`${root.dataset.url}steps/?before=${target.dataset.earlier}`);
  target.disabled = false;
  if (!earlier) return toast("The earlier steps could not be read. Try again.", "danger");
  if (!target.isConnected) return;
  const first = target.parentElement.nextElementSibling;
  const top = first?.getBoundingClientRect().top;
  target.parentElement.replaceWith(earlier);
  if (!first) return;
  scrollBy(0, first.getBoundingClientRect().top - top);
  first.querySelector("a").focus({ preventScroll: true });
});

// A long thread opens at its newest step, or at the card that it waits on.
const newest = tray.querySelector(".card") ?? end();
if (!location.hash && newest.getBoundingClientRect().top > 1.5 * innerHeight) {
  newest.scrollIntoView({ block: newest.offsetHeight > innerHeight - 80 ? "start" : "end" });
}
