/** Serves the site from the browser's cache, which the page fills: see ../site/offline.ts. */

declare const self: ServiceWorkerGlobalScope;

const { scope } = self.registration;

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (!request.url.startsWith(scope)) return;
  const path = request.url.slice(scope.length).replace(/[?#].*/, "") || "index.html";
  const kept = () => caches.match(scope + path, { cacheName: scope, ignoreVary: true });
  // An asset's name changes with its content. Pages keep their names, so the server's version comes first.
  if (path.startsWith("assets/")) event.respondWith(kept().then((found) => found ?? fetch(request)));
  else if (path === "index.html" || path.startsWith("manual/"))
    event.respondWith(fetch(request).catch(async () => (await kept()) ?? Response.error()));
});

export {};
