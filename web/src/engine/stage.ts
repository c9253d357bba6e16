import { computed, signal } from "@preact/signals";
import { isSamePart } from "../graph/parts";
import type { Structure } from "../graph/structure";
import { canTrace, type Trace } from "../graph/tracing";
import type { Part } from "../protocol";
import { cardsOf, type Emphasis, focusOf, heatOf, marksOf, type Tally, talliesOf } from "./emphasis";
import type { Mark, Overlay } from "./overlay";
import type { Scene } from "./scene";
import { tracedOf } from "./traced";
import { Viewport } from "./viewport";

/** The state of the canvas: its scene, camera, selection and highlights. It does not fetch scenes itself. */
export class Stage {
  readonly scene = signal<Scene | null>(null);
  /** The scene that the canvas last drew. */
  readonly painted = signal<Scene | null>(null);
  /** The structure of the scene's graph. It arrives after the first picture. */
  readonly structure = signal<Structure | null>(null);
  /** The canvas element that the stage is drawn on. */
  canvas: HTMLElement | null = null;
  readonly viewport = new Viewport(this.scene);

  readonly selection = signal<Part | null>(null);
  readonly hover = signal<Part | null>(null);
  readonly matches = signal<readonly number[] | null>(null);
  /** Nodes that are highlighted with the selected one, such as the other layers of a fused match. */
  readonly related = signal<readonly number[] | null>(null);
  readonly findings = signal<ReadonlyMap<number, Mark> | null>(null);
  readonly overlay = signal<Overlay | null>(null);
  readonly trace = signal<Trace | null>(null);

  readonly heat = this.derived((scene) => heatOf(scene, this.overlay.value), null);
  readonly marks = this.derived(
    (scene) => marksOf(scene, this.findings.value, this.overlay.value?.marks),
    new Map<number, Mark>(),
  );
  readonly matchedCards = this.derived((scene) => cardsOf(scene, this.matches.value), new Set<number>());
  readonly tallies = this.derived((scene) => talliesOf(scene, this.overlay.value), new Map<number, Tally>());
  private readonly relatedCards = this.derived(
    (scene) => cardsOf(scene, this.related.value),
    new Set<number>(),
  );
  readonly traced = this.derived((scene) => {
    const [structure, trace] = [this.structure.value, this.trace.value];
    return structure && trace && tracedOf(scene, structure, trace);
  }, null);
  private readonly selected = this.derived((scene) => focusOf(scene, this.selection.value), null);
  private readonly hovered = this.derived((scene) => focusOf(scene, this.hover.value), null);

  readonly emphasis = computed<Emphasis>(() => ({
    heat: this.heat.value,
    marks: this.marks.value,
    matches: this.matchedCards.value,
    tallies: this.tallies.value,
    related: this.relatedCards.value,
    traced: this.traced.value,
    selected: this.selected.value,
    hovered: this.hovered.value,
  }));

  private derived<T>(compute: (scene: Scene) => T, otherwise: T) {
    return computed(() => (this.scene.value ? compute(this.scene.value) : otherwise));
  }

  select(part: Part | null): void {
    this.selection.value = part;
  }

  /** Whether a trace in this direction is active and, if there is a selection, starts from it. */
  isTracing(direction: Trace["direction"]): boolean {
    const [trace, part] = [this.trace.value, this.selection.value];
    return trace?.direction === direction && (!part || isSamePart(trace.origin, part));
  }

  toggleTrace(direction: Trace["direction"]): void {
    const origin = this.selection.value;
    this.trace.value =
      origin && canTrace(origin) && !this.isTracing(direction) ? { origin, direction } : null;
  }

  focus(): void {
    this.canvas?.focus({ preventScroll: true });
  }

  /** Shows another graph or revision, and clears all state that holds the old one's ids. Call it in a batch. */
  replaceGraph(scene: Scene | null, structure: Structure | null): void {
    for (const each of [this.selection, this.hover, this.matches, this.findings, this.overlay, this.trace])
      each.value = null;
    this.structure.value = structure;
    this.scene.value = scene;
  }
}
