/** Helpers for the carriers that fill a whole browser window. */

import "./whole-page.css";

/** The JSON data that Python has embedded in the page. */
export function pageData<T>(): T {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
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

/** Adds the current URL to the history, so that the browser's Back returns to it. */
export const addHistoryEntry = () => changeHistory(() => history.pushState(null, ""));
