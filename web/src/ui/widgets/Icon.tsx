const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.4 10.4l3.3 3.3",
  outline: "M2.5 3.5h8M4 6v6.5h2M4 8h2M8.5 8h5M8.5 12.5h5",
  table:
    "M3.5 2.75h9a1.5 1.5 0 0 1 1.5 1.5v7.5a1.5 1.5 0 0 1-1.5 1.5h-9a1.5 1.5 0 0 1-1.5-1.5v-7.5a1.5 1.5 0 0 1 1.5-1.5M2 6.25h12M2 9.75h12M6 6.25v7",
  overlay: "M8 1.75c2 2.5 4.5 5 4.5 8a4.5 4.5 0 0 1-9 0c0-3 2.5-5.5 4.5-8M8 12a2.25 2.25 0 0 0 2.25-2.25",
  info: `${RING}M8 7.5v3.5M8 5v.1`,
  help: `${RING}M6.2 6.3a1.85 1.85 0 1 1 2.7 1.7c-.6.3-.9.6-.9 1.1M8 11.3v.1`,
  error: `${RING}M6 6l4 4M10 6l-4 4`,
  warning: "M8 2.25l6.25 11H1.75zM8 6.75v2.75M8 11.4v.1",
  sound: `${RING}M5.5 8.2l1.8 1.8l3.2-3.7`,
  check: "M3.5 8.5l3 3l6-7",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  left: "M10 4L6 8l4 4",
  right: "M6 4l4 4l-4 4",
  down: "M4 6l4 4l4-4",
  up: "M4 10l4-4l4 4",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  save: "M8 2.5v7.5M5 7.25l3 3l3-3M3 13.25h10",
  link: "M6.75 9.25l2.5-2.5M7.25 4.5l1-1a3 3 0 0 1 4.25 4.25l-1 1M8.75 11.5l-1 1a3 3 0 0 1-4.25-4.25l1-1",
  lock: "M4.25 7h7.5a1 1 0 0 1 1 1v4.5a1 1 0 0 1-1 1h-7.5a1 1 0 0 1-1-1V8a1 1 0 0 1 1-1M5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  plot: "M2.5 2.5v11h11M5 5l2.5 1l2 4.5l4-1.5",
  upstream: "M8 13.5v-11M4 6.5l4-4l4 4",
  downstream: "M8 2.5v11M4 9.5l4 4l4-4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`nl-icon nl-icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

/** A loupe over three joined layers. */
export function Logo() {
  return (
    <svg class="nl-logo" viewBox="0 0 48 48" aria-hidden="true">
      <circle cx="21" cy="21" r="17" stroke-width="3" />
      <path d="M34 34l10 10" stroke-width="5" />
      <path d="M21 15c0 6-6.5 4-6.5 10M21 15c0 6 6.5 4 6.5 10" stroke-width="1.6" />
      <path d="M17 11.5h8v3.5h-8zM11.5 25h6v3.5h-6zM24.5 25h6v3.5h-6z" stroke-width="2" fill="currentColor" />
    </svg>
  );
}
