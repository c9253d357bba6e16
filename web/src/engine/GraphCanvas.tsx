import type { Viewer } from "../store/types";

/** The graph, its minimap and its tooltip. It fills its parent. */
export function GraphCanvas({ viewer }: { viewer: Viewer }) {
  return (
    <div class="nl-stage">
      <canvas id="graph" tabIndex={0} aria-label={viewer.model.value?.name} />
    </div>
  );
}
