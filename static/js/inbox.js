// The list of pending requests: arrivals, settled cards, and deciding several at once.
import { adopt, allCards, cardById, refresh } from "./cards.js";
import { toast } from "./feedback.js";
import { fetchHtml, parseHtml } from "./fetch-html.js";
import { moveFromUnderPointer, withoutJumping } from "./scroll-anchor.js";

const list = document.getElementById("requests");
const filters = document.getElementById("filters");
const bulk = document.getElementById("bulk");
const clear = document.getElementById("clear-settled");
const next = document.getElementById("next-page");
const wanted = new URLSearchParams(location.search);
const cleared = new Set();
let reading = false;
let readAgain = false;

const isPending = (card) => card.dataset.status === "pending";
const selected = () => [...list.querySelectorAll("[form=bulk]:checked")];
const matches = (request) =>
  ["agent", "tool", "risk", "team"].every((name) =>
    [null, "", request[name]].includes(wanted.get(name)),
  );

// New cards go last, or last in their session, so that nothing above them moves.
function add(card) {
  if (cardById(card.dataset.id) || cleared.has(card.dataset.id)) return;
  const { session } = card.dataset;
  let group = session && list.querySelector(`[data-session="${session}"]`)?.parentElement;
  withoutJumping(() => {
    if (!group) {
      group = list.appendChild(document.createElement("div"));
      group.className = "group";
    }
    group.append(card);
    card.classList.add("arrived");
    htmx.process(card);
    updateControls();
  });
  moveFromUnderPointer(card.querySelectorAll(".buttons"));
  adopt([card]);
}

async function loadNewCards() {
  readAgain = reading;
  if (reading) return;
  reading = true;
  const page = await fetchHtml(location.href);
  if (page) {
    const link = page.getElementById("next-page");
    page.querySelectorAll(".card").forEach(add);
    next.hidden = link.hidden;
    next.href = link.href;
  }
  reading = false;
  if (readAgain) loadNewCards();
}

function updateControls() {
  const cards = allCards();
  const settled = cards.filter((card) => !isPending(card)).length;
  document.getElementById("nothing-waiting").hidden = cards.length > 0;
  clear.disabled = !settled;
  const count = selected().length;
  bulk.hidden = !count;
  bulk.querySelector("output").textContent = `${count} selected`;
}

function remove(cards) {
  for (const card of cards) {
    const group = card.parentElement;
    cleared.add(card.dataset.id);
    card.remove();
    if (!group.children.length) group.remove();
  }
  document.body.style.minHeight = "";
  updateControls();
}

function offerAsFilters(request) {
  for (const name of ["agent", "tool"]) {
    const select = filters.elements[name];
    const known = [...select.options].some(({ value }) => value === request[name]);
    if (!known) select.add(new Option(request[name], request[name]));
  }
}

document.addEventListener("live:card", ({ detail: { request, html, arrived } }) => {
  if (!arrived) return;
  offerAsFilters(request);
  // With more pages, a new card belongs on the last. A fetch under way may yet find there are none.
  if (!matches(request) || (!next.hidden && !reading)) return;
  const room = next.hidden && allCards().filter(isPending).length < Number(list.dataset.pageSize);
  if (html && room && !wanted.get("session")) add(parseHtml(html).firstElementChild);
  else loadNewCards();
});

document.addEventListener("live:sync", ({ detail }) => {
  if (detail.stamp > Number(list.dataset.stamp)) loadNewCards();
});

document.addEventListener("card:changed", ({ target }) => {
  updateControls();
  if (!isPending(target) && !next.hidden) loadNewCards();
});

// A tab left open would fill with settled cards. Remove old ones while it is hidden.
setInterval(() => {
  const untouched = (card) => !isPending(card) && !card.matches(".current, :has(.unsent > [name])");
  if (document.hidden)
    remove(allCards().filter(untouched).slice(0, -Number(list.dataset.pageSize)));
}, 60_000);

clear.addEventListener("click", () => remove(allCards().filter((card) => !isPending(card))));
list.addEventListener("change", updateControls);
bulk.addEventListener("reset", () => {
  // The bar is about to be hidden, which would lose the keyboard focus.
  if (bulk.matches(":focus-within")) list.querySelector(".current")?.focus({ preventScroll: true });
  setTimeout(updateControls);
});

bulk.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful) return;
  const { message, refused } = JSON.parse(detail.xhr.responseText);
  const cards = selected().map((box) => box.closest(".card"));
  for (const [id, why] of Object.entries(refused)) {
    const slot = cardById(id)?.querySelector("[data-error]");
    if (slot) Object.assign(slot, { textContent: why, hidden: false });
  }
  toast(message, Object.keys(refused).length ? "warn" : "plain");
  bulk.reset();
  refresh(cards);
});

updateControls();
