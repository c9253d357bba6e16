import metrics from "../../../src/netloupe/render/metrics.json";
import { grown, overlap } from "./boxes";
import { type Brush, DIMMED, Drawn } from "./brush";

const ARROW = 6;
/** Beyond this many, lines are no more than a blur behind the cards. */
const MOST_ROUTES = 30_000;

function addRoute(brush: Brush, route: number, drawn: Drawn): void {
  const { context, view, scene } = brush;
  const { starts, ends, xs, ys } = scene.routes;
  const grain = 1 / brush.pixel;
  const margin = 8 * brush.pixel;
  const right = view.width + margin;
  const bottom = view.height + margin;
  let joined = false;
  for (let i = starts[route] + 1; i < ends[route]; i++) {
    const x0 = xs[i - 1] - view.x;
    const y0 = ys[i - 1] - view.y;
    const x1 = xs[i] - view.x;
    const y1 = ys[i] - view.y;
    const outside =
      Math.max(y0, y1) < -margin ||
      Math.min(y0, y1) > bottom ||
      Math.max(x0, x1) < -margin ||
      Math.min(x0, x1) > right;
    if (outside || !drawn.isNew(x0 * grain, y0 * grain, x1 * grain, y1 * grain)) {
      joined = false;
      continue;
    }
    if (!joined) context.moveTo(x0, y0);
    joined = true;
    if (x0 === x1 || y0 === y1) context.lineTo(x1, y1);
    else if (scene.horizontal) context.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2, y1, x1, y1);
    else context.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1);
  }
}

function addArrow({ context, view, scene }: Brush, route: number): void {
  const { ends, xs, ys } = scene.routes;
  const last = ends[route] - 1;
  const x = xs[last] - view.x;
  const y = ys[last] - view.y;
  const along = scene.horizontal ? xs : ys;
  const length = along[last] >= along[last - 1] ? ARROW : -ARROW;
  const half = metrics.arrow_half_width;
  const [dx, dy] = scene.horizontal ? [0, half] : [half, 0];
  context.moveTo(x - dx, y - dy);
  context.lineTo(x + dx, y + dy);
  context.lineTo(scene.horizontal ? x + length : x, scene.horizontal ? y : y + length);
}

function strokeRoutes(brush: Brush, routes: number[], colour: string, width: number): void {
  if (!routes.length) return;
  const drawn = new Drawn();
  brush.context.beginPath();
  for (const route of routes) addRoute(brush, route, drawn);
  brush.stroke(colour, width);
  if (brush.scale < 0.3) return;
  brush.context.beginPath();
  for (const route of routes) addArrow(brush, route);
  brush.fill(colour);
}

export function paintEdges(brush: Brush): void {
  const { scene, palette, context } = brush;
  const { traced, selected, hovered } = brush.emphasis;
  const routes = scene.routeBoxes.search(grown(brush.view, ARROW));
  if (routes.length > MOST_ROUTES) return;
  const those = (wanted: (edge: number) => unknown) =>
    routes.filter((route) => scene.edgesOfRoute(route).some(wanted));
  const thin = Math.max(metrics.edge_width, 0.7 * brush.pixel);
  const thick = Math.max(1.8, 1.5 / brush.scale);
  context.globalAlpha = traced ? DIMMED : 1;
  strokeRoutes(brush, routes, palette.edge, thin);
  context.globalAlpha = 1;
  if (traced)
    strokeRoutes(
      brush,
      those((edge) => traced.edges[edge]),
      palette.accent,
      thin,
    );
  if (hovered)
    strokeRoutes(
      brush,
      those((edge) => hovered.edges.has(edge)),
      palette.muted,
      thick,
    );
  if (selected)
    strokeRoutes(
      brush,
      those((edge) => selected.edges.has(edge)),
      palette.accent,
      thick,
    );
}

export function paintLabels(brush: Brush): void {
  const { scene, palette, context } = brush;
  const { traced, selected } = brush.emphasis;
  const opacity = brush.legibility(metrics.label_size - 2);
  if (!opacity) return;
  const { xs, ys, texts, table, values } = scene.labels;
  for (const label of scene.labelBoxes.search(brush.view)) {
    const edges = traced || selected ? scene.edgesOfValue(values[label]) : null;
    const chosen = selected && edges?.some((edge) => selected.edges.has(edge));
    const [text, width] = table[texts[label]];
    context.globalAlpha = opacity * (traced && !edges?.some((edge) => traced.edges[edge]) ? DIMMED : 1);
    const y = ys[label] + metrics.label_height / 2;
    brush.text(
      text,
      xs[label],
      y,
      metrics.label_size,
      false,
      chosen ? palette.accent : palette.label,
      "left",
      width + 1,
    );
  }
  context.globalAlpha = 1;
}

export function paintStubs(brush: Brush): void {
  const { scene, palette, context } = brush;
  const { traced, selected, hovered } = brush.emphasis;
  if (brush.scale < 0.1) return;
  for (const { box, text, edges } of scene.stubs) {
    if (!overlap(box, brush.view)) continue;
    const chosen = selected && edges.some((edge) => selected.edges.has(edge));
    const pointed = hovered && edges.some((edge) => hovered.edges.has(edge));
    context.globalAlpha = traced && !edges.some((edge) => traced.edges[edge]) ? DIMMED : 1;
    brush.outline(box, box.height / 2);
    brush.fill(palette.background);
    brush.stroke(
      chosen ? palette.accent : pointed ? palette.muted : palette.edge,
      chosen || pointed ? 1.5 : 0.8,
    );
    context.globalAlpha *= brush.legibility(metrics.stub_size);
    const colour = chosen ? palette.accent : palette.label;
    if (context.globalAlpha)
      brush.text(
        text,
        box.x + box.width / 2,
        box.y + box.height / 2,
        metrics.stub_size,
        false,
        colour,
        "center",
        box.width - 6,
      );
  }
  context.globalAlpha = 1;
}
