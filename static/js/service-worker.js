// Shows pushes, and opens the request when one is clicked. The hub serves it as /service-worker.js.
// It handles no fetches: a page from a cache could show a request that is already settled.

self.addEventListener("install", () => self.skipWaiting());

const inLocalTime = (at) =>
  new Date(at).toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });

self.addEventListener("push", (event) => {
  const { title, body, times, path, tag } = event.data.json();
  const coming = Object.entries(times).map(([words, at]) => `${words} ${inLocalTime(at)}`);
  event.waitUntil(
    self.registration.showNotification(title, {
      body: [body, ...coming].join("\n"),
      // It replaces, without a second sound, the notification that an open tab showed.
      tag,
      icon: "/static/img/icon-192.png",
      badge: "/static/img/badge.png",
      data: { path },
    }),
  );
});

async function show(path) {
  const url = new URL(path, location.origin).href;
  const tabs = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  // Any other tab is left where it is, since it may hold a half-typed reason.
  const showing = tabs.find((tab) => tab.url === url);
  await (showing ? showing.focus() : self.clients.openWindow(url));
}

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data.path));
});
