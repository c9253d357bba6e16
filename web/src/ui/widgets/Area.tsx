import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Area as AreaName, useChrome } from "../chrome";
import { IconButton } from "./controls";

const SMALLEST = 180;
const KEY_STEPS: Record<string, number> = { ArrowLeft: -24, ArrowUp: -24, ArrowRight: 24, ArrowDown: 24 };

/** The handle that resizes an area. The size is stored on the viewer's element, so it survives closing the area. */
function Grip({ area }: { area: AreaName }) {
  const chrome = useChrome();
  const { root } = chrome;
  const isHorizontal = area === "drawer";
  const percent = useSignal(30);
  const grow = (towardsEnd: number) => {
    const box = chrome.element(area)?.getBoundingClientRect();
    if (!box) return;
    const [size, room] = isHorizontal ? [box.height, root.clientHeight] : [box.width, root.clientWidth];
    const wanted = Math.max(SMALLEST, size + (area === "side" ? towardsEnd : -towardsEnd));
    root.style.setProperty(`--nl-${area}-size`, `${wanted}px`);
    percent.value = Math.round((100 * wanted) / room);
  };
  return (
    <hr
      class="nl-grip"
      tabIndex={0}
      aria-label="Resize the panel"
      aria-orientation={isHorizontal ? "horizontal" : "vertical"}
      aria-valuenow={percent.value}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={({ currentTarget, pointerId, clientX, clientY }) => {
        if (!currentTarget.hasPointerCapture(pointerId)) return;
        const { x, y, width, height } = currentTarget.getBoundingClientRect();
        grow(isHorizontal ? clientY - y - height / 2 : clientX - x - width / 2);
      }}
      onKeyDown={({ key }) => key in KEY_STEPS && grow(KEY_STEPS[key])}
    />
  );
}

/** One of the three panels around the canvas. When raised, it focuses its `data-focus` element, or else itself. */
export function Area({
  area,
  label,
  children,
}: {
  area: AreaName;
  label: string;
  children: ComponentChildren;
}) {
  const chrome = useChrome();
  const element = useRef<HTMLElement>(null);
  const raised = chrome.raised.value;
  useLayoutEffect(() => {
    if (raised.area !== area || !raised.focus) return;
    const target = element.current?.querySelector<HTMLElement>("[data-focus]") ?? element.current;
    target?.focus({ preventScroll: true });
    if (target instanceof HTMLInputElement) target.select();
  }, [raised, area]);
  const behind = chrome.front.value === area ? "" : " nl-behind";
  return (
    <aside ref={element} class={`nl-area nl-${area}${behind}`} aria-label={label} tabIndex={-1}>
      {children}
      <Grip area={area} />
    </aside>
  );
}

export function AreaHeader({ area, children }: { area: AreaName; children: ComponentChildren }) {
  const chrome = useChrome();
  return (
    <header class="nl-area-header">
      {children}
      <IconButton icon="close" label="Close" keys="Escape" onClick={() => chrome.close(area)} />
    </header>
  );
}

/** Focuses a list that is rendered after its area was raised, if the area itself still has the focus. */
export function useLateFocus(element: { current: HTMLElement | null }): void {
  useLayoutEffect(() => {
    if (element.current?.closest(".nl-area:focus")) element.current.focus({ preventScroll: true });
  }, [element]);
}
