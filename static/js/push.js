// The Notifications page's switch for Web Push on this device.

const form = document.getElementById("push");
const button = form.querySelector("button");
const problem = document.getElementById("push-problem");
const BLOCKED =
  "This browser blocks notifications from this site. Allow them in its site settings.";

function complain(text) {
  problem.textContent = text;
  problem.hidden = !text;
}

async function currentSubscription() {
  const registration = await navigator.serviceWorker.getRegistration();
  return registration?.pushManager.getSubscription();
}

async function subscribe() {
  if ((await Notification.requestPermission()) !== "granted") return complain(BLOCKED);
  await navigator.serviceWorker.register(form.dataset.worker);
  const registration = await navigator.serviceWorker.ready;
  // A new one has a new address, so nothing meant for this browser's last user can reach it.
  await (await currentSubscription())?.unsubscribe();
  const subscription = await registration.pushManager.subscribe({
    userVisibleOnly: true,
    applicationServerKey: form.dataset.keyOfHub,
  });
  const { endpoint, keys } = subscription.toJSON();
  for (const [name, value] of Object.entries({ endpoint, p256dh: keys.p256dh, auth: keys.auth })) {
    form.elements[name].value = value;
  }
  localStorage.setItem("reviewhub.push.user", document.body.dataset.user);
  form.submit();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  complain("");
  button.disabled = true;
  await subscribe().catch((error) =>
    complain(`This browser could not subscribe: ${error.message}`),
  );
  button.disabled = false;
});

// Push is on only if both the hub and the browser have the subscription.
async function showSwitch() {
  const subscription = await currentSubscription();
  const known = document.getElementById("this-device");
  if (!known) await subscription?.unsubscribe();
  if (known && !subscription)
    complain("This browser has ended its subscription. Turn it on again.");
  button.parentElement.hidden = Boolean(known && subscription);
}

if ("serviceWorker" in navigator && "PushManager" in window) showSwitch();
else complain("This browser offers no push here. Most need the site to be on HTTPS.");
