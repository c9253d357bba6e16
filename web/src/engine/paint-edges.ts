import metrics from "../../../src/netloupe/render/metrics.json";
import { clamp, grown, overlap } from "./boxes";
import { type Brush, DIMMED, Drawn } from "./brush";
import { mixed } from "./colours";

const ARROW = 6;
/** With more routes than this in view, none are drawn: they would only be a blur behind the cards. */
const MAX_ROUTES = 30_000;

/** Snaps a line to whole device pixels, so that it is crisp, and no darker where routes overlap. */
type Snap = (position: number) => number;

function addRoute(brush: Brush, route: number, drawn: Drawn, snap: Snap): void {
  const { context, view, scene, pixel } = brush;
  const { starts, ends, xs, ys } = scene.routes;
  const margin = 8 * pixel;
  const right = view.width + margin;
  const bottom = view.height + margin;
  let joined = false;
  for (let i = starts[route] + 1; i < ends[route]; i++) {
    let x0 = xs[i - 1] - view.x;
    let y0 = ys[i - 1] - view.y;
    let x1 = xs[i] - view.x;
    let y1 = ys[i] - view.y;
    const wasJoined: boolean = joined;
    joined = false;
    if (
      Math.max(y0, y1) < -margin ||
      Math.min(y0, y1) > bottom ||
      Math.max(x0, x1) < -margin ||
      Math.min(x0, x1) > right
    )
      continue;
    if (scene.horizontal) [y0, y1] = [snap(y0), snap(y1)];
    else [x0, x1] = [snap(x0), snap(x1)];
    const isStraight = x0 === x1 || y0 === y1;
    if (isStraight) {
      [x0, x1] = [clamp(x0, -margin, right), clamp(x1, -margin, right)];
      [y0, y1] = [clamp(y0, -margin, bottom), clamp(y1, -margin, bottom)];
    }
    if (!drawn.isNew(x0 / pixel, y0 / pixel, x1 / pixel, y1 / pixel)) continue;
    if (!wasJoined) context.moveTo(x0, y0);
    joined = true;
    if (isStraight) context.lineTo(x1, y1);
    else if (scene.horizontal) context.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2, y1, x1, y1);
    else context.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1);
  }
}

function addArrow({ context, view, scene }: Brush, route: number, snap: Snap): void {
  const { ends, xs, ys } = scene.routes;
  const last = ends[route] - 1;
  const x = scene.horizontal ? xs[last] - view.x : snap(xs[last] - view.x);
  const y = scene.horizontal ? snap(ys[last] - view.y) : ys[last] - view.y;
  if (x < -ARROW || y < -ARROW || x > view.width + ARROW || y > view.height + ARROW) return;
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
  const { pixel } = brush;
  const pixels = Math.max(1, Math.round(width / pixel));
  const snap: Snap = (position) => (Math.round(position / pixel - pixels / 2) + pixels / 2) * pixel;
  const drawn = new Drawn();
  brush.context.beginPath();
  for (const route of routes) addRoute(brush, route, drawn, snap);
  // A line just under one pixel wide takes the rasteriser's fast path.
  brush.stroke(colour, (pixels - 0.001) * pixel);
  if (brush.scale < 0.3) return;
  brush.context.beginPath();
  for (const route of routes) addArrow(brush, route, snap);
  brush.fill(colour);
}

export function paintEdges(brush: Brush): void {
  const { scene, palette } = brush;
  const { traced, selected, hovered } = brush.emphasis;
  const routes = scene.routeBoxes.search(grown(brush.view, ARROW));
  if (routes.length > MAX_ROUTES) return;
  const those = (wanted: (edge: number) => unknown) =>
    routes.filter((route) => scene.edgesOfRoute(route).some(wanted));
  const thin = metrics.edge_width;
  // A line can't be thinner than a pixel, so it gets paler instead as the view zooms out.
  const strength = clamp(thin / brush.pixel, 0.55, 1) * (traced ? DIMMED : 1);
  const thick = Math.max(1.8, 1.5 / brush.scale);
  strokeRoutes(brush, routes, mixed(palette.background, palette.edge, strength).fill, thin);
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
