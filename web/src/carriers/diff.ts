/** The page of a diff, from the server or from a file. */

import { effect } from "@preact/signals";
import { mountDiff } from "../diff/mount";
import type { Pair } from "../diff/pair";
import type { Toggles } from "../state/preferences";
import { messageOf } from "../transport";
import { addHistoryEntry, pageData, setFragment } from "./document";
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

/** Keeps the chosen row, or else the two graphs, in the page's address. Back leaves a subgraph. */
function followAddress(pair: Pair): void {
  let isGoingBack = false;
  effect(() => {
    const row = pair.chosen.value;
    const fragment =
      row === null ? `graphs=${pair.viewers.map(({ graph }) => graph.id.value)}` : `match=${row}`;
    const timer = pair.viewers.some(({ busy }) => busy.value)
      ? undefined
      : setTimeout(setFragment, LINK_DELAY_MS, fragment);
    return () => clearTimeout(timer);
  });
  for (const [side, { tabs }] of pair.viewers.entries())
    tabs.onLeave = () => side === pair.leader.value && !isGoingBack && addHistoryEntry();
  addEventListener("popstate", async () => {
    isGoingBack = true;
    const graphs = /^#graphs=(\d+),(\d+)$/.exec(location.hash)?.slice(1).map(Number);
    if (linkedRow() in pair.rows) await pair.choose(linkedRow());
    else
      await Promise.all(
        pair.viewers.map(({ tabs }, side) =>
          tabs.showGraph(graphs?.[side] ?? pair.comparison.sides[side].graph),
        ),
      );
    isGoingBack = false;
  });
}

try {
  const pair = await mountDiff(transport, fixed, linkedRow());
  Object.assign(window, { netloupe: pair });
  document.title = `${pair.viewers.map(({ tabs }) => tabs.current.value?.name).join(" → ")} · netloupe`;
  effect(() => {
    const hasFailed = pair.viewers.some(({ status }) => status.value === "error");
    document.body.dataset.state = pair.isReady.value ? "ready" : hasFailed ? "error" : "loading";
  });
  followAddress(pair);
} catch (error) {
  document.body.dataset.state = "error";
  document.body.append(
    Object.assign(document.createElement("p"), { role: "alert", textContent: messageOf(error) }),
  );
}
