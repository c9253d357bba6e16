import { computed, signal } from "@preact/signals";
import type { Mark, Overlay, Part, Trace } from "../store/types";
import {
  cardsOf,
  type Emphasis,
  focusOf,
  heatOf,
  marksOf,
  type Tally,
  talliesOf,
  tracedOf,
} from "./emphasis";
import { Lens } from "./lens";
import type { Scene } from "./scene";
import type { Names } from "./wire";

/** All that the canvas shows. It knows nothing of where a scene comes from. */
export class Stage {
  readonly scene = signal<Scene | null>(null);
  /** The scene that the canvas last drew. */
  readonly painted = signal<Scene | null>(null);
  /** Fetched when first wanted, for tooltips. */
  readonly names = signal<Names | null>(null);
  readonly lens = new Lens(this.scene);

  readonly selection = signal<Part | null>(null);
  readonly hover = signal<Part | null>(null);
  readonly matches = signal<readonly number[] | null>(null);
  /** Nodes that go with the selected one, as the layers of a fused match do. */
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
  readonly traced = this.derived((scene) => tracedOf(scene, this.trace.value), null);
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

  /** Drops all that refers to nodes by number, which means nothing in another graph. */
  forgetNodes(): void {
    for (const each of [this.names, this.hover, this.matches, this.findings, this.overlay, this.trace])
      each.value = null;
  }
}
