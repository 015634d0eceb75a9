// A Tab in the middle of a sentence leaves the focus on a button, such as Allow once, which the next
// space would press. No timing tells that from a press, so the typing always goes back to its field.
import { toast } from "./feedback.js";

const TEXT = ":is(.card, #bulk) :is(textarea, input[type=text])";
let left = null; // the field with unsent text that Tab has left

function typeIn(field) {
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

// Call it for every key. True if the key now goes to a field, and needs no other handling.
export function typingGoesOn({ key, target }, isTyping) {
  if (key === "Tab" && target.matches(TEXT)) {
    left = target.value === target.defaultValue ? null : target;
  } else if (key === "Escape" || key === "Enter") {
    left = null;
  }
  if (!(isTyping || key === " ") || target.matches("input, textarea, select")) return false;
  if (left?.checkVisibility()) {
    typeIn(left);
    if (key === " ") toast("The space went into your text. Press a button with Enter.");
    return true;
  }
  // Such as after a click on Allow once, when a rule asks for a reason.
  const reason = target.form?.querySelector("[name=reason]");
  if (!isTyping || !reason?.matches(TEXT)) return false;
  typeIn(reason);
  return true;
}

document.addEventListener("pointerdown", () => (left = null));
