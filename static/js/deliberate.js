// Tells a decision that a person meant from a stray key or click.
import { toast } from "./feedback.js";

const DECIDES = ":is(.card, #bulk) :is([name=decision], [name=scope])";
// Nobody has read a request, or aimed at its buttons, this soon after it appeared or moved.
const ARRIVING_MS = 500;
// A letter that another follows or precedes this closely is part of a word. Even someone who types
// 20 words a minute is quicker.
const ALONE_MS = 700;
const arrivals = new WeakMap();
let lastLetter;
let waiting = null;

export const decides = (control) => control.matches(DECIDES);

export function markArriving(card) {
  card.classList.add("arriving");
  clearTimeout(arrivals.get(card));
  arrivals.set(
    card,
    setTimeout(() => card.classList.remove("arriving"), ARRIVING_MS),
  );
}

// Call it after handling a letter.
export function noteLetter() {
  document.body.dataset.typing = "";
  clearTimeout(lastLetter);
  lastLetter = setTimeout(() => delete document.body.dataset.typing, ALONE_MS);
}

// What a person must see to know what they decide: the preview of their edit, or else the call.
function essentials(card) {
  const preview = card.querySelector(".edit-preview");
  return preview ? [preview, preview] : card.querySelectorAll(".card-head, [data-part=body]");
}

// All of it, or as much of a long one as fills half of the screen.
function canBeSeen(card) {
  const [first, last] = essentials(card);
  const [top, bottom] = [first.getBoundingClientRect().top, last.getBoundingClientRect().bottom];
  const frame = card.closest("[data-scroller]")?.getBoundingClientRect();
  const [from, to] = frame ? [frame.top, frame.bottom] : [0, innerHeight];
  const seen = Math.min(bottom, to) - Math.max(top, from);
  return seen >= Math.min(bottom - top - 2, (to - from) / 2);
}

function whyNotByKey(card) {
  if (document.querySelector("[form=bulk]:checked")) {
    return "Some requests are ticked. Use their bar, or cancel it first.";
  }
  // A card takes the focus as it opens, but never from a field, and never because it changed.
  if (document.activeElement !== card) return "Press Esc or click the request first.";
  if (!canBeSeen(card)) {
    essentials(card)[0].scrollIntoView({ block: "start" });
    return "The request was out of view.";
  }
  return "";
}

const refuse = (why) => toast(`Nothing was decided. ${why}`, "warn");

// Whoever types on a card believes that they are in a field. However slowly they go on, no later
// letter may decide.
export function turnKeysOff(card, why = "That looked like typing") {
  card.querySelector(".keys-off").focus({ preventScroll: true });
  toast(`${why}, so the keys are off. Press Esc to use them again.`, "warn");
}

// Presses the button a moment later, unless another key shows that this one began a word.
export function decideByKey(button) {
  const card = button.closest(".card");
  const why = whyNotByKey(card);
  if (why) return refuse(why);
  if ("typing" in document.body.dataset || card.matches(".arriving")) return turnKeysOff(card);
  button.classList.add("pressed");
  const timer = setTimeout(() => {
    stopWaiting();
    const late = whyNotByKey(card);
    if (late) refuse(late);
    else button.click();
  }, ALONE_MS);
  waiting = { card, button, timer };
}

function stopWaiting() {
  clearTimeout(waiting.timer);
  waiting.button.classList.remove("pressed");
  waiting = null;
}

// True if an earlier key was about to decide something.
export function cancelDecision(key) {
  if (!waiting) return false;
  if (key === "Escape") refuse("You cancelled it.");
  else turnKeysOff(waiting.card);
  stopWaiting();
  return true;
}

// The next card can take the place of the last. The rest of a double click must not decide it.
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest(DECIDES);
    const repeated = event.detail > 1;
    // While a card arrives, the pointer goes through its buttons to the row that holds them.
    const early = button?.closest(".arriving") || event.target.matches(".arriving .buttons");
    if (button && (repeated || early)) event.preventDefault();
    if (early && !repeated) refuse("This request has only just appeared.");
  },
  { capture: true },
);
