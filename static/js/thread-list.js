// The lists of threads and of outside sessions.
import { keepReading } from "./thread-polling.js";

const filters = document.querySelector(".thread-filters");
const list = () => document.querySelector("[data-part=threads]");

function show(page) {
  const [old, fresh] = [list(), page.querySelector("[data-part=threads]")];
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

// A search of outside calls reads many rows, so it is not repeated unasked.
const costly = location.pathname.endsWith("/sessions/") && filters?.elements.search.value;
if (list() && !costly) keepReading(5000, show);

// Only a menu sends the form by itself. A date also changes while its year is half typed.
filters?.addEventListener("change", ({ target }) => {
  if (target.matches("select")) filters.requestSubmit();
});
// After Back, a browser may put back what was typed for the next search, above this one's list.
addEventListener("pageshow", ({ persisted }) => persisted && filters?.reset());
