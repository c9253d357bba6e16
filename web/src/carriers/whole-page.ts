import { effect } from "@preact/signals";
import { mount } from "../mount";
import { copyText } from "../store/commands";
import type { Viewer } from "../store/types";
import type { ViewerOptions } from "../store/viewer";
import type { Transport } from "../transport";
import { setFragment } from "./document";
import { bookmarkFrom, fragmentOf } from "./link";

const LINK_DELAY_MS = 250;

/** A viewer that has the window to itself: its keys, its title and its address. */
export function fillWindow(transport: Transport, options: ViewerOptions = {}): Viewer {
  const viewer = mount(document.body, transport, {
    start: bookmarkFrom(location.hash),
    keys: document,
    ...options,
  });
  Object.assign(window, { netloupe: viewer });
  effect(() => {
    document.body.dataset.state = viewer.status.value;
    document.title = viewer.model.value ? `${viewer.model.value.name} · netloupe` : "netloupe";
  });

  const writeLink = () => setFragment(fragmentOf(viewer.bookmark()));
  effect(() => {
    void [viewer.camera.value, viewer.selection.value, viewer.stage.scene.value];
    const timer = viewer.busy.value ? 0 : setTimeout(writeLink, LINK_DELAY_MS);
    return () => clearTimeout(timer);
  });
  addEventListener("hashchange", () => viewer.restore(bookmarkFrom(location.hash)));
  viewer.addCommands([
    {
      id: "copy-link",
      title: "Copy a link to this view",
      section: "File",
      keys: [],
      enabled: () => viewer.status.value === "ready",
      run() {
        writeLink();
        void copyText(viewer, location.href, "Copied the link");
      },
    },
  ]);
  return viewer;
}
