// Deciding the ticked requests together.
import { cardById } from "./cards.js";
import { markArriving } from "./deliberate.js";
import { hasDraft } from "./drafts.js";
import { toast } from "./feedback.js";
import { arrange } from "./inbox-list.js";
import { currentCard } from "./keys.js";

const bulk = document.getElementById("bulk");
const error = bulk.querySelector("[data-error]");
const ticked = () => [...document.querySelectorAll("[form=bulk]:checked")];
const reasonOn = (box) => cardById(box.value)?.querySelector(".decide [name=reason]");

function showCount() {
  const count = ticked().length;
  // With text in it, the bar stays, even if a colleague has settled all that was ticked.
  const inUse = bulk.elements.reason.value || document.activeElement === bulk.elements.reason;
  const hidden = !count && !inUse;
  if (bulk.hidden && !hidden) markArriving(bulk);
  bulk.hidden = hidden;
  bulk.querySelector("output").textContent = `${count} ticked`;
}

document.addEventListener("list:arranged", showCount);
document.addEventListener("change", ({ target }) => target.matches("[form=bulk]") && showCount());

bulk.addEventListener("reset", () => {
  // The bar is about to be hidden, which would lose the keyboard focus.
  if (bulk.matches(":focus-within")) {
    (currentCard() ?? document.getElementById("rows")).focus({ preventScroll: true });
  }
  error.hidden = true;
  setTimeout(() => arrange());
});

// The bar allows calls as they were proposed and unread, so it must not pass over these.
function whyNotAllow(box) {
  const row = box.closest(".request");
  const name = `“${row.querySelector(".what").textContent}”`;
  const parts = cardById(box.value)?.querySelectorAll(".editor, .inputs") ?? [];
  if ([...parts].some(hasDraft)) return `You have changed ${name}.`;
  const earlier = row.querySelector("[data-earlier]")?.dataset.earlier;
  return earlier ? `${name} was ${earlier} before.` : "";
}

bulk.addEventListener("htmx:configRequest", (event) => {
  const { parameters } = event.detail;
  const why = parameters.decision !== "deny" && ticked().map(whyNotAllow).find(Boolean);
  if (why) {
    error.textContent = `Nothing was decided. ${why} Decide it on its card, or untick it.`;
    error.hidden = false;
    return event.preventDefault();
  }
  for (const box of ticked()) parameters[`reason-${box.value}`] = reasonOn(box)?.value ?? "";
  // A card that is settled sets its typed text aside as unsent. This text is being sent.
  for (const box of ticked()) reasonOn(box)?.toggleAttribute("data-sent", true);
});

bulk.addEventListener("htmx:afterRequest", ({ detail }) => {
  const { message, refused } = detail.successful ? JSON.parse(detail.xhr.responseText) : {};
  for (const reason of document.querySelectorAll("[data-sent]")) {
    reason.removeAttribute("data-sent");
    if (refused && !refused.includes(reason.closest(".card").dataset.id)) reason.value = "";
  }
  if (!refused) return;
  const decided = detail.requestConfig.formData.getAll("id").filter((id) => !refused.includes(id));
  if (refused.length) {
    // They stay ticked, with the text that was typed for them.
    for (const box of ticked()) box.checked = refused.includes(box.value);
    Object.assign(error, { textContent: message, hidden: false });
  } else {
    toast(message);
    bulk.reset();
  }
  bulk.dispatchEvent(new CustomEvent("bulk:decided", { bubbles: true, detail: decided }));
});
