// The keyboard. A key presses the visible control that names it in data-key, on the current card
// or else on the page, so it can do nothing that a click could not.
import { cancelDecision, decideByKey, decides, noteLetter, turnKeysOff } from "./deliberate.js";
import { typingGoesOn } from "./stray-tab.js";

const FIELDS = "textarea, select, input:not([form=bulk])";
// Someone with the focus on one of these may believe that they are in a field. A card's .keys-off
// holds the focus after stray typing, or when an update has taken away the control that had it.
export const NO_SHORTCUTS = `${FIELDS}, .card :is(button, .keys-off)`;
// The keys that follow "g". None also decides a card, so pressing one too late does no harm.
const SECTION_KEYS = { i: "inbox", t: "threads" };
// After a letter that is no shortcut, the rest of the sentence is ignored until a pause this long.
const PAUSE_MS = 1000;
// They are no letters, but nobody presses them except to type. "Dead" begins an accented letter.
const TYPING_KEYS = ["Dead", "Backspace", "Delete"];
let goingUntil = 0;
let ignoringUntil = 0;

const shown = (element) => element.checkVisibility({ visibilityProperty: true });
export const currentCard = () =>
  document.querySelector(".opened:not([hidden], [inert]) .card, .card.current:not(.opened *)");

function step(direction) {
  const event = new CustomEvent("keys:step", { detail: direction, cancelable: true });
  if (!document.dispatchEvent(event)) return; // the inbox steps through its rows instead
  const cards = [...document.querySelectorAll(".card")];
  if (direction < 0) cards.reverse();
  const ahead = cards.slice(cards.indexOf(document.querySelector(".card.current")) + 1);
  const card = ahead.find((each) => each.dataset.status === "pending") ?? ahead[0];
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: card.offsetHeight > innerHeight - 80 ? "start" : "nearest" });
}

function controlFor(key) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const onCard = currentCard()?.querySelectorAll(selector) ?? [];
  return [...onCard, ...document.querySelectorAll(`${selector}:not(.card *)`)].find(shown);
}

function press(control) {
  const field = [control, ...control.querySelectorAll("*")].find(
    (e) => e.matches(FIELDS) && shown(e),
  );
  if (decides(control)) decideByKey(control);
  else if (field) field.focus();
  else control.click();
}

// True if the letter is a shortcut here.
function shortcut(key) {
  const going = Date.now() < goingUntil;
  goingUntil = key === "g" && !going ? Date.now() + 1500 : 0;
  const section = `[data-section="${SECTION_KEYS[key] ?? ""}"]`;
  const control = going ? document.querySelector(section) : controlFor(key);
  if (control) press(control);
  else if (going) return false;
  else if (key === "?") document.getElementById("shortcuts").showModal();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else return key === "g";
  return true;
}

function sendFromField(field) {
  if (!field.matches(".card :not([name=reason])")) return;
  [...(field.form?.querySelectorAll("[data-sends]") ?? [])].find(shown)?.click();
}

// On a Russian or Greek keyboard a shortcut goes by the key's place. Caps Lock changes nothing.
function latinLetter({ key, code, shiftKey }) {
  if (shiftKey) return key;
  const otherAlphabet = /\p{L}/u.test(key) && !/\p{Script=Latin}/u.test(key);
  return (otherAlphabet && code.startsWith("Key") ? code.at(-1) : key).toLowerCase();
}

function letter(event) {
  const { target } = event;
  const ignored = Date.now() < ignoringUntil || target.matches(NO_SHORTCUTS);
  if (!ignored && shortcut(latinLetter(event))) event.preventDefault();
  else {
    ignoringUntil = Date.now() + PAUSE_MS;
    const card = !target.matches(FIELDS) && target.closest(".card");
    if (card) turnKeysOff(card, ignored ? undefined : "That key does nothing here");
  }
  if (!target.matches(FIELDS)) noteLetter();
}

document.addEventListener("pointerdown", () => (ignoringUntil = 0));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!key || event.isComposing || document.querySelector("dialog[open]")) return;
  const command = event.ctrlKey || event.metaKey || event.altKey;
  const isLetter = ((key.length === 1 && key !== " ") || TYPING_KEYS.includes(key)) && !command;
  if (typingGoesOn(event, isLetter)) return;
  // With the focus left on a button, the space or Enter in a sentence would press it.
  const typing = event.repeat || Date.now() < ignoringUntil;
  if (typing && [" ", "Enter"].includes(key) && decides(target)) event.preventDefault();
  // Enter in a field would press one of its form's buttons, such as Allow once.
  if (key === "Enter" && target.matches(":is(.decide, #bulk) :is(input, select), [form=bulk]")) {
    event.preventDefault();
  }
  if (event.repeat && key !== "j" && key !== "k") return;
  if (cancelDecision(key)) ignoringUntil = Date.now() + PAUSE_MS;
  if (key === "Escape" || key === "Tab") ignoringUntil = 0;
  if (key === "Escape") {
    const main = target.matches(FIELDS) ? document.getElementById("main") : null;
    (target.closest(".card") ?? currentCard() ?? main)?.focus({ preventScroll: true });
  } else if (key === "Enter" && command && target.matches(FIELDS)) {
    sendFromField(target);
  } else if (isLetter) {
    letter(event);
  }
});
