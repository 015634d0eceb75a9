// Reading a page, or a piece of one, again.
import { readFailed } from "./live.js";

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function read(url) {
  try {
    const signal = AbortSignal.timeout(30_000);
    const reply = await fetch(url, { headers: { "HX-Request": "true" }, signal });
    if (!reply.ok) throw new Error(reply.statusText);
    return parse(await reply.text());
  } catch {
    readFailed();
    return null;
  }
}
