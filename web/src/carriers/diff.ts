/** The page of a diff, from the server or from a file. */

import { effect } from "@preact/signals";
import { mountDiff } from "../diff/mount";
import type { Toggles } from "../store/types";
import { messageOf } from "../transport";
import { pageData, setFragment } from "./document";
import { httpTransport } from "./http";
import { type Recording, recordedTransport } from "./recording";

const LINK_DELAY_MS = 250;

const {
  recording,
  fixed = {},
  lacks = [],
} = pageData<{ recording?: Recording; fixed?: Partial<Toggles>; lacks?: string[] }>();
const transport = recording ? recordedTransport(recording) : httpTransport(new URL(location.href), lacks);
const linkedRow = () => Number(/^#match=(\d+)$/.exec(location.hash)?.[1]);

try {
  const pair = await mountDiff(transport, fixed, linkedRow());
  Object.assign(window, { netloupe: pair });
  document.title = `${pair.viewers.map(({ model }) => model.value?.name).join(" → ")} · netloupe`;
  effect(() => {
    const hasFailed = pair.viewers.some(({ status }) => status.value === "error");
    document.body.dataset.state = pair.isReady.value ? "ready" : hasFailed ? "error" : "loading";
  });
  effect(() => {
    const row = pair.chosen.value;
    const timer = setTimeout(() => setFragment(row === null ? "" : `match=${row}`), LINK_DELAY_MS);
    return () => clearTimeout(timer);
  });
  addEventListener("hashchange", () => linkedRow() in pair.rows && pair.choose(linkedRow()));
} catch (error) {
  document.body.dataset.state = "error";
  document.body.append(
    Object.assign(document.createElement("p"), { role: "alert", textContent: messageOf(error) }),
  );
}
