/** What the pages that have a window to themselves share. */

import { effect } from "@preact/signals";
import "./whole-page.css";

/** What Python put into the page. */
export function pageData<T>(): T {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/** An effect that ends with `lifetime`. */
export function watch(lifetime: AbortSignal, run: Parameters<typeof effect>[0]): void {
  lifetime.addEventListener("abort", effect(run));
}

function changeHistory(change: () => void): void {
  try {
    change();
  } catch {
    // A page in a frame may have no address of its own.
  }
}

export const setFragment = (fragment: string) =>
  changeHistory(() => history.replaceState(null, "", `#${fragment}`));

/** Makes the present address one that the browser's Back returns to. */
export const addHistoryEntry = () => changeHistory(() => history.pushState(null, ""));
