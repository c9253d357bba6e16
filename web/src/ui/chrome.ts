import { computed, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import type { OverlayNumbers } from "../protocol";
import type { Viewer } from "../state/viewer";
import type { AnswerOf, ParamsOf, RequestName } from "../transport";
import { AnswerCache, type Outcome } from "./answer-cache";

export type Side = "search" | "outline" | "findings";
export type Area = "side" | "drawer" | "inspector";

/** The name of a built-in or command-line overlay, or a file that the user has picked, with its `data` in base64. */
export type OverlayChoice = { name: string; data?: string; column?: string };

/** The state of the chrome: the toolbar, panels and dialogs around the canvas. */
export class Chrome {
  readonly answers: AnswerCache;
  readonly side = signal<Side | null>(null);
  readonly hasDrawer = signal(false);
  readonly hasProperties = signal(false);
  readonly dialog = signal<"keys" | "address" | null>(null);
  readonly query = signal("");
  readonly overlay = signal<OverlayChoice | null>(null);
  /** The name of the target profile whose fallbacks are painted, in place of an overlay. */
  readonly target = signal<string | null>(null);
  /** The numbers of the painted overlay, once they have arrived. */
  readonly painted = signal<OverlayNumbers | null>(null);
  readonly showsDefaults = signal(false);
  /** The graph (`Viewer.subject`) whose weights the user has asked to check, however large they are. */
  readonly fullyChecked = signal<string | null>(null);
  /** The area that was opened last. Incrementing `focus` makes it take the keyboard focus again. */
  readonly raised = signal<{ area: Area; focus: number }>({ area: "inspector", focus: 0 });

  readonly open = computed(() => {
    const areas: Area[] = [];
    if (!this.viewer.subject.value) return areas;
    if (this.side.value) areas.push("side");
    if (this.hasDrawer.value) areas.push("drawer");
    if (this.hasProperties.value || this.viewer.stage.selection.value) areas.push("inspector");
    return areas;
  });
  /** The one area that a narrow window has room for. */
  readonly front = computed(() => {
    const { area } = this.raised.value;
    return this.open.value.includes(area) ? area : this.open.value[0];
  });

  constructor(
    readonly viewer: Viewer,
    readonly root: HTMLElement,
    overlay?: string | null,
  ) {
    if (overlay) this.overlay.value = { name: overlay };
    this.answers = new AnswerCache(viewer);
  }

  raise(area: Area): void {
    this.raised.value = { area, focus: this.raised.value.focus + 1 };
  }

  showSide(side: Side): void {
    this.side.value = side;
    this.raise("side");
  }

  showDrawer(): void {
    this.hasDrawer.value = true;
    this.raise("drawer");
  }

  showProperties(): void {
    this.viewer.stage.select(null);
    this.hasProperties.value = true;
    this.raise("inspector");
  }

  close(area: Area): void {
    if (area === "side") this.side.value = null;
    else if (area === "drawer") this.hasDrawer.value = false;
    else {
      this.hasProperties.value = false;
      this.viewer.stage.select(null);
    }
    this.viewer.stage.focus();
  }

  element(area: Area): HTMLElement | null {
    return this.root.querySelector(`.nl-${area}`);
  }

  focusedArea(): Area | undefined {
    return this.open.peek().find((area) => this.element(area)?.matches(":focus-within"));
  }

  /** Whether the area is open and, in a narrow window, not behind another. */
  isInSight(area: Area): boolean {
    return Boolean(this.element(area)?.offsetParent);
  }
}

export const ChromeContext = createContext<Chrome | null>(null);

export function useChrome(): Chrome {
  const chrome = useContext(ChromeContext);
  if (!chrome) throw new Error("A panel is drawn outside App.");
  return chrome;
}

export const useViewer = (): Viewer => useChrome().viewer;

export interface Answer<T> extends Outcome<T> {
  /** Whether a newer answer is still pending. */
  isStale: boolean;
  /** Whether the data is about an earlier revision, so that its ids may mean other parts now. */
  isOutdated: boolean;
}

/**
 * A hook for the answer to a request about the displayed graph, or the one that `params` name. Null sends no request.
 * While a new answer is pending, the last one about the same graph is kept, so that panels do not flicker.
 */
export function useAnswer<Name extends RequestName>(
  name: Name,
  params: ParamsOf<Name> | null,
): Answer<AnswerOf<Name>> {
  const { viewer, answers } = useChrome();
  const address = { ...viewer.graph.address(), ...params };
  const query = viewer.subject.value && params ? answers.find(name, address) : null;
  useLayoutEffect(() => (query ? answers.join(query) : undefined), [query]);

  const outcome = query?.outcome.value as Outcome<AnswerOf<Name>> | null | undefined;
  const [graph, { revision }] = [`${address.model}/${address.graph}`, address];
  const last = useRef({ graph, revision, data: outcome?.data });
  if (outcome || !query || last.current.graph !== graph)
    last.current = { graph, revision, data: outcome?.data };
  const { data, revision: answered } = last.current;
  return { data, error: outcome?.error, isStale: !outcome, isOutdated: answered !== revision };
}
