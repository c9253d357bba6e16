import { computed, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import type { Viewer } from "../store/types";
import type { Params } from "../transport";
import type { Answers, OverlayAnswer } from "./answers";
import { type Outcome, Requests } from "./requests";

export type Side = "search" | "outline" | "findings";
export type Area = "side" | "drawer" | "inspector";

/** A built-in overlay or that of the command line by its name, or a file that the user has picked, in base64. */
export type OverlayChoice = { name: string; data?: string };

/** The state of all that surrounds the canvas. */
export class Chrome {
  readonly requests: Requests;
  readonly side = signal<Side | null>(null);
  readonly hasDrawer = signal(false);
  readonly hasProperties = signal(false);
  readonly dialog = signal<"keys" | "address" | null>(null);
  readonly query = signal("");
  readonly overlay = signal<OverlayChoice | null>(null);
  /** The numbers of that overlay, once they have arrived. */
  readonly painted = signal<OverlayAnswer | null>(null);
  readonly showsDefaults = signal(false);
  /** The subject whose weights the user has asked to have checked, however large. */
  readonly fullyChecked = signal<string | null>(null);
  /** The area opened last, and a count that tells it to take the focus again. */
  readonly raised = signal<{ area: Area; focus: number }>({ area: "inspector", focus: 0 });

  readonly open = computed(() => {
    const areas: Area[] = [];
    if (!this.viewer.subject.value) return areas;
    if (this.side.value) areas.push("side");
    if (this.hasDrawer.value) areas.push("drawer");
    if (this.hasProperties.value || this.viewer.selection.value) areas.push("inspector");
    return areas;
  });
  /** The one area that a narrow window has room for. */
  readonly front = computed(() => {
    const { area } = this.raised.value;
    return this.open.value.includes(area) ? area : this.open.value[0];
  });

  constructor(
    readonly viewer: Viewer,
    overlay?: string | null,
  ) {
    if (overlay) this.overlay.value = { name: overlay };
    this.requests = new Requests(viewer);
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
    this.viewer.select(null);
    this.hasProperties.value = true;
    this.raise("inspector");
  }

  close(area: Area): void {
    if (area === "side") this.side.value = null;
    else if (area === "drawer") this.hasDrawer.value = false;
    else {
      this.hasProperties.value = false;
      this.viewer.select(null);
    }
    this.viewer.focusCanvas();
  }

  element(area: Area): HTMLElement | null {
    return this.viewer.root.querySelector(`.nl-${area}`);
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

/**
 * The answer to a request about the graph on show; null params ask nothing. While another answer is on
 * its way, the last one about the same graph stays, marked as stale, so that panels do not flicker.
 */
export function useAnswer<Name extends keyof Answers>(
  name: Name,
  params: Params | null = {},
): Outcome<Answers[Name]> & { isStale: boolean } {
  const { viewer, requests } = useChrome();
  const subject = viewer.subject.value;
  const request = subject && params ? requests.find(subject, `${name} ${JSON.stringify(params)}`) : null;
  useLayoutEffect(() => (request && params ? requests.join(request, name, params) : undefined), [request]);

  const outcome = request?.outcome.value as Outcome<Answers[Name]> | null | undefined;
  const graph = `${viewer.model.peek()?.id}/${viewer.graph.peek()}`;
  const last = useRef<{ graph: string; data?: Answers[Name] }>({ graph });
  if (outcome || !request || last.current.graph !== graph) last.current = { graph, data: outcome?.data };
  return { data: last.current.data, error: outcome?.error, isStale: !outcome };
}
