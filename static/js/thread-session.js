// Keeps an outside session's timeline current. Calls are only ever added at its end.
import { cardById } from "./cards.js";
import { hasDraft } from "./drafts.js";
import { moveFromUnderPointer, withoutJumping } from "./scroll-anchor.js";
import { activateCards, replaceParts } from "./thread-cards.js";
import { keepReading } from "./thread-polling.js";

const list = document.getElementById("session-calls");
const inUse = (element) => hasDraft(element) || element.contains(document.activeElement);

function addCalls(rows) {
  const added = rows.filter((row) => !document.getElementById(row.id));
  // More calls were missed than a page holds. The link to earlier ones leads to those.
  if (added.length === rows.length) {
    for (const row of [...list.children]) if (!inUse(row)) row.remove();
  }
  list.append(...added);
}

function show(page) {
  const rows = [...page.querySelectorAll(".session-call")];
  const arrived = [...page.querySelectorAll(".card")].filter((card) => !cardById(card.dataset.id));
  withoutJumping(() => {
    // A settled card stays while the pointer is here, or the next would move under it.
    const settled = "#session-calls:not(:hover) .card:not([data-status=pending])";
    for (const card of document.querySelectorAll(settled)) {
      if (!inUse(card)) card.parentElement.remove();
    }
    addCalls(rows);
    for (const card of arrived.filter((each) => !each.isConnected)) {
      const row = document.getElementById(card.closest(".session-call").id);
      row.querySelector(".card-place").append(card.parentElement);
    }
    replaceParts(page);
  });
  activateCards(arrived);
  moveFromUnderPointer(list.querySelectorAll(".arriving .buttons"));
}

// A search reads every call of the session, so it is not repeated unasked.
if (!document.querySelector(".thread-search").elements.search.value) keepReading(3000, show);

// The newest page opens at its end, or at the card that the agent waits on.
const newest = list.querySelector(".card[data-status=pending]") ?? list.lastElementChild;
if (!location.hash && !new URLSearchParams(location.search).has("from")) {
  newest?.scrollIntoView({ block: "nearest" });
}
