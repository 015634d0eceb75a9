// Browser notifications for cards that arrive while the reader is looking elsewhere.
// The choice belongs to one person in one browser, as the browser's permission does.
import { send } from "./live.js";

const key = `reviewhub.notify.${document.body.dataset.user}`;
const supported = "Notification" in window && isSecureContext;
const wanted = () =>
  supported && Notification.permission === "granted" && localStorage.getItem(key) === "on";
const headlines = {
  reminded: "Still waiting",
  escalated: "Escalated",
  handed_over: "Handed to you",
};

// Registered only where push was turned on.
const worker = () => navigator.serviceWorker?.getRegistration();

// The hub works out whom to tell only among the tabs that would show it.
const tellHub = () => send({ notifies: wanted() });
document.addEventListener("live:sync", () => wanted() && tellHub());
addEventListener("storage", (event) => event.key === key && tellHub());

document.addEventListener("live:request", async ({ detail }) => {
  if (!wanted() || (!detail.occasion && document.hasFocus())) return;
  const title = `${headlines[detail.occasion] ?? "Waiting"}: ${detail.title}`;
  const facts = [
    detail.risk && `${detail.risk} risk`,
    detail.priority && detail.priority !== "normal" && `${detail.priority} priority`,
    detail.assigned?.length && `for ${detail.assigned.join(", ")}`,
    detail.expires_at && `due ${new Date(detail.expires_at).toLocaleString()}`,
    detail.team,
  ];
  // Every open tab hears of the card, and so may a push. A shared tag makes that one notification.
  const tag = `${detail.id} ${detail.occasion ?? ""}`;
  const options = { body: facts.filter(Boolean).join(" · "), tag, data: { path: detail.url } };
  const registration = await worker();
  if (!registration?.active) {
    // A new tab, so that a half-typed reason in this one is kept.
    new Notification(title, options).addEventListener("click", () => window.open(detail.url));
  } else if (!(await registration.getNotifications({ tag })).length) {
    await registration.showNotification(title, options);
  }
});

// The hub stops pushing when someone else signs in here. This also stops the pushes that are
// already on their way, and takes the last person's notifications off the screen.
async function endOthersPush() {
  const owner = localStorage.getItem("reviewhub.push.user");
  if (!owner || owner === document.body.dataset.user) return;
  const registration = await worker();
  for (const note of (await registration?.getNotifications()) ?? []) note.close();
  await registration?.unregister();
  localStorage.removeItem("reviewhub.push.user");
}
if (supported) endOthersPush();

const toggle = document.getElementById("browser-notifications");

function show() {
  const blocked = supported && Notification.permission === "denied";
  toggle.checked = wanted();
  toggle.disabled = !supported || blocked;
  const problem = document.getElementById("browser-notifications-problem");
  problem.hidden = !toggle.disabled;
  problem.textContent = blocked
    ? "This browser blocks notifications from this site. Allow them in its site settings."
    : "This browser offers no notifications here. Most need the site to be on HTTPS.";
}

if (toggle) {
  toggle.addEventListener("change", async () => {
    localStorage.setItem(key, toggle.checked ? "on" : "off");
    if (toggle.checked) await Notification.requestPermission();
    tellHub();
    show();
  });
  show();
}
