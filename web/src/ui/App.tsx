import { GraphCanvas } from "../engine/GraphCanvas";
import type { Viewer } from "../store/types";

export function App({ viewer }: { viewer: Viewer }) {
  return <GraphCanvas viewer={viewer} />;
}
