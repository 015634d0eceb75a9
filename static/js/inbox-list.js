// The inbox's rows. They follow the server's list, except that none moves under the pointer.
import { fetchHtml } from "./fetch-html.js";
import { underPointer } from "./scroll-anchor.js";

const MOST_FETCHED = 50;
const scroller = document.getElementById("rows");
const list = document.getElementById("requests");
const tidyButton = document.getElementById("tidy");
// Rows that stay even when the server no longer lists them.
const KEPT = ".open, .drafted, :has(:checked)";
let wanted = [...list.children]; // as the server last listed them, with any session headings
let untidy = false;

export const rows = () => [...list.querySelectorAll(".request")];
export const rowById = (id) => document.getElementById(`row-${id}`);
export const listStamp = () => Number(list.dataset.stamp);

// The items from the top down to the one that a person may be about to press.
function itemsHeldStill() {
  const items = [...list.children];
  if (document.hidden || !scroller.checkVisibility({ visibilityProperty: true })) return [];
  // A finger gives no warning, and neither does the next of several ticks.
  if (matchMedia("(hover: none)").matches || list.querySelector(":checked")) {
    const { bottom } = scroller.getBoundingClientRect();
    return items.filter((item) => item.getBoundingClientRect().top < bottom);
  }
  const pointed = underPointer();
  if (pointed?.closest("#list-end a")) return items;
  return items.slice(0, items.indexOf(pointed?.closest("#requests > *")) + 1);
}

function withKeptRows(items) {
  const all = [...items];
  let before = null;
  for (const item of list.children) {
    if (!all.includes(item) && item.matches(KEPT)) all.splice(all.indexOf(before) + 1, 0, item);
    if (all.includes(item)) before = item;
  }
  return all;
}

export function arrange(held = itemsHeldStill()) {
  const tidy = withKeptRows(wanted);
  const lastHeld = Math.max(-1, ...held.map((item) => tidy.indexOf(item)));
  // A new row that belongs among those held still waits, rather than stand in the wrong place.
  const free = tidy.filter(
    (item, at) => !held.includes(item) && (item.isConnected || at > lastHeld),
  );
  const items = [...held, ...free];
  for (const item of [...list.children]) if (!items.includes(item)) item.remove();
  items.forEach((item, at) => {
    if (list.children[at] !== item) list.insertBefore(item, list.children[at] ?? null);
  });
  const waiting = tidy.filter((item) => item.dataset.id && !item.isConnected).length;
  untidy = items.length !== tidy.length || items.some((item, at) => item !== tidy[at]);
  tidyButton.hidden = !untidy;
  tidyButton.textContent = waiting ? `Show ${waiting} new` : "Tidy the list";
  list.dispatchEvent(new CustomEvent("list:arranged", { bubbles: true }));
}

export const tidyUp = () => arrange([]);

// Brings the item on the page up to date and returns it, or else returns the fresh one.
function takeIn(fresh) {
  const item = document.getElementById(fresh.id) ?? wanted.find(({ id }) => id === fresh.id);
  if (!item) return fresh;
  if (!item.dataset.id) {
    item.lastElementChild.replaceWith(fresh.lastElementChild); // a session's count
    return item;
  }
  const [old, part] = [item, fresh].map((row) => row.querySelector("[data-part]"));
  if (old.dataset.version !== part.dataset.version) old.replaceWith(part);
  if (!fresh.querySelector("input")) item.querySelector("input")?.remove();
  item.dataset.status = fresh.dataset.status;
  item.toggleAttribute("data-taken", "taken" in fresh.dataset);
  return item;
}

// Rows that stay without being listed must still say what became of their requests.
async function updateLeftovers() {
  const left = rows().filter((row) => !wanted.includes(row) && row.dataset.status === "pending");
  if (!left.length) return;
  const ids = left.slice(0, MOST_FETCHED).map((row) => ["id", row.dataset.id]);
  const fresh = await fetchHtml(`/requests/rows/?${new URLSearchParams(ids)}`);
  fresh?.querySelectorAll(".request").forEach(takeIn);
  arrange();
}

// `afresh` is for another view or filter, from which nothing of the old list may stay.
export async function showList(fresh, afresh) {
  const known = new Set(wanted);
  wanted = [...fresh.children].map(takeIn);
  list.dataset.stamp = fresh.dataset.stamp;
  if (afresh) {
    for (const row of rows()) if (!wanted.includes(row)) row.remove();
    scroller.scrollTop = 0;
    return tidyUp();
  }
  for (const item of wanted) if (!known.has(item) && !item.isConnected) item.classList.add("new");
  arrange();
  await updateLeftovers();
}

// Where to go from a row: a new arrival that outranks it, or the next below, or else one above.
export function rowAfter(row) {
  const all = rows();
  const at = all.indexOf(row);
  const [above, below] = [all.slice(0, Math.max(at, 0)), all.slice(at + 1)];
  const arrivals = above.filter((each) => each.matches(".new"));
  const toDecide = "[data-status=pending]:not([data-taken])";
  return [...arrivals, ...below, ...above].find((each) => each.matches(toDecide));
}

tidyButton.addEventListener("click", tidyUp);
scroller.parentElement.addEventListener("pointerleave", ({ pointerType }) => {
  // After this event the pointer's new place is noted, and only then is it off the list.
  if (untidy && pointerType === "mouse") setTimeout(() => arrange());
});
