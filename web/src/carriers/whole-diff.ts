import { type DiffOptions, mountDiff } from "../diff/mount";
import type { Pair } from "../diff/pair";
import { watch } from "../state/watch";
import type { Transport } from "../transport";
import { addHistoryEntry, setFragment } from "./document";

const LINK_DELAY_MS = 250;

const linkedRow = () => Number(/^#match=(\d+)$/.exec(location.hash)?.[1]);

/** Keeps the chosen row, or else the two displayed graphs, in the URL. The browser's Back leaves a subgraph. */
function followAddress(pair: Pair, lifetime: AbortSignal): void {
  let isGoingBack = false;
  watch(lifetime, () => {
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
  addEventListener(
    "popstate",
    async () => {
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
    },
    { signal: lifetime },
  );
}

/** Mounts a diff that fills the window and owns its keyboard, title and URL. */
export async function fillWindowWithDiff(transport: Transport, options: DiffOptions): Promise<void> {
  const { lifetime } = options;
  const pair = await mountDiff(transport, options, linkedRow());
  if (lifetime.aborted) return;
  Object.assign(window, { netloupe: pair });
  document.title = `${pair.viewers.map(({ tabs }) => tabs.current.value?.name).join(" → ")} · netloupe`;
  watch(lifetime, () => {
    const hasFailed = pair.viewers.some(({ status }) => status.value === "error");
    document.body.dataset.state = pair.isReady.value ? "ready" : hasFailed ? "error" : "loading";
  });
  followAddress(pair, lifetime);
}
