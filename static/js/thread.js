// Keeps a transcript current. Steps are only ever added, and no field with typing is replaced.
import { cardById } from "./cards.js";
import { hasDraft } from "./drafts.js";
import { toast } from "./feedback.js";
import { fetchHtml } from "./fetch-html.js";
import { moveFromUnderPointer, withoutJumping } from "./scroll-anchor.js";
import { activateCards, replaceParts } from "./thread-cards.js";

const REST_MS = 120;
const root = document.getElementById("thread");
const steps = document.getElementById("steps");
const stream = document.getElementById("stream");
const tray = document.getElementById("thread-cards");
const followUp = document.getElementById("follow-up");
const streamed = stream.querySelector(".text");
let fieldsAsSent = document.getElementById("follow-up-fields")?.innerHTML;
let reading = false;
let stale = false;
let expected = 0; // the offset of the next piece of text
let turns = 0; // how many texts have begun

const end = () => followUp ?? tray;
const stopsShort = () => Boolean(steps.querySelector("[data-later]"));
const atEnd = () => !stopsShort() && end().getBoundingClientRect().top < innerHeight + 40;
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

// A follow-up's fields take the values that the thread has ended on, unless they were changed.
function renewFields(fresh) {
  const old = document.getElementById("follow-up-fields");
  if (!old || !fresh || fresh.innerHTML === fieldsAsSent) return;
  fieldsAsSent = fresh.innerHTML;
  const focused = old.contains(document.activeElement) && document.activeElement;
  for (const field of old.querySelectorAll("[data-changed]")) {
    const twin = fresh.querySelector(`[data-field="${field.dataset.field}"]`);
    if (twin) twin.replaceWith(field);
    else fresh.append(field);
  }
  old.replaceWith(fresh);
  if (focused) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

// Settled cards are removed only once none is open, so that no card moves under a second click.
function replaceCards(fresh) {
  const open = [...fresh.querySelectorAll(".card")];
  const arrived = open.filter((card) => !cardById(card.dataset.id));
  if (arrived.length === open.length) {
    for (const card of tray.querySelectorAll(".card")) if (!hasDraft(card)) card.remove();
  }
  if (arrived.length && !tray.firstElementChild) tray.append(arrived[0].parentElement.cloneNode());
  tray.firstElementChild?.append(...arrived);
  if (!tray.querySelector(".card")) tray.replaceChildren();
  activateCards(arrived);
}

function show(fresh, turn) {
  const opened = [...root.querySelectorAll("[data-call][open]")].map((call) => call.dataset.call);
  const added = fresh.querySelector("#steps");
  const spoke = added.querySelector(".speech:not(.spoken), [data-from-model]");
  // Too many steps were missed to append them. Show only the new ones, and their Earlier button.
  if (!stopsShort()) {
    if (added.querySelector(".earlier")) steps.replaceChildren();
    steps.append(...added.children);
  }
  replaceParts(fresh);
  renewFields(fresh.querySelector("#follow-up-fields"));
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
      const [turn, after] = [turns, root.dataset.last];
      const news = await fetchHtml(`${root.dataset.url}news/?after=${after}`);
      // If later steps were loaded meanwhile, this would not join up with them.
      if (after !== root.dataset.last) stale = true;
      else if (news) followingTheEnd(() => show(news.querySelector("#thread"), turn));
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
  if (detail.elt === followUp && detail.successful) {
    followUp.reset();
    for (const field of followUp.querySelectorAll("[data-changed]")) delete field.dataset.changed;
    fieldsAsSent = "";
  }
  catchUp();
});

followUp?.querySelector("details")?.addEventListener("toggle", ({ target }) => {
  if (target.open) target.querySelector("input, textarea, select")?.focus();
});

followUp?.addEventListener("input", ({ target }) => {
  target.closest("[data-field]")?.setAttribute("data-changed", "");
});

async function fetchSteps(button, query) {
  button.disabled = true;
  const fetched = await fetchHtml(`${root.dataset.url}steps/?${query}`);
  button.disabled = false;
  if (!fetched) toast("The steps could not be read. Try again.", "danger");
  return button.isConnected && fetched?.firstElementChild;
}

async function showEarlier(button) {
  const earlier = await fetchSteps(button, `before=${button.dataset.earlier}`);
  if (!earlier) return;
  const first = button.parentElement.nextElementSibling;
  const top = first?.getBoundingClientRect().top;
  button.parentElement.replaceWith(...earlier.children);
  if (!first) return;
  scrollBy(0, first.getBoundingClientRect().top - top);
  first.querySelector("a").focus({ preventScroll: true });
}

async function showLater(button) {
  const later = await fetchSteps(button, `from=${button.dataset.later}`);
  if (!later) return;
  const first = later.firstElementChild;
  button.parentElement.replaceWith(...later.children);
  first?.querySelector("a").focus({ preventScroll: true });
  if (stopsShort()) return;
  root.dataset.last = later.dataset.last;
  catchUp();
}

steps.addEventListener("click", ({ target }) => {
  if (target.dataset.earlier) showEarlier(target);
  if (target.dataset.later) showLater(target);
});

// A step that a search led to opens its calls, since the words may be inside one.
if (location.hash.startsWith("#step-")) {
  const step = document.getElementById(location.hash.slice(1));
  for (const folded of step?.querySelectorAll("details") ?? []) folded.open = true;
}

// A long thread opens at its result, its newest step, or the card that it waits on.
const newest = tray.querySelector(".card") ?? document.getElementById("result") ?? end();
const placeChosen = location.hash || new URLSearchParams(location.search).has("from");
if (!placeChosen && newest.getBoundingClientRect().top > 1.5 * innerHeight) {
  const block = newest.offsetHeight > innerHeight - 160 ? "start" : "end";
  newest.scrollIntoView({ block });
}
