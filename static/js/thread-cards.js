// What a transcript and a session's timeline both do with the cards and calls that they show.
import { adopt } from "./cards.js";
import { markArriving } from "./deliberate.js";

// For a moment a new card takes no clicks, since one may have been aimed at what was there before.
export function activateCards(cards) {
  for (const card of cards) {
    markArriving(card);
    htmx.process(card);
  }
  adopt(cards);
}

// Replaces each part of the page that `fresh` has in another version. Open calls stay open.
export function replaceParts(fresh) {
  for (const part of fresh.querySelectorAll("[data-part]:not(.card *)")) {
    const old = document.querySelector(`[data-part="${part.dataset.part}"]:not(.card *)`);
    if (!old || old.dataset.version === part.dataset.version) continue;
    const focused = old.contains(document.activeElement) && document.activeElement;
    for (const { dataset } of old.querySelectorAll("[data-call][open]")) {
      part.querySelector(`[data-call="${dataset.call}"]`)?.setAttribute("open", "");
    }
    old.replaceWith(part);
    htmx.process(part);
    const twin = focused && (focused.value ? `[value="${focused.value}"]` : focused.localName);
    if (twin) part.querySelector(twin)?.focus({ preventScroll: true });
  }
}
