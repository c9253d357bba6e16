/** What the pages that have a window to themselves share. */

import "./whole-page.css";

/** What Python put into the page. */
export function pageData<T>(): T {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

export function setFragment(fragment: string): void {
  try {
    history.replaceState(null, "", `#${fragment}`);
  } catch {
    // A page in a frame may have no address of its own.
  }
}
