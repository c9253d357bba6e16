/** The components that the inspector's panels share. */

import { useSignal } from "@preact/signals";
import { type ComponentChildren, Fragment } from "preact";
import type { Costly, Fact, Link, OperatorCount } from "../../protocol";
import { copyText } from "../../state/canvas-commands";
import { useChrome, useViewer } from "../chrome";
import { formatCount, formatExact } from "../format";
import { hovering } from "../lists/selection";
import { AreaHeader } from "../widgets/Area";
import { CommandButton, IconButton, Name, Pending, Swatch } from "../widgets/controls";

const FEW = 8;
const LONG_TEXT = 160;

interface SheetProps {
  /** The panel's heading, such as an operator's name or "Connection". */
  kind: string;
  name?: string;
  colour?: string;
  tools?: ComponentChildren;
  state: { data?: unknown; error?: string; isStale: boolean };
  children?: ComponentChildren;
}

export function Sheet({ kind, name, colour, tools, state, children }: SheetProps) {
  const viewer = useViewer();
  return (
    <>
      <AreaHeader area="inspector">
        {colour && <Swatch colour={colour} />}
        <h2 class="nl-clip" title={kind}>
          {kind}
        </h2>
        {tools}
      </AreaHeader>
      <div
        class={`nl-scroll nl-sheet${state.data && state.isStale ? " nl-stale" : ""}`}
        aria-busy={state.isStale}
      >
        {name && (
          <div class="nl-name">
            <b>{name}</b>
            <IconButton
              icon="copy"
              label="Copy the name"
              onClick={() => copyText(viewer.notices, name, `Copied ${name}`)}
            />
          </div>
        )}
        {state.data ? children : <Pending error={state.error} />}
      </div>
    </>
  );
}

/** The buttons that trace from the selection. */
export function TraceButtons() {
  return (
    <>
      <CommandButton id="trace-upstream" icon="upstream" />
      <CommandButton id="trace-downstream" icon="downstream" />
    </>
  );
}

export function Section({
  title,
  tools,
  children,
}: {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="nl-section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function TextButton({ onClick, children }: { onClick(): void; children: ComponentChildren }) {
  return (
    <button type="button" class="nl-text-button" onClick={onClick}>
      {children}
    </button>
  );
}

export function LongText({ text }: { text: string }) {
  const isWhole = useSignal(false);
  if (text.length <= LONG_TEXT) return <>{text}</>;
  return (
    <>
      {isWhole.value ? text : `${text.slice(0, LONG_TEXT - 40)}…`}{" "}
      <TextButton onClick={() => (isWhole.value = !isWhole.value)}>
        {isWhole.value ? "less" : "more"}
      </TextButton>
    </>
  );
}

export function Facts({ title, facts }: { title?: string; facts: Fact[] }) {
  if (!facts.length) return null;
  const list = (
    <dl class="nl-facts">
      {facts.map(([label, text]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            <LongText text={text} />
          </dd>
        </div>
      ))}
    </dl>
  );
  return title ? <Section title={title}>{list}</Section> : list;
}

export interface Tile {
  label: string;
  text: string;
  /** The figure in full, or its share of the model's. */
  note?: string;
  exact?: string;
  isFormula?: boolean;
}

/** A formula that wraps between terms. Each argument of a "max(…)" gets its own lines. */
function Formula({ text }: { text: string }) {
  const [, bound, inner] = /^(≥ )?max\((.*)\)$/.exec(text) ?? [];
  return (
    <>
      {inner && <small>{bound ? "At least the largest of:" : "The largest of:"}</small>}
      {(inner?.split(", ") ?? [text]).map((formula) => (
        <p key={formula}>
          {formula.split(/ (?=[+−] )/).map((term) => (
            <Fragment key={term}>
              <span>{term}</span>{" "}
            </Fragment>
          ))}
        </p>
      ))}
    </>
  );
}

export function Tiles({ tiles }: { tiles: Tile[] }) {
  return (
    <dl class="nl-tiles">
      {tiles.map(({ label, text, note, exact, isFormula }) => (
        <div key={label} title={exact} class={isFormula ? "nl-formula" : undefined}>
          <dt>{label}</dt>
          <dd>
            {isFormula ? <Formula text={text} /> : <b>{text}</b>} {note && <small>{note}</small>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function LinkRow({
  link: { part, label, name, detail, colour },
  share,
}: {
  link: Link;
  share?: number;
}) {
  const chrome = useChrome();
  const { viewer } = chrome;
  const follow = () => {
    if (!part) return;
    viewer.stage.hover.value = null;
    // A weight's layer is already in view, and going to it again would only shake the picture.
    if (part.kind === "tensor") viewer.stage.select(part);
    else viewer.graph.reveal(part);
    chrome.raise("inspector");
  };
  return (
    <button type="button" class="nl-link" disabled={!part} onClick={follow} {...hovering(viewer, part)}>
      {share !== undefined && <i style={{ width: `${100 * share}%` }} />}
      {colour && <Swatch colour={colour} />}
      {label && <small class="nl-port">{label}</small>}
      <Name>{name}</Name>
      <small>{detail}</small>
    </button>
  );
}

interface FewProps<T> {
  title: string;
  note?: string;
  items: T[];
  row(item: T): ComponentChildren;
}

/** A section that shows its first few rows, and the rest on demand. */
function Few<T>({ title, note, items, row }: FewProps<T>) {
  const showsAll = useSignal(false);
  if (!items.length) return null;
  const isCut = !showsAll.value && items.length > FEW + 2;
  return (
    <Section title={title}>
      {note && <p class="nl-summary">{note}</p>}
      {(isCut ? items.slice(0, FEW) : items).map(row)}
      {isCut && (
        <TextButton onClick={() => (showsAll.value = true)}>
          {formatExact(items.length - FEW)} more
        </TextButton>
      )}
    </Section>
  );
}

export function Links({ title, links }: { title: string; links: Link[] }) {
  return <Few title={title} items={links} row={(link) => <LinkRow link={link} />} />;
}

/** The layers with the most MACs. Formulas are ranked by their values at the sizes `rankedAt`. */
export function Costliest({ layers, rankedAt }: { layers: Costly[]; rankedAt?: string }) {
  const row = (layer: Costly) => (
    <LinkRow
      link={{ ...layer, detail: `${formatCount(layer.macs[0])} MACs` }}
      share={layer.macs[0] / layers[0].macs[0]}
    />
  );
  const note = layers.some(({ macs }) => macs[2]) && rankedAt ? `At ${rankedAt}.` : undefined;
  return <Few title="Costliest layers" note={note} items={layers} row={row} />;
}

export function OperatorCounts({ operators }: { operators: OperatorCount[] }) {
  const chrome = useChrome();
  const find = (op: string) => {
    chrome.query.value = `op:"${op}"`;
    chrome.showSide("search");
  };
  const row = ({ op, colour, count }: OperatorCount) => (
    <button type="button" class="nl-link" title={`Find all ${op} layers`} onClick={() => find(op)}>
      <i style={{ width: `${(100 * count) / operators[0].count}%` }} />
      <Swatch colour={colour} />
      <Name>{op}</Name>
      <small>{formatExact(count)}</small>
    </button>
  );
  return <Few title="Operators" items={operators} row={row} />;
}
