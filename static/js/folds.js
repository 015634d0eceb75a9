// A large fold comes without its content, which is fetched when it is first opened.
import { parseHtml } from "./fetch-html.js";

const FAILED = "This could not be loaded. Close it and open it to try again.";

async function read(url) {
  const signal = AbortSignal.timeout(60_000);
  const reply = await fetch(url, { headers: { "HX-Request": "true" }, signal });
  if (reply.ok) return { content: parseHtml(await reply.text()) };
  return { problem: (await reply.json()).message };
}

async function load(fold) {
  fold.querySelector(".notice")?.remove();
  const notice = Object.assign(document.createElement("p"), {
    className: "notice",
    role: "status",
  });
  notice.textContent = "Loading…";
  fold.append(notice);
  fold.ariaBusy = "true";
  const { content, problem } = await read(fold.dataset.fold).catch(() => ({}));
  fold.ariaBusy = null;
  if (content) {
    delete fold.dataset.fold;
    notice.replaceWith(content);
  } else {
    notice.classList.add("notice-danger");
    notice.textContent = problem ?? FAILED;
  }
}

document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target.matches("[data-fold][open]:not([aria-busy])")) load(target);
  },
  { capture: true }, // the event does not bubble
);
