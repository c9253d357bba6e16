/** The page of the static site, whose Python runs in a web worker. */

import { computed, signal } from "@preact/signals";
import { OfflineStore } from "../site/offline";
import { Python, workerTransport } from "../site/python";
import { parseLink } from "../state/link";
import type { Viewer } from "../state/viewer";
import { messageOf, type Site } from "../transport";
import type { Activity, Manifest } from "../worker/messages";
import { pageData, setFragment } from "./document";
import { fillWindowWithDiff } from "./whole-diff";
import { fillWindow } from "./whole-page";

const COMPARING = { text: "Comparing" };

const manifest = pageData<Manifest>();
const base = new URL(".", location.href).href;
const python = new Python(manifest, base);
const store = new OfflineStore(manifest, base);
const ownActivity = signal<Activity | null>(null);

// A browser that keeps nothing, or has no room, still runs the site while it is online.
python.started.then(() => store.keepRuntime()).catch(() => {});
python.onFetched = (part) => store.keepPart(part).catch(() => {});

const site: Site = {
  activity: computed(() => python.activity.value ?? ownActivity.value),
  bytesNotKept: store.bytesNotKept,
  async keepEverything() {
    try {
      await store.keepEverything((share) => (ownActivity.value = { text: "Downloading", share }));
    } catch (error) {
      throw new Error(`The rest of the site could not be kept: ${messageOf(error)}`);
    } finally {
      ownActivity.value = null;
    }
  },
  async compare(left, right) {
    if (ownActivity.value === COMPARING) return;
    ownActivity.value = COMPARING;
    await python.ask({ name: "compare", params: { left, right } }).finally(() => (ownActivity.value = null));
    const link = viewer.tabs.link() ?? "";
    const onClose = () => showViewer(({ tabs }) => tabs.openLink(link));
    setFragment("");
    const lifetime = replaceWindow();
    await fillWindowWithDiff(workerTransport(python, true), { lifetime, onClose }).catch((error) => {
      if (lifetime.aborted) return;
      showViewer(({ tabs, notices }) => tabs.openLink(link).then(() => notices.complain(messageOf(error))));
    });
  },
};
const transport = { ...workerTransport(python), site };

let viewer: Viewer;
let shown = new AbortController();
/** The id of the model that `?url=` has opened. */
let linked: string | undefined;

/** Takes the viewer or the diff off the page. Returns the lifetime of what comes next. */
function replaceWindow(): AbortSignal {
  shown.abort();
  shown = new AbortController();
  document.body.dataset.state = "loading";
  return shown.signal;
}

function showViewer(begin: (viewer: Viewer) => unknown): void {
  const canLink = ({ tabs }: Viewer) => tabs.current.value?.id === linked;
  viewer = fillWindow(transport, { lifetime: replaceWindow(), begin, canLink });
}

/** No model is open, so the start page need not wait for Python. */
function showStartPage(error: string | null): void {
  linked = undefined;
  showViewer(({ graph }) => {
    graph.busy.value = false;
    graph.error.value = error;
  });
}

async function openLinkedModel(address: string, fragment: string): Promise<void> {
  const { files, tabs, stage } = viewer;
  await files.openAddress(URL.canParse(address, base) ? new URL(address, base).href : address);
  linked = stage.scene.value?.model.id;
  // After a reload, the address may still name a model that was dropped.
  if (linked && parseLink(fragment).get("model")?.[0] === linked) await tabs.openLink(fragment);
}

showStartPage(null);
python.onRestart = showStartPage;
python.started.catch((error) => (viewer.graph.error.value = messageOf(error)));
const address = new URLSearchParams(location.search).get("url");
if (address) void openLinkedModel(address, location.hash);
