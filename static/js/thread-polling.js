// Reads the page again when the socket tells of a card, and on a timer for all that it does not.
import { fetchHtml } from "./fetch-html.js";

const SOON_MS = 500;

export function keepReading(everyMs, show) {
  let timer;
  let due = Infinity;

  function readIn(ms) {
    if (Date.now() + ms >= due) return;
    due = Date.now() + ms;
    clearTimeout(timer);
    timer = setTimeout(read, ms);
  }

  async function read() {
    const idle = document.hidden || document.body.dataset.live !== "up";
    const page = idle ? null : await fetchHtml(location.href);
    due = Infinity;
    readIn(everyMs);
    if (page) show(page);
  }

  for (const name of ["live:card", "visibilitychange"]) {
    document.addEventListener(name, () => readIn(SOON_MS));
  }
  readIn(everyMs);
}
