import type { ComponentChildren } from "preact";
import { isEnabled } from "../../state/commands";
import { categoryColour } from "../../theme";
import { useViewer } from "../chrome";
import { keyCaps } from "../keys";
import { Icon, type IconName } from "./Icon";

interface IconButtonProps {
  icon: IconName;
  label: string;
  onClick(): void;
  keys?: string;
  pressed?: boolean;
  disabled?: boolean;
}

export function IconButton({ icon, label, onClick, keys, pressed, disabled }: IconButtonProps) {
  return (
    <button
      type="button"
      class="nl-tool"
      aria-label={label}
      aria-pressed={pressed}
      title={keys ? `${label} (${keyCaps(keys).join("+")})` : label}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}

export function CommandButton({ id, icon, onClick }: { id: string; icon: IconName; onClick?(): void }) {
  const command = useViewer().commands.find(id);
  if (!command) return null;
  return (
    <IconButton
      icon={icon}
      label={command.title}
      keys={command.keys[0]}
      pressed={command.checked?.()}
      disabled={!isEnabled(command)}
      onClick={onClick ?? (() => command.run())}
    />
  );
}

export function Keys({ keys }: { keys: string }) {
  return (
    <span class="nl-keys">
      {keyCaps(keys).map((cap) => (
        <kbd key={cap}>{cap}</kbd>
      ))}
    </span>
  );
}

/** A name on one line. Names differ most at their ends, so a long one is cut at its start. */
export function Name({ children, class: kind = "" }: { children?: string; class?: string }) {
  return (
    <span class={`nl-clip nl-tail ${kind}`} title={children}>
      <bdi>{children}</bdi>
    </span>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return (
    <span
      class="nl-swatch"
      style={{ background: categoryColour(useViewer().preferences.palette.value, colour) }}
    />
  );
}

interface SegmentsProps<T> {
  label: string;
  choices: readonly T[];
  value: T;
  onChange(value: T): void;
}

export function Segments<T extends string>({ label, choices, value, onChange }: SegmentsProps<T>) {
  return (
    <fieldset class="nl-segments" aria-label={label}>
      {choices.map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choice}
        </button>
      ))}
    </fieldset>
  );
}

/** A spinner for a pending answer, or the error of a failed one. */
export function Pending({ error, children }: { error?: string; children?: ComponentChildren }) {
  if (error) return <Callout severity="error">{error}</Callout>;
  return (
    <p class="nl-pending" role="status">
      <span class="nl-spinner" />
      {children ?? "Working…"}
    </p>
  );
}

export function Callout({
  severity,
  children,
}: {
  severity: "error" | "warning" | "info";
  children: ComponentChildren;
}) {
  return (
    <div class={`nl-callout nl-${severity}`} role={severity === "error" ? "alert" : undefined}>
      <Icon name={severity} />
      <div>{children}</div>
    </div>
  );
}
