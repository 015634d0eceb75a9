// Keeps the evidence beside a card current, since a colleague may deny the same call at any time.
import { markArriving } from "./deliberate.js";
import { toast } from "./feedback.js";
import { fetchHtml } from "./fetch-html.js";
import { withoutJumping } from "./scroll-anchor.js";

const shownNow = () => document.querySelector(".opened:not([hidden])");

export async function refreshEvidence(opened) {
  if (opened.querySelector(".card").dataset.status !== "pending") return;
  const fresh = await fetchHtml(`/requests/${opened.dataset.opened}/`);
  const card = opened.querySelector(".card");
  if (!fresh || card.dataset.status !== "pending") return;
  for (const part of fresh.querySelectorAll("[data-part]:not(.card *)")) {
    const old = opened.querySelector(`[data-part="${part.dataset.part}"]`);
    if (old.dataset.version === part.dataset.version) continue;
    if (opened.matches(":hover")) withoutJumping(() => old.replaceWith(part));
    else old.replaceWith(part);
    const warning = part.dataset.part === "warning" && part.querySelector("strong");
    if (warning) {
      // Holding the buttons still can push the warning off the top of the screen.
      toast(warning.textContent, "danger");
      markArriving(card);
    }
  }
}

document.addEventListener("live:card", ({ detail: { request } }) => {
  const opened = shownNow();
  const alike = opened?.dataset.tool === request.tool && opened.dataset.opened !== request.id;
  if (alike && !request.pending) refreshEvidence(opened);
});

document.addEventListener("live:sync", ({ detail }) => {
  const opened = shownNow();
  if (opened && detail.stamp > Number(opened.querySelector(".card").dataset.stamp)) {
    refreshEvidence(opened);
  }
});
