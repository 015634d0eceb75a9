// No request fails silently: its error goes to the form's [data-error], or else to a toast.
import { readFailed } from "./live.js";

export function toast(message, tone = "plain") {
  const shelf = document.getElementById("toasts");
  // Only the newest is of use, and a pile of them would hide the request.
  shelf.querySelector(".toast:not(#offline)")?.remove();
  const note = document.createElement("p");
  note.className = `toast toast-${tone}`;
  note.textContent = message;
  shelf.append(note);
  setTimeout(() => note.remove(), 7000);
}

const slotOf = (source) =>
  (source.closest(".card") ?? source.closest("form"))?.querySelector("[data-error]");

function report({ detail }, message) {
  const slot = detail.elt.isConnected && slotOf(detail.elt);
  if (slot) {
    slot.textContent = message;
    slot.hidden = false;
    slot.scrollIntoView({ block: "nearest" });
  } else {
    toast(message, "danger");
  }
}

function explain(xhr) {
  try {
    return JSON.parse(xhr.responseText).message;
  } catch {
    if (xhr.status === 403) return "This page has expired. Reload it and try again.";
    return `The server answered with error ${xhr.status}. Try again.`;
  }
}

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  const slot = slotOf(detail.elt);
  if (slot) slot.hidden = true;
});
document.addEventListener("htmx:responseError", (event) =>
  report(event, explain(event.detail.xhr)),
);
for (const name of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, (event) => {
    const { verb, triggeringEvent } = event.detail.requestConfig;
    const consequence = verb === "get" ? "" : ", so this may not have been saved";
    if (verb === "get" && !triggeringEvent?.isTrusted) readFailed();
    else report(event, `The server did not answer${consequence}. Try again.`);
  });
}
