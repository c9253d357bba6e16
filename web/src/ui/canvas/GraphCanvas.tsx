import { effect, type Signal, useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { centreOf, overlap, type Point } from "../../engine/boxes";
import { describe, hintFor } from "../../engine/describe";
import { listenToGestures, type Pointing } from "../../engine/gestures";
import { type Hit, hitAt } from "../../engine/hit";
import { paint } from "../../engine/paint";
import type { Scene } from "../../engine/scene";
import type { Viewer } from "../../state/viewer";
import { Minimap } from "./Minimap";
import "./stage.css";

interface Pointed {
  /** The scene that the hit's ids refer to. */
  scene: Scene;
  hit: Hit;
  spot: Point;
}

/** Follows an edge to one of its two cards, and keeps the edge selected. */
function jumpAlong({ stage }: Viewer, edge: number, toTarget: boolean): void {
  const scene = stage.scene.value;
  if (scene)
    stage.viewport.show(scene.cardBoxes.get((toTarget ? scene.edges.targets : scene.edges.sources)[edge]));
}

function pointingFor(viewer: Viewer, pointed: Signal<Pointed | null>): Pointing {
  const { stage } = viewer;
  const { viewport } = stage;
  const hitOf = (spot: Point) =>
    stage.scene.value && hitAt(stage.scene.value, viewport.pointAt(spot), viewport.camera.value.scale);
  // The first click of two may open a panel and shift the picture, so the second acts on what the first hit.
  let clicked: { hit: Hit; point: Point; subject?: string } | null = null;
  return {
    wheelZooms: () => viewer.preferences.toggles.value.wheelZooms,
    point(spot) {
      const hit = spot && hitOf(spot);
      const scene = stage.scene.value;
      pointed.value = scene && hit && spot && { scene, hit, spot };
      if (JSON.stringify(hit?.part ?? null) !== JSON.stringify(stage.hover.value))
        stage.hover.value = hit?.part ?? null;
    },
    click(spot) {
      const hit = hitOf(spot);
      clicked = hit && { hit, point: viewport.pointAt(spot), subject: stage.scene.value?.subject };
      pointed.value = null;
      if (hit?.sign && hit.part.kind === "group") viewer.graph.fold({ group: hit.part.group });
      else if (hit?.band?.role === "graph") viewer.tabs.showGraph(hit.band.slot);
      else viewer.stage.select(hit?.part ?? null);
      if (hit?.stub) jumpAlong(viewer, hit.stub.edges[0], hit.stub.outgoing);
    },
    doubleClick(spot) {
      const scene = stage.scene.value;
      if (!clicked || !scene) return viewport.zoomAt(spot, 2);
      const { hit, point, subject } = clicked;
      if (subject !== scene.subject || hit.band?.role === "graph") return;
      if (hit.part.kind === "group" && !hit.sign) viewer.graph.fold({ group: hit.part.group });
      else if (hit.edge !== undefined) {
        const distance = (card: number) => {
          const { x, y } = centreOf(scene.cardBoxes.get(card));
          return Math.hypot(x - point.x, y - point.y);
        };
        jumpAlong(
          viewer,
          hit.edge,
          distance(scene.edges.targets[hit.edge]) > distance(scene.edges.sources[hit.edge]),
        );
      } else if (hit.part.kind === "node") viewer.graph.reveal(hit.part);
    },
  };
}

/** Repaints whenever the canvas's state changes, at most once a frame. Returns the function that stops it. */
function keepPainted(canvas: HTMLCanvasElement, viewer: Viewer): () => void {
  const { stage } = viewer;
  const { viewport } = stage;
  let frame = 0;
  const draw = () => {
    cancelAnimationFrame(frame);
    frame = 0;
    const scene = stage.scene.peek();
    // Leave a blank canvas untouched: even an empty one takes the browser as long to show as a small graph.
    if (!viewport.size.peek().width || !(scene || stage.painted.peek())) return;
    paint(
      canvas,
      scene,
      viewer.preferences.palette.peek(),
      stage.emphasis.peek(),
      viewport.view,
      viewport.camera.peek().scale,
    );
    stage.painted.value = scene;
  };
  const stopEffect = effect(() => {
    void [stage.emphasis.value, viewer.preferences.palette.value, viewport.view];
    // A new scene is drawn at once: a tab in the background gets no frames, and would never be ready.
    if (stage.scene.value !== stage.painted.peek()) queueMicrotask(draw);
    else frame ||= requestAnimationFrame(draw);
  });
  const observer = new ResizeObserver(() => {
    const part = stage.selection.value;
    const selected = part && stage.scene.value?.boxOfPart(part);
    const wasInSight = selected && overlap(selected, viewport.view);
    viewport.resize(canvas.clientWidth, canvas.clientHeight);
    if (wasInSight) viewport.keepInSight(selected);
    draw();
  });
  observer.observe(canvas);
  viewport.resize(canvas.clientWidth, canvas.clientHeight);
  return () => {
    stopEffect();
    observer.disconnect();
    cancelAnimationFrame(frame);
  };
}

function Tooltip({ viewer, pointed }: { viewer: Viewer; pointed: Signal<Pointed | null> }) {
  const { scene, structure, viewport } = viewer.stage;
  if (!scene.value || pointed.value?.scene !== scene.value || !structure.value) return null;
  const { hit, spot } = pointed.value;
  const { title, detail } = describe(scene.value, structure.value, hit.part);
  const hint = hintFor(scene.value, hit);
  const { width, height } = viewport.size.value;
  const across = spot.x > width * 0.6 ? { right: `${width - spot.x + 12}px` } : { left: `${spot.x + 14}px` };
  const along = spot.y > height - 110 ? { bottom: `${height - spot.y + 12}px` } : { top: `${spot.y + 18}px` };
  return (
    <div class="nl-tooltip" role="tooltip" style={{ ...across, ...along }}>
      <strong>{title}</strong>
      {detail && <span>{detail}</span>}
      {hint && <small>{hint}</small>}
    </div>
  );
}

function Announcement({ viewer }: { viewer: Viewer }) {
  const { scene, structure, selection } = viewer.stage;
  const said =
    scene.value &&
    structure.value &&
    selection.value &&
    describe(scene.value, structure.value, selection.value);
  return (
    <div class="nl-announcement" aria-live="polite">
      {said && `${said.title}, ${said.detail}`}
    </div>
  );
}

const LABEL = "The model's graph. Arrow keys move along it; the outline and the table list its layers.";

/** The graph, its minimap and its tooltip. It fills its parent. */
export function GraphCanvas({
  viewer,
  id = "graph",
  label = LABEL,
}: {
  viewer: Viewer;
  id?: string;
  label?: string;
}) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const pointed = useSignal<Pointed | null>(null);
  useLayoutEffect(() => {
    const element = canvas.current;
    if (!element) return;
    viewer.stage.canvas = element;
    const listening = new AbortController();
    listenToGestures(element, viewer.stage.viewport, pointingFor(viewer, pointed), listening.signal);
    const stopPainting = keepPainted(element, viewer);
    const stopCursor = effect(() => void element.classList.toggle("nl-pointing", pointed.value !== null));
    return () => {
      listening.abort();
      stopPainting();
      stopCursor();
    };
  }, [viewer, pointed]);

  const scene = viewer.stage.scene.value;
  const hasMinimap =
    scene && scene.start >= 0 && viewer.subject.value && viewer.preferences.toggles.value.minimap;
  return (
    <div class="nl-stage">
      <canvas id={id} ref={canvas} tabIndex={0} aria-label={label} />
      {hasMinimap && (
        <Minimap stage={viewer.stage} scene={scene} palette={viewer.preferences.palette.value} />
      )}
      <Tooltip viewer={viewer} pointed={pointed} />
      <Announcement viewer={viewer} />
    </div>
  );
}
