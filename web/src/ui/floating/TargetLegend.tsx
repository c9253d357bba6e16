import { useLayoutEffect, useRef } from "preact/hooks";
import type { Mark } from "../../engine/overlay";
import type { Cause, TargetPlacement } from "../../protocol";
import { useAnswer, useChrome, useViewer } from "../chrome";
import { formatExact, plural } from "../format";
import { selectedNode } from "../lists/selection";
import { Callout, IconButton, Pending } from "../widgets/controls";
import "./target.css";

const MAX_CAUSES = 50;

/** The names of the available target profiles. They are requested after the totals, which are more urgent. */
export function useTargets(): string[] {
  const { viewer, target } = useChrome();
  const isDue = !useAnswer("summary", {}).isStale && viewer.transport.offers("targets");
  const { data } = useAnswer("targets", isDue ? {} : null);
  const hasStarted = useRef(false);
  useLayoutEffect(() => {
    if (!data || hasStarted.current) return;
    hasStarted.current = true;
    if (data.start) target.value = data.start;
  }, [data, target]);
  return data?.names ?? [];
}

function usePlacement() {
  const name = useChrome().target.value;
  const { data, error, isStale } = useAnswer("target", name ? { name } : null);
  return { placement: isStale ? undefined : data, error };
}

const reasonOf = (cause: Cause, node: number) => cause.reasons[cause.reason[cause.nodes.indexOf(node)] ?? 0];

/** For a layer's panel: why the chosen target does not run it. */
export function NodeFallback({ node }: { node: number }) {
  const { placement } = usePlacement();
  const cause = placement?.causes.find(({ nodes }) => nodes.includes(node));
  if (!cause) return null;
  const isOnCpu = cause.place === "cpu";
  return (
    <Callout severity={isOnCpu ? "error" : "warning"}>
      {isOnCpu ? "Falls back to the CPU" : "Not checked for the target"}: {reasonOf(cause, node)}.
    </Callout>
  );
}

/** A button for one cause of fallbacks. Each press goes to the next layer that has this cause. */
function CauseButton({ cause }: { cause: Cause }) {
  const viewer = useViewer();
  const { nodes, place, operators } = cause;
  const selected = selectedNode(viewer) ?? -1;
  const at = nodes.indexOf(selected);
  return (
    <li>
      <button
        type="button"
        class={at < 0 ? undefined : "nl-current"}
        title={nodes.length > 1 ? "Go to the next of these layers" : "Go to this layer"}
        onClick={() => viewer.graph.reveal({ kind: "node", node: nodes[(at + 1) % nodes.length] })}
      >
        <span class={`nl-placement nl-on-${place}`}>{place === "cpu" ? "CPU" : "?"}</span>
        <b>{operators}</b>
        {at >= 0 && nodes.length > 1 && (
          <small>
            {formatExact(at + 1)}/{formatExact(nodes.length)}
          </small>
        )}
        <span class="nl-reason">{reasonOf(cause, selected)}</span>
      </button>
    </li>
  );
}

function usePainting(placement?: TargetPlacement) {
  const { viewer, painted } = useChrome();
  useLayoutEffect(() => {
    if (!placement) return;
    const { overlay, causes } = placement;
    const marks = new Map<number, Mark>();
    for (const { place, nodes } of causes)
      if (place === "unknown") for (const node of nodes) marks.set(node, "unchecked");
    viewer.stage.overlay.value = {
      name: overlay.title,
      numbers: overlay.numbers,
      scale: { cold: 0, hot: 1 },
      includesHidden: true,
      format: (count) => (count === 1 ? "CPU" : `${formatExact(count)} on CPU`),
      marks,
    };
    painted.value = overlay;
    return () => {
      viewer.stage.overlay.value = null;
      painted.value = null;
    };
  }, [viewer, painted, placement]);
}

/** The target's legend. While it is mounted, it paints the layers that fall back, and lists the reasons. */
function Card({ name }: { name: string }) {
  const { viewer, target } = useChrome();
  const { placement, error } = usePlacement();
  usePainting(placement);
  const { heat, marks } = viewer.preferences.palette.value;
  const causes = placement?.causes ?? [];
  return (
    <section
      class="nl-card nl-target"
      aria-label="Target"
      style={{ "--nl-on-cpu": heat.at(-1), "--nl-on-unknown": marks.unchecked }}
    >
      <header>
        <h2 class="nl-clip">{placement?.title ?? name}</h2>
        <IconButton icon="close" label="Remove the target" onClick={() => (target.value = null)} />
      </header>
      {placement ? <p role="status">{placement.summary}</p> : <Pending error={error} />}
      {placement?.warnings.map((warning) => (
        <Callout key={warning} severity="warning">
          {warning}
        </Callout>
      ))}
      <ul>
        {causes.slice(0, MAX_CAUSES).map((cause) => (
          <CauseButton key={cause.nodes[0]} cause={cause} />
        ))}
      </ul>
      {causes.length > MAX_CAUSES && <small>And {plural(causes.length - MAX_CAUSES, "other reason")}.</small>}
      {placement?.version && <small>Checked against the limits of {placement.version}</small>}
    </section>
  );
}

export function TargetLegend() {
  const name = useChrome().target.value;
  return name ? <Card name={name} /> : null;
}
