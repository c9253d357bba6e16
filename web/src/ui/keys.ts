import { type Command, isEnabled } from "../state/commands";
import type { Viewer } from "../state/viewer";

const isApple = () => /Mac|iPhone|iPad/.test(navigator.platform);

const SYMBOLS: Record<string, string> = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  Escape: "Esc",
};

/** A command's key as this platform writes it: "Mod+ArrowUp" gives ["Ctrl", "↑"]. */
export function keyCaps(keys: string): string[] {
  const names: Record<string, string> = isApple()
    ? { ...SYMBOLS, Mod: "⌘", Alt: "⌥", Shift: "⇧" }
    : { ...SYMBOLS, Mod: "Ctrl" };
  return keys.split(/\+(?=.)/).map((key) => names[key] ?? key);
}

function keysOf(event: KeyboardEvent): string {
  const mod = isApple() ? event.metaKey : event.ctrlKey;
  // Option on macOS and non-Latin layouts turn letters into other characters.
  const byPlace = mod && event.code.startsWith("Key") && !/^[a-z]$/i.test(event.key);
  const key = byPlace ? event.code.slice(3) : event.key === " " ? "Space" : event.key;
  const isSign = key.length === 1 && !/[a-z]/i.test(key);
  return [
    mod && "Mod",
    event.altKey && "Alt",
    event.shiftKey && !isSign && "Shift",
    key.length === 1 ? key.toUpperCase() : key,
  ]
    .filter(Boolean)
    .join("+");
}

/** Whether the focused control has its own use for these keys. */
function belongsToControl(keys: string, target: Element): boolean {
  if (target.closest("input, textarea, select, [contenteditable]")) {
    return keys !== "Escape" && (!keys.startsWith("Mod+") || /^Mod\+[ACVXZ]$/.test(keys));
  }
  return (
    (keys === "Space" || keys === "Enter") &&
    target.closest("button, a, summary, [role]:not(canvas)") !== null
  );
}

/** Whether an element is a toolbar, tab or zoom button, which has no use for keys once it has been clicked. */
const isToolButton = (element: Element) =>
  element.matches(":is(.nl-toolbar, .nl-tabs, .nl-zoom) button:not([aria-expanded=true], [role^=menuitem])");

/** Runs the newest enabled command that has the pressed keys. */
function dispatchKey(event: KeyboardEvent, commands: Command[]): void {
  const target = event.target;
  if (event.defaultPrevented || !event.key || !(target instanceof Element)) return;
  const keys = keysOf(event);
  const onCanvas =
    target.matches("canvas, body, .netloupe") || (keys.startsWith("Arrow") && isToolButton(target));
  if (!onCanvas && belongsToControl(keys, target)) return;
  const command = commands.findLast(
    (each) => each.keys.includes(keys) && (onCanvas || !each.canvasOnly) && isEnabled(each),
  );
  if (!command) return;
  event.preventDefault();
  event.stopPropagation();
  command.run();
}

/** Sends the key presses of `source` to a viewer, and returns the focus to its canvas after a toolbar click. */
export function listenToKeys(
  root: HTMLElement,
  source: HTMLElement | Document,
  viewer: () => Viewer,
  signal: AbortSignal,
): void {
  source.addEventListener(
    "keydown",
    (event) => dispatchKey(event as KeyboardEvent, viewer().commands.all.value),
    { signal },
  );
  root.addEventListener(
    "click",
    ({ detail }) => {
      const focused = (root.getRootNode() as Document | ShadowRoot).activeElement;
      // A click made with the keyboard has a `detail` of 0, and leaves the focus where it is.
      if (detail && focused && isToolButton(focused)) viewer().stage.focus();
    },
    { signal },
  );
}
