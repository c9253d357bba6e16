import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useChrome } from "../chrome";
import { keyCaps } from "../keys";
import { Icon } from "./Icon";

const TOOLBAR_ROOM = 52;

export interface MenuItem {
  title: string;
  run?(): void;
  /** A submenu, which replaces the current list when it is opened. */
  submenu?: MenuItem[][];
  hint?: string;
  indent?: number;
  keys?: string;
  checked?: boolean;
  isRadio?: boolean;
}

function Item({ item, onPick }: { item: MenuItem; onPick(): void }) {
  const role = item.checked === undefined ? "menuitem" : item.isRadio ? "menuitemradio" : "menuitemcheckbox";
  const state = {
    role,
    "aria-checked": item.checked,
    "aria-haspopup": item.submenu ? "menu" : undefined,
  } as const;
  return (
    <button
      type="button"
      {...state}
      tabIndex={-1}
      onClick={onPick}
      onPointerMove={(event) => event.currentTarget.focus({ preventScroll: true })}
    >
      <span class="nl-tick">{item.checked && <Icon name="check" />}</span>
      <span class="nl-clip nl-tail" style={{ paddingLeft: `${item.indent ?? 0}em` }}>
        <bdi>{item.title}</bdi>
      </span>
      <small aria-hidden="true">{item.keys ? keyCaps(item.keys).join("+") : item.hint}</small>
      {item.submenu && <Icon name="right" />}
    </button>
  );
}

function List({ label, sections, close }: { label: string; sections(): MenuItem[][]; close(): void }) {
  const element = useRef<HTMLDivElement>(null);
  const { root } = useChrome();
  const opened = useSignal<MenuItem | null>(null);
  const items = () => [...(element.current?.querySelectorAll("button") ?? [])];
  useLayoutEffect(() => {
    const chosen = items().find((item) => item.matches("[role=menuitemradio][aria-checked=true]"));
    (chosen ?? items()[opened.value ? 1 : 0])?.focus();
  }, [opened.value]);

  const onKeyDown = (event: KeyboardEvent) => {
    const all = items();
    const at = all.indexOf(event.target as HTMLButtonElement);
    const places: Record<string, number> = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 };
    if (event.key in places) all.at(places[event.key] % all.length)?.focus();
    else if (event.key === "ArrowRight" && all[at]?.ariaHasPopup) all[at].click();
    else if (event.key === "ArrowLeft") opened.value = null;
    else if (event.key === "Escape" || event.key === "Tab") close();
    else if (/^\w$/.test(event.key) && !event.ctrlKey && !event.metaKey) {
      const inTurn = [...all.slice(at + 1), ...all];
      inTurn.find((item) => item.textContent?.toLowerCase().startsWith(event.key))?.focus();
    } else return;
    event.preventDefault();
  };
  const pick = (item: MenuItem) => {
    if (item.submenu) opened.value = item;
    else {
      close();
      item.run?.();
    }
  };
  const shown = (opened.value?.submenu ?? sections()).filter((section) => section.length);
  return (
    <div
      ref={element}
      class="nl-menu"
      style={{ maxHeight: `${root.clientHeight - TOOLBAR_ROOM}px` }}
      role="menu"
      aria-label={opened.value?.title ?? label}
      onKeyDown={onKeyDown}
    >
      {opened.value && (
        <button
          type="button"
          role="menuitem"
          tabIndex={-1}
          class="nl-menu-back"
          onClick={() => (opened.value = null)}
        >
          <Icon name="left" />
          {opened.value.title}
        </button>
      )}
      {shown.map((section, place) => [
        (place > 0 || opened.value) && <hr key={place} />,
        section.map((item, index) => (
          <Item key={`${place} ${index}`} item={item} onPick={() => pick(item)} />
        )),
      ])}
    </div>
  );
}

interface MenuProps {
  label: string;
  /** The menu's items. It is called only while the menu is open. */
  sections(): MenuItem[][];
  children: ComponentChildren;
  class?: string;
  disabled?: boolean;
}

export function Menu({ label, sections, children, disabled, class: kind = "" }: MenuProps) {
  const isOpen = useSignal(false);
  const button = useRef<HTMLButtonElement>(null);
  const close = () => {
    isOpen.value = false;
    button.current?.focus();
  };
  return (
    <div class={`nl-menu-anchor ${kind}`}>
      <button
        ref={button}
        type="button"
        class="nl-tool"
        aria-label={label}
        title={label}
        aria-haspopup="menu"
        aria-expanded={isOpen.value}
        disabled={disabled}
        onClick={() => (isOpen.value = !isOpen.value)}
      >
        {children}
      </button>
      {isOpen.value && <div class="nl-shield" aria-hidden="true" onClick={close} />}
      {isOpen.value && <List label={label} sections={sections} close={close} />}
    </div>
  );
}
