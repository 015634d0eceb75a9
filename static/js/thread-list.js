// Keeps the list of threads current. The socket tells of cards only, so it also reads on a timer.
import { fetchHtml } from "./fetch-html.js";

const EVERY_MS = 5000;
const SOON_MS = 1000;
const list = () => document.querySelector("[data-part=threads]");
let timer;
let due = Infinity;

function readIn(ms) {
  if (Date.now() + ms >= due) return;
  due = Date.now() + ms;
  clearTimeout(timer);
  timer = setTimeout(refresh, ms);
}

async function refresh() {
  const page =
    document.hidden || document.body.dataset.live !== "up" ? null : await fetchHtml(location.href);
  if (page) show(page.querySelector("[data-part=threads]"));
  due = Infinity;
  readIn(EVERY_MS);
}

function show(fresh) {
  const old = list();
  if (old.dataset.version === fresh.dataset.version) return;
  const links = (part) => [...part.querySelectorAll("a")];
  const addresses = (part) =>
    links(part)
      .map((link) => link.getAttribute("href"))
      .join();
  // New rows wait while one is pointed at, since they would push another under the pointer.
  if (old.querySelector(".thread-row:hover") && addresses(old) !== addresses(fresh)) return;
  const focused = old.contains(document.activeElement) && document.activeElement.href;
  old.replaceWith(fresh);
  links(fresh)
    .find((link) => link.href === focused)
    ?.focus({ preventScroll: true });
}

for (const name of ["live:card", "visibilitychange"]) {
  document.addEventListener(name, () => readIn(SOON_MS));
}
readIn(EVERY_MS);
