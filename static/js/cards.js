// Keeps cards current wherever they are shown. Only those [data-part]s of a card that have changed
// are replaced, and fields that are in use move over to the new part.
import { closeEditor } from "./card-forms.js";
import { fetchHtml, parseHtml } from "./fetch-html.js";
import { currentCard } from "./keys.js";
import { send } from "./live.js";
import { withoutJumping } from "./scroll-anchor.js";

const MOST_FETCHED = 50;
const MOST_REMEMBERED = 2000;
const TEXT = "textarea, input[type=text]";

// A stamp is the audit trail's length when a card was rendered. The higher stamp is the newer card.
const stampOf = (card) => Number(card.dataset.stamp);
const announced = new Map();
const deferred = new WeakMap();
const viewers = {};
let synced = 0;
let viewing = "";

const allCards = () => [...document.querySelectorAll(".card")];
export const cardById = (id) => document.getElementById(`request-${id}`);

async function refresh(stale) {
  // Pending ones first: they may lie below hundreds of settled cards, and they invite a click.
  const isSettled = (card) => card.dataset.status !== "pending";
  const cards = [...stale].sort((a, b) => isSettled(a) - isSettled(b));
  for (let start = 0; start < cards.length; start += MOST_FETCHED) {
    const ids = cards.slice(start, start + MOST_FETCHED).map((card) => ["id", card.dataset.id]);
    const fresh = await fetchHtml(`/requests/cards/?${new URLSearchParams(ids)}`);
    fresh?.querySelectorAll(".card").forEach(update);
  }
}

function replacePart(card, old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement;
  const editor = old.querySelector(".editor");
  if (editor) fresh.querySelector(".editor-slot")?.append(editor);
  for (const field of old.querySelectorAll("[name]:is(input, textarea, select)")) {
    const twin = field.id && fresh.querySelector(`#${CSS.escape(field.id)}`);
    const inUse = field.matches(TEXT) && (field === focused || field.value !== field.defaultValue);
    if (twin) twin.replaceWith(field);
    else if (inUse && !field.matches("[data-sent]")) keepUnsent(card, field);
  }
  old.replaceWith(fresh);
  htmx.process(fresh);
  // Never the card itself, where the next letter that is typed could decide it.
  const next = focused?.isConnected ? focused : card.querySelector(".keys-off");
  if (focused) next.focus({ preventScroll: true });
}

// Move the field itself, so that it keeps the focus and further typing is not taken as shortcuts.
function keepUnsent(card, field) {
  const unsent = card.querySelector(".unsent");
  field.setAttribute("aria-label", "Text that was not sent");
  unsent.append(field);
  unsent.hidden = false;
}

function update(fresh) {
  const card = cardById(fresh.dataset.id);
  if (!card || stampOf(fresh) < stampOf(card)) return;
  if (card.querySelector(".htmx-request")) {
    // Wait for the request in flight: htmx needs its form to be on the page when the reply comes.
    if (stampOf(fresh) >= stampOf(deferred.get(card) ?? card)) deferred.set(card, fresh);
    return;
  }
  const versions = (each) =>
    [...each.querySelectorAll("[data-part]")].map((part) => part.dataset.version).join();
  if (versions(card) === versions(fresh)) {
    // Nothing visible changed. Skipping the layout keeps a long page quick after a reconnect.
    Object.assign(card.dataset, fresh.dataset);
    return;
  }
  withoutJumping(() => {
    card.style.minHeight = `${card.getBoundingClientRect().height}px`;
    for (const part of fresh.querySelectorAll("[data-part]")) {
      const old = card.querySelector(`[data-part="${part.dataset.part}"]`);
      if (old.dataset.version !== part.dataset.version) replacePart(card, old, part);
    }
    Object.assign(card.dataset, fresh.dataset);
  });
}

// A card that was just put on the page may already be out of date.
export function adopt(cards) {
  showViewers();
  refresh(cards.filter((card) => stampOf(card) < (announced.get(card.dataset.id) ?? synced)));
}

function showViewers() {
  const byCard = Object.assign({}, ...Object.values(viewers));
  for (const card of allCards()) {
    const names = Object.entries(byCard[card.dataset.id] ?? {})
      .filter(([id]) => id !== document.body.dataset.user)
      .map(([, name]) => name);
    const line = card.querySelector(".viewers");
    line.hidden = !names.length;
    line.lastElementChild.textContent = `${names.join(", ")} ${names.length === 1 ? "has" : "have"} this open`;
  }
}

export function tellViewing() {
  const card = currentCard();
  const id = card && !document.hidden ? card.dataset.id : "";
  if (id === viewing) return;
  viewing = id;
  send({ viewing });
}

document.addEventListener("live:card", ({ detail: { request, html, stamp } }) => {
  announced.delete(request.id);
  announced.set(request.id, stamp);
  if (announced.size > MOST_REMEMBERED) announced.delete(announced.keys().next().value);
  const card = cardById(request.id);
  if (card && html) update(parseHtml(html).firstElementChild);
  else if (card) refresh([card]);
});

document.addEventListener("live:sync", ({ detail }) => {
  synced = detail.stamp;
  announced.clear();
  viewing = "";
  tellViewing();
  adopt(allCards());
});

document.addEventListener("live:viewers", ({ detail }) => {
  Object.assign(viewers, detail);
  showViewers();
});

document.addEventListener("visibilitychange", tellViewing);

document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (!target.closest(".card")) adopt(allCards());
});

// The reply to a POST is the card, which `update` takes in part by part.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.matches(".card")) detail.shouldSwap = false;
});

function afterSending(card, form, fresh) {
  const decided = form.matches(".decide, .late");
  // Whoever sent a comment or a hand-over from its field may go on typing, which must not decide.
  const focused = form.querySelector(":focus");
  if (focused && (decided || focused.matches("button"))) card.focus({ preventScroll: true });
  else if (focused?.matches("select"))
    card.querySelector(".keys-off").focus({ preventScroll: true });
  if (form.matches(".handing *")) form.remove();
  else form.reset();
  closeEditor(form);
  update(fresh);
  if (decided) card.dispatchEvent(new CustomEvent("card:decided", { bubbles: true }));
}

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const card = detail.elt.closest(".card");
  // htmx tells an ancestor as well, once the form has been replaced.
  if (!card || detail.elt !== detail.requestConfig.elt) return;
  if (detail.elt.matches("form") && detail.successful) {
    afterSending(card, detail.elt, parseHtml(detail.xhr.responseText).firstElementChild);
  } else if (detail.xhr.status === 409) {
    refresh([card]);
  }
  const waiting = deferred.get(card);
  if (deferred.delete(card)) update(waiting);
});

document.addEventListener("focusin", ({ target }) => {
  const card = target.closest(".card");
  if (!card) return;
  document.querySelector(".card.current")?.classList.remove("current");
  card.classList.add("current");
  tellViewing();
});
