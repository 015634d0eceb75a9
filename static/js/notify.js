// Browser notifications for cards that arrive while the reader is looking elsewhere.
// The choice belongs to one person in one browser, as the browser's permission does.

const key = `reviewhub.notify.${document.body.dataset.user}`;
const supported = "Notification" in window && isSecureContext;
const wanted = () =>
  supported && Notification.permission === "granted" && localStorage.getItem(key) === "on";
const headlines = {
  reminded: "Still waiting",
  escalated: "Escalated",
  handed_over: "Handed to you",
};

document.addEventListener("live:request", ({ detail }) => {
  if (!wanted() || (!detail.occasion && document.hasFocus())) return;
  const note = new Notification(`${headlines[detail.occasion] ?? "Waiting"}: ${detail.title}`, {
    body: [detail.agent, detail.risk && `${detail.risk} risk`, detail.team]
      .filter(Boolean)
      .join(" · "),
    // Every open tab hears of the card, and a shared tag makes that one notification.
    tag: `${detail.id} ${detail.occasion ?? ""}`,
  });
  // A new tab, so that a half-typed reason in this one is kept.
  note.addEventListener("click", () => window.open(detail.url));
});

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
    show();
  });
  show();
}
