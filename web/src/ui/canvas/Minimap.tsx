import { effect } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { centreOf } from "../../engine/boxes";
import { Drawn } from "../../engine/brush";
import { cardColour } from "../../engine/colours";
import { bySeverity, mostSevere } from "../../engine/emphasis";
import { spotOf } from "../../engine/gestures";
import { matchDevicePixels } from "../../engine/paint";
import type { Scene } from "../../engine/scene";
import { CHANGES, strokeSign } from "../../engine/signs";
import type { Stage } from "../../engine/stage";
import type { Palette } from "../../theme";

const LONG_SIDE = 232;
const SHORT_SIDE = 56;
const INSET = 6;
const SIGN = 10;
const LARGEST_SCALE = 0.14;

/** How a scene maps onto the minimap. Networks are long and thin, so each axis has its own scale. */
function mappingOf({ bounds }: Scene) {
  const shrink = (LONG_SIDE * 0.7) / Math.max(bounds.width, bounds.height);
  const side = (length: number, other: number) =>
    Math.round(length > 3 * other ? LONG_SIDE : Math.max(SHORT_SIDE, length * shrink));
  const width = side(bounds.width, bounds.height);
  const height = side(bounds.height, bounds.width);
  const x = Math.min(LARGEST_SCALE, (width - 2 * INSET) / bounds.width);
  const y = Math.min(LARGEST_SCALE, (height - 2 * INSET) / bounds.height);
  return { width, height, x, y, left: (width - x * bounds.width) / 2, top: (height - y * bounds.height) / 2 };
}

function paintMap(canvas: HTMLCanvasElement, stage: Stage, scene: Scene, palette: Palette): void {
  const map = mappingOf(scene);
  const density = matchDevicePixels(canvas, map.width, map.height);
  const context = canvas.getContext("2d");
  if (!context) return;
  context.setTransform(density, 0, 0, density, map.left * density, map.top * density);
  context.clearRect(-map.left, -map.top, map.width, map.height);
  const [heat, traced] = [stage.heat.value, stage.traced.value];
  const drawn = new Drawn();
  for (let card = 0; card < scene.cardBoxes.count; card++) {
    const x = scene.cards.xs[card] * map.x;
    const y = scene.cards.ys[card] * map.y;
    if (!drawn.isNew(x / 2, y * density, 0, 0)) continue;
    const face = scene.face(card);
    context.globalAlpha = traced && !traced.cards[card] ? 0.1 : 0.7;
    const [width, height] = [Math.max(1, face.width * map.x), Math.max(1, face.height * map.y)];
    // By itself, an overlay's coldest colour would vanish in the background.
    if (heat) {
      context.fillStyle = palette.edge;
      context.fillRect(x, y, width, height);
    }
    context.fillStyle = cardColour(scene, palette, heat, card);
    context.fillRect(x, y, width, height);
  }
  context.globalAlpha = 1;
  const dot = (card: number, colour: string, layer: number) => {
    const { x, y } = centreOf(scene.cardBoxes.get(card));
    if (!drawn.isNew((x * map.x) / 2, (y * map.y) / 2, layer, 0)) return;
    context.fillStyle = colour;
    context.beginPath();
    context.arc(x * map.x, y * map.y, 2.5, 0, 2 * Math.PI);
    context.fill();
  };
  for (const [card, mark] of stage.marks.value) if (mark !== "info") dot(card, palette.marks[mark], 1);
  for (const [card, tally] of bySeverity(stage.tallies.value, stage.tallies.value.keys())) {
    const [change, { x, y }] = [mostSevere(tally), centreOf(scene.cardBoxes.get(card))];
    if (
      change === "fused" ||
      !drawn.isNew((x * map.x) / SIGN, (y * map.y) / SIGN, CHANGES.indexOf(change), 1)
    )
      continue;
    context.fillStyle = palette.marks[change];
    context.strokeStyle = palette.surface;
    context.beginPath();
    context.arc(x * map.x, y * map.y, SIGN / 2, 0, 2 * Math.PI);
    context.fill();
    strokeSign(context, change, x * map.x, y * map.y, SIGN);
  }
  for (const card of stage.matchedCards.value) dot(card, palette.match, 2);
}

function placeWindow(holder: HTMLElement, window: HTMLElement, stage: Stage, scene: Scene): void {
  const map = mappingOf(scene);
  const { view } = stage.viewport;
  const { bounds } = scene;
  holder.hidden =
    view.x <= 0 &&
    view.y <= 0 &&
    view.x + view.width >= bounds.width &&
    view.y + view.height >= bounds.height;
  const span = (start: number, length: number, scale: number, offset: number, room: number) => {
    const from = Math.max(0, Math.min(room - 8, offset + start * scale - 2));
    return [from, Math.max(6, Math.min(room, offset + (start + length) * scale + 2) - from)];
  };
  const [left, width] = span(view.x, view.width, map.x, map.left, map.width);
  const [top, height] = span(view.y, view.height, map.y, map.top, map.height);
  Object.assign(window.style, {
    transform: `translate(${left}px, ${top}px)`,
    width: `${width}px`,
    height: `${height}px`,
  });
}

/** A thumbnail of the whole graph, with its marks and the visible area. Clicking or dragging moves the view. */
export function Minimap({ stage, scene, palette }: { stage: Stage; scene: Scene; palette: Palette }) {
  const holder = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const window = useRef<HTMLDivElement>(null);
  const map = mappingOf(scene);
  useEffect(
    () => effect(() => void (canvas.current && paintMap(canvas.current, stage, scene, palette))),
    [stage, scene, palette],
  );
  useEffect(
    () =>
      effect(
        () =>
          void (
            holder.current &&
            window.current &&
            placeWindow(holder.current, window.current, stage, scene)
          ),
      ),
    [stage, scene],
  );

  const go = (event: PointerEvent) => {
    if (!canvas.current || !(event.buttons & 1)) return;
    canvas.current.setPointerCapture(event.pointerId);
    const spot = spotOf(canvas.current, event);
    const { scale } = stage.viewport.camera.value;
    const { view } = stage.viewport;
    const along = (at: number, ratio: number, length: number, room: number) =>
      length < room ? length / 2 : at / ratio;
    stage.viewport.jumpTo({
      x: along(spot.x - map.left, map.x, scene.bounds.width, view.width),
      y: along(spot.y - map.top, map.y, scene.bounds.height, view.height),
      scale,
    });
  };
  return (
    <div class="nl-minimap" ref={holder} aria-hidden="true">
      <canvas
        ref={canvas}
        style={{ width: `${map.width}px`, height: `${map.height}px` }}
        onPointerDown={go}
        onPointerMove={go}
      />
      <div class="nl-minimap-window" ref={window} />
    </div>
  );
}
