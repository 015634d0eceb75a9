// The request that is open beside the list. One that has a draft stays in the page, hidden.
import { adopt, cardById, tellViewing } from "./cards.js";
import { markArriving } from "./deliberate.js";
import { hasDraft } from "./drafts.js";
import { refreshEvidence } from "./evidence.js";
import { toast } from "./feedback.js";
import { fetchHtml } from "./fetch-html.js";
import { arrange, rows } from "./inbox-list.js";
import { NO_SHORTCUTS } from "./keys.js";

const main = document.getElementById("main");
const scroller = document.getElementById("pane");
const holder = document.getElementById("opened");
let wantedId = "";

export const openId = () => wantedId;
const inPage = (id) => cardById(id)?.closest(".opened");

function markRows() {
  for (const row of rows()) {
    const open = row.dataset.id === wantedId;
    row.classList.toggle("open", open);
    row.classList.toggle("drafted", hasDraft(cardById(row.dataset.id)));
    if (open) row.classList.remove("new");
    row.querySelector("a").ariaCurrent = open ? "true" : null;
    // `x` ticks the open request.
    const box = row.querySelector("input");
    if (box) box.dataset.key = open ? "x" : "";
  }
}

function showOnly(opened) {
  for (const other of [...holder.children]) {
    other.inert = false;
    other.hidden = other !== opened;
    if (other.hidden && !hasDraft(other)) other.remove();
  }
  document.getElementById("none-open").hidden = Boolean(opened);
  main.classList.toggle("reading", Boolean(opened));
  holder.style.minHeight = "";
  scroller.scrollTop = 0;
  tellViewing();
  markRows();
  arrange();
}

export function close() {
  wantedId = "";
  showOnly(null);
}

export async function open(id) {
  wantedId = id;
  markRows();
  const kept = inPage(id);
  // While the next one loads, the last must not be taken for it.
  for (const other of holder.children) other.inert = other !== kept;
  const opened =
    kept ?? (await fetchHtml(`/requests/${encodeURIComponent(id)}/`))?.firstElementChild;
  if (wantedId !== id || (!kept && inPage(id))) return;
  if (!opened) {
    toast("That request could not be opened.", "danger");
    return close();
  }
  if (kept) refreshEvidence(kept);
  else htmx.process(holder.appendChild(opened));
  const card = cardById(id);
  markArriving(card);
  showOnly(opened);
  adopt([card]);
  if (!document.activeElement.matches(`${NO_SHORTCUTS}, #bulk *`))
    card.focus({ preventScroll: true });
}

for (const name of ["list:arranged", "input", "focusin"]) document.addEventListener(name, markRows);
