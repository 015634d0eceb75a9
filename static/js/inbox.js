// The inbox: its address says which requests are listed and which one is open.
import "./inbox-bulk.js";
import { hasDraft } from "./drafts.js";
import { toast } from "./feedback.js";
import { fetchHtml } from "./fetch-html.js";
import { arrange, listStamp, rowAfter, rowById, rows, showList } from "./inbox-list.js";
import { close, open, openId } from "./inbox-pane.js";
import { forgetPointer } from "./scroll-anchor.js";

const REST_MS = 250; // between two readings of the list, and after the last letter of a search
const selection = document.getElementById("selection");
const sideBySide = matchMedia("(min-width: 1001px)"); // static/css/inbox.css has the same
const query = () => new URLSearchParams(location.search);
let listed = listAddress(); // the address of the list that is shown
let reading = false;
let stale = false;
let failed = false; // the last reading did, so the reconnection must read again
let movingOn = false; // whether to open the next request as soon as there is one
let searching;

function addressWith(changes) {
  const all = Object.entries({ ...Object.fromEntries(query()), ...changes });
  const text = String(new URLSearchParams(all.filter(([, value]) => value)));
  return text ? `/?${text}` : "/";
}

function listAddress() {
  return addressWith({ open: "" });
}

function openRow(row) {
  movingOn = false;
  // On a narrow screen the request covers the list, so Back must lead to the list.
  const covers = !sideBySide.matches && !openId();
  const address = addressWith({ open: row.dataset.id });
  if (covers) history.pushState({ coversList: true }, "", address);
  else history.replaceState(history.state, "", address);
  row.scrollIntoView({ block: "nearest" });
  open(row.dataset.id);
}

function moveOn() {
  const idle = !document.activeElement.matches(".card :is(textarea, select, input)");
  const wanted = (movingOn && idle) || (!openId() && sideBySide.matches);
  const next = wanted && rowAfter(rowById(openId()));
  if (next) openRow(next);
}

async function readList() {
  stale = true;
  if (reading || document.hidden) return;
  reading = true;
  while (stale) {
    stale = false;
    const address = listAddress();
    const news = await fetchHtml(address);
    if (address !== listAddress()) stale = true;
    else if (news) await showNews(news, address);
    else failed = true;
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
  }
  reading = false;
}

async function showNews(news, address) {
  const afresh = address !== listed;
  listed = address;
  failed = false;
  for (const id of ["views", "clear-filters", "list-end"]) {
    const [old, fresh] = [document, news].map((page) => page.getElementById(id));
    if (old.isEqualNode(fresh)) continue;
    const focused = old.querySelector(":focus")?.dataset.view;
    old.replaceWith(fresh);
    fresh.querySelector(`[data-view="${focused}"]`)?.focus();
  }
  await showList(news.getElementById("requests"), afresh);
  // The open request goes with the old list, unless the person has already turned to it.
  if (afresh && openId() && !rowById(openId()) && !document.querySelector(".card:focus-within")) {
    // Not `go`, which would undo whatever has been typed in Search since the list was asked for.
    history.replaceState(null, "", listAddress());
    movingOn = false;
    close();
  }
  moveOn();
}

// The fields always follow the address, whatever the browser restored after Back.
function followAddress() {
  const asked = query();
  for (const field of selection.querySelectorAll("[name]")) {
    const value = asked.get(field.name) ?? "";
    if (field.type === "checkbox") field.checked = Boolean(value);
    else if (field.value !== value) {
      if (field.name !== "order") offer(field, value);
      field.value = field.name === "order" && value === "urgency" ? "" : value;
    }
  }
  selection.elements.order.disabled = asked.get("view") === "decided";
  movingOn = false;
  if (listAddress() !== listed) readList();
  if (!asked.get("open")) close();
  else if (asked.get("open") !== openId()) open(asked.get("open"));
}

function offer(select, value) {
  const options = [...(select.options ?? [])];
  if (options.length && !options.some((each) => each.value === value)) {
    select.add(new Option(value, value));
  }
}

function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  followAddress();
}

function applyFields({ replace = false } = {}) {
  clearTimeout(searching);
  const fields = { group: "", ...Object.fromEntries(new FormData(selection)) };
  const address = addressWith({ ...fields, skip: "" });
  if (address !== addressWith({ skip: "" })) go(address, { replace });
}

selection.addEventListener("change", () => applyFields());
selection.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFields();
});
selection.elements.search.addEventListener("input", () => {
  clearTimeout(searching);
  // One entry in the history for a search, not one for each word.
  searching = setTimeout(() => applyFields({ replace: query().has("search") }), REST_MS);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("#selection a, #requests a, #list-end .paging a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    if (link.matches(".request > a")) openRow(link.parentElement);
    else go(link.href);
  } else if (target.closest("#to-list")) {
    if (history.state?.coversList) history.back();
    else go(listAddress(), { replace: true });
  } else if (target.matches("#show-filters")) {
    target.ariaExpanded = String(target.ariaExpanded !== "true");
  }
});

document.addEventListener("keys:step", (event) => {
  event.preventDefault();
  forgetPointer();
  arrange();
  const all = rows();
  const row = all[all.indexOf(rowById(openId())) + event.detail];
  if (row) openRow(row);
});

document.addEventListener("card:decided", ({ target }) => {
  if (target.dataset.id !== openId()) return;
  const verdict = target.querySelector(".verdict strong")?.textContent ?? "Your yes is counted";
  toast(`${target.querySelector(".card-title").textContent}: ${verdict}.`);
  forgetPointer();
  movingOn = !hasDraft(target);
  readList();
});

document.addEventListener("bulk:decided", ({ detail: decided }) => {
  movingOn = decided.includes(openId());
  readList();
});

document.addEventListener("live:card", ({ detail: { request } }) => {
  for (const name of ["agent", "tool"]) offer(selection.elements[name], request[name]);
  readList();
});

document.addEventListener("live:sync", ({ detail }) => {
  if (failed || detail.stamp > listStamp()) readList();
});

document.addEventListener("visibilitychange", () => stale && readList());
addEventListener("popstate", followAddress);
addEventListener("pageshow", () => {
  followAddress();
  rowById(openId())?.scrollIntoView({ block: "nearest" });
  moveOn();
});
