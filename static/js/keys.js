// The keyboard. A key presses the visible control that names it in data-key, on the current card
// or else on the page, so it can do nothing that a click could not.
import { inView } from "./scroll-anchor.js";

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";
// The keys that follow "g". None also decides a card, so pressing one too late does no harm.
const SECTION_KEYS = { i: "inbox", t: "threads" };
let goingUntil = 0;

const shown = (element) => element.offsetParent !== null;
const currentCard = () => document.querySelector(".card.current, [data-sole-card] .card");

function step(direction) {
  const cards = [...document.querySelectorAll(".card")];
  if (direction < 0) cards.reverse();
  const ahead = cards.slice(cards.indexOf(document.querySelector(".card.current")) + 1);
  const card = ahead.find((each) => each.dataset.status === "pending") ?? ahead[0];
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: card.offsetHeight > innerHeight - 80 ? "start" : "nearest" });
}

function press(key) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const onCard = currentCard()?.querySelectorAll(selector) ?? [];
  const onPage = document.querySelectorAll(`${selector}:not(.card *)`);
  const control = [...onCard, ...onPage].find(shown);
  if (!control) return false;
  const card = control.closest(".card");
  if (card && !inView(card)) {
    // Nothing is decided unseen: the key only brings the card back.
    card.scrollIntoView({ block: "start" });
    return true;
  }
  if (control.matches("fieldset")) control.querySelector("input, textarea, select").focus();
  else if (control.matches(TYPING)) control.focus();
  else control.click();
  return true;
}

function whileTyping(event) {
  const card = event.target.closest(".card");
  const enter = event.key === "Enter" && !event.isComposing;
  // Enter in a one-line field would press the form's first button, which allows.
  if (enter && event.target.matches(":is(.card, #bulk) input")) event.preventDefault();
  if (!card) {
    if (event.key === "Escape")
      (currentCard() ?? document.getElementById("main")).focus({ preventScroll: true });
  } else if (enter && (event.ctrlKey || event.metaKey)) {
    const buttons = event.target.form?.querySelectorAll("[data-sends]") ?? [];
    if (!event.target.matches("[name=reason]")) [...buttons].find(shown)?.click();
  } else if (event.key === "Escape" || (enter && event.target.matches("[name=reason]"))) {
    card.focus({ preventScroll: true });
  }
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("input, textarea, select")) whileTyping(event);
  if (target.matches(TYPING) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const going = Date.now() < goingUntil;
  goingUntil = key === "g" ? Date.now() + 1500 : 0;
  if (going) document.querySelector(`[data-section="${SECTION_KEYS[key]}"]`)?.click();
  else if (key === "?") document.getElementById("shortcuts").showModal();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key.length === 1 && !event.repeat && press(key)) event.preventDefault();
});
