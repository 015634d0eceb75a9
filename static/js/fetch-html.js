// Fetches a page, or a piece of one. A failure shows the offline banner and gives null.
import { readFailed } from "./live.js";

export function parseHtml(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function fetchHtml(url) {
  try {
    const signal = AbortSignal.timeout(30_000);
    const reply = await fetch(url, { headers: { "HX-Request": "true" }, signal });
    if (reply.status === 404) return null; // it is gone, and reconnecting would not bring it back
    if (!reply.ok) throw new Error(reply.statusText);
    return parseHtml(await reply.text());
  } catch {
    readFailed();
    return null;
  }
}
