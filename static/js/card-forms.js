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
  const editor = card.querySelector(".editor");
  if (hasDraft(editor) && !confirm("Throw away your edits?")) return;
  editor.remove();
  markArriving(card);
  card.focus({ preventScroll: true });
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
  // A preview is of the fields as they were. Without one, the edit cannot be allowed.
  const editor = target.closest(".editor");
  if (editor) {
    htmx.trigger(target.form, "htmx:abort");
    editor.querySelector(".preview-slot").replaceChildren();
  }
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  const card = target.closest(".card");
  if (target.matches(".editor-slot")) {
    target.querySelector("textarea, input[type=text]")?.focus();
  } else if (target.matches(".preview-slot:has(.edit-preview)")) {
    target.scrollIntoView({ block: "nearest" });
    markArriving(card);
    // The button that asked for the preview has gone. Someone who is in a field stays there.
    if (document.activeElement.matches("body, [data-previews]"))
      card.focus({ preventScroll: true });
  }
});

// The card shows the error, and nothing is being worked out any longer.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.failed) detail.elt.closest(".preview-slot")?.replaceChildren();
});
