// The small forms on a card: the editor and its preview, Other, a comment and a hand-over.
import { markArriving } from "./deliberate.js";
import { hasDraft } from "./drafts.js";
import { fetchHtml } from "./fetch-html.js";

async function openHandOver(card, url) {
  const slot = card.querySelector(".handing");
  if (!slot.firstElementChild) {
    const form = await fetchHtml(url);
    if (!form) return;
    slot.replaceChildren(form);
    htmx.process(slot);
  }
  slot.querySelector("select")?.focus();
}

function openComment(card) {
  const box = card.querySelector("[name=text]");
  box.form.hidden = false;
  box.focus();
}

function stopEditing(card) {
  if (hasDraft(card.querySelector(".editor")) && !confirm("Throw away your edits?")) return;
  closeEditor(card);
  markArriving(card);
  card.focus({ preventScroll: true });
}

// Without a preview the edit cannot be allowed, and the button that asks for one comes back.
function dropPreview(within) {
  const slot = within?.querySelector(".preview-slot");
  if (!slot) return;
  htmx.trigger(slot, "htmx:abort");
  slot.replaceChildren();
}

export function closeEditor(within) {
  dropPreview(within);
  within.querySelector(".editor")?.remove();
}

function discardUnsent(card) {
  for (const field of card.querySelectorAll(".unsent > [name]")) field.remove();
  card.querySelector(".unsent").hidden = true;
  card.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  const card = target.closest(".card");
  const handsOver = target.closest("[data-hands-over]")?.dataset.handsOver;
  if (handsOver) openHandOver(card, handsOver);
  else if (target.closest("[data-comments]")) openComment(card);
  else if (target.closest("[data-stop-editing]")) stopEditing(card);
  else if (target.closest("[data-discards-unsent]")) discardUnsent(card);
  else if (target.matches(".other .choice input:checked")) {
    target.closest(".other").querySelector("[type=text]").focus();
  }
});

document.addEventListener("input", ({ target }) => {
  const choice = target.matches(".other [type=text]") && target.closest(".other");
  if (choice) choice.querySelector(".choice input").checked = Boolean(target.value);
  // A preview is of the fields as they were.
  if (target.closest(".editor")) dropPreview(target.form);
});

// A browser sends a half-typed or impossible date as an empty field.
document.addEventListener("htmx:configRequest", (event) => {
  const { elt, verb, parameters } = event.detail;
  if (verb === "get" || ["deny", "stop"].includes(parameters.decision)) return;
  const dates = [...(elt.closest(".decide")?.querySelectorAll("[type=date]") ?? [])];
  if (!dates.every((field) => field.reportValidity())) event.preventDefault();
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  const card = target.closest(".card");
  if (target.matches(".editor-slot")) {
    target.scrollIntoView({ block: "nearest" });
    target.querySelector("textarea, input[type=text]")?.focus();
  } else if (target.matches(".preview-slot:has(.edit-preview)")) {
    target.scrollIntoView({ block: "nearest" });
    markArriving(card);
    // The button that asked for the preview has gone. Someone who is in a field stays there.
    if (document.activeElement.matches("body, [data-previews]"))
      card.focus({ preventScroll: true });
  }
});

// The preview could not be made, or another tab has replaced it. The card shows the error.
document.addEventListener("htmx:afterRequest", ({ detail: { failed, elt, xhr } }) => {
  if (failed && (elt.closest(".preview-slot") || xhr.status === 409)) {
    dropPreview(elt.closest(".decide"));
  }
});
