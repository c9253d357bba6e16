import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Command, isEnabled } from "../../state/commands";
import { useChrome, useViewer } from "../chrome";
import { EXAMPLES } from "../search/syntax";
import { IconButton, Keys } from "../widgets/controls";
import { AddressForm } from "./Start";

const SECTIONS: [Command["section"], string][] = [
  ["Differences", "Differences"],
  ["View", "View"],
  ["Navigate", "Navigate"],
  ["Find", "Panels"],
  ["Groups", "Groups"],
  ["File", "File"],
];

function Dialog({
  title,
  kind,
  children,
}: {
  title: string;
  kind: string;
  children(close: () => void): ComponentChildren;
}) {
  const { dialog } = useChrome();
  const element = useRef<HTMLDialogElement>(null);
  const close = () => element.current?.close();
  useLayoutEffect(() => {
    element.current?.showModal();
    element.current?.querySelector<HTMLElement>("[data-focus]")?.focus();
  }, []);
  return (
    <dialog
      ref={element}
      class={`nl-dialog ${kind}`}
      aria-label={title}
      onClose={() => (dialog.value = null)}
      onClick={({ target, currentTarget }) => target === currentTarget && close()}
      onKeyDown={(event) => event.stopPropagation()}
    >
      <header class="nl-area-header">
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </header>
      {children(close)}
    </dialog>
  );
}

function KeySheet({ hasSearch }: { hasSearch: boolean }) {
  const latest = new Map(useViewer().commands.all.value.map((command) => [command.id, command]));
  const commands = [...latest.values()].filter(
    (command) => command.keys.length && (command.section !== "File" || isEnabled(command)),
  );
  return (
    <div class="nl-scroll" tabIndex={-1} data-focus>
      <div class="nl-key-columns">
        {SECTIONS.map(([section, title]) => {
          const listed = commands.filter((command) => command.section === section);
          return listed.length ? (
            <section key={section}>
              <h3>{title}</h3>
              {listed.map(({ id, title, keys }) => (
                <p key={id}>
                  {title} <Keys keys={keys[0]} />
                </p>
              ))}
            </section>
          ) : null;
        })}
        {hasSearch && (
          <section class="nl-syntax">
            <h3>Search</h3>
            {EXAMPLES.map(([query, meaning]) => (
              <p key={query}>
                <code>{query}</code> <small>{meaning}</small>
              </p>
            ))}
          </section>
        )}
      </div>
    </div>
  );
}

export function Dialogs({ hasSearch = true }) {
  switch (useChrome().dialog.value) {
    case "keys":
      return (
        <Dialog title={hasSearch ? "Keys and search syntax" : "Keys"} kind="nl-key-sheet">
          {() => <KeySheet hasSearch={hasSearch} />}
        </Dialog>
      );
    case "address":
      return (
        <Dialog title="Open an address" kind="nl-ask">
          {(close) => <AddressForm onDone={close} />}
        </Dialog>
      );
    default:
      return null;
  }
}
