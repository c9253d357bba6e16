import { useSignal, useSignalEffect } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { CHANGES } from "../engine/signs";
import { GraphCanvas } from "../ui/canvas/GraphCanvas";
import { Chrome, ChromeContext } from "../ui/chrome";
import { Dialogs } from "../ui/floating/Dialogs";
import { Notices } from "../ui/floating/Notices";
import { ZoomBar } from "../ui/floating/ZoomBar";
import { formatExact } from "../ui/format";
import { GraphPicker } from "../ui/toolbar/GraphPicker";
import { MainMenu } from "../ui/toolbar/menus";
import { CommandButton, IconButton, Name, Pending } from "../ui/widgets/controls";
import { diffCommands } from "./commands";
import { DepthPlot } from "./DepthPlot";
import { MatchPanel } from "./MatchPanel";
import type { Pair } from "./pair";
import { RowList } from "./RowList";
import { VerdictBadge } from "./Summary";
import { SIDES, type Side, verdictsOf } from "./sides";
import { Sign } from "./words";
import "../ui/styles";
import "./diff.css";
import "./accuracy.css";

function Pane({ pair, side, chrome }: { pair: Pair; side: Side; chrome: Chrome }) {
  const { viewer } = chrome;
  const [model, name] = [viewer.tabs.current.value, side ? "Right" : "Left"];
  const lead = () => (pair.leader.value = side);
  const handlers = {
    onPointerDownCapture: lead,
    onWheelCapture: lead,
    onFocusIn: lead,
    onPointerEnter: () => (pair.pointed.value = side),
  };
  return (
    <ChromeContext.Provider value={chrome}>
      <section class="nl-pane" aria-label={name} {...handlers}>
        <header class="nl-area-header">
          <h2 class="nl-title">
            <Name>{model?.name}</Name>
            {model?.format && <span class="nl-tag">{model.format}</span>}
          </h2>
          <GraphPicker />
        </header>
        <div class="nl-pane-picture">
          <GraphCanvas
            viewer={viewer}
            id={`graph-${name.toLowerCase()}`}
            label={`The ${name.toLowerCase()} model's graph. Arrow keys move along it; the list has its layers.`}
          />
          {viewer.status.value !== "ready" && (
            <Pending error={viewer.graph.error.value ?? undefined}>Laying out…</Pending>
          )}
          <Notices />
        </div>
        {viewer.busy.value && viewer.status.value === "ready" && (
          <div class="nl-busy" role="progressbar" aria-label="Working" />
        )}
      </section>
    </ChromeContext.Provider>
  );
}

/** The diff's verdict and the count of each kind of change. The counts also serve as the key to the signs. */
function Tally({ pair }: { pair: Pair }) {
  const counts = useMemo(() => {
    const verdicts = pair.rows.flatMap(verdictsOf);
    return CHANGES.map((change) => ({ change, count: verdicts.filter((each) => each === change).length }));
  }, [pair]);
  return (
    <button type="button" class="nl-totals" title="Click for the summary" onClick={() => pair.choose(null)}>
      <VerdictBadge verdict={pair.comparison.verdict} />
      {counts
        .filter(({ count }) => count)
        .map(({ change, count }) => (
          <span key={change} class="nl-count">
            <Sign verdict={change} />
            <b>{formatExact(count)}</b>{" "}
            <span class="nl-noun">{change === "suspect" ? "losing accuracy" : change}</span>
          </span>
        ))}
    </button>
  );
}

function Stepper({ pair }: { pair: Pair }) {
  const { stops, chosen } = pair;
  if (!stops.length) return null;
  const place = stops.indexOf(chosen.value ?? -1) + 1;
  return (
    <>
      <CommandButton id="previous-difference" icon="up" />
      <small class="nl-place" aria-live="polite">
        {place ? formatExact(place) : "–"} of {formatExact(stops.length)}
      </small>
      <CommandButton id="next-difference" icon="down" />
    </>
  );
}

export function DiffApp({ pair, root, onClose }: { pair: Pair; root: HTMLElement; onClose?(): void }) {
  const chromes = useMemo(() => pair.viewers.map((viewer) => new Chrome(viewer, root)), [pair, root]);
  const { run } = pair.comparison;
  /** A narrow window has room for the list or for the details. */
  const showsList = useSignal(false);
  useLayoutEffect(() => {
    for (const chrome of chromes) chrome.viewer.commands.add(diffCommands(pair, chrome));
  }, [pair, chromes]);
  useSignalEffect(() => {
    if (!chromes.filter(({ raised }) => raised.value.focus).length) return;
    showsList.value = true;
    requestAnimationFrame(() => root.querySelector<HTMLInputElement>(".nl-matches input")?.select());
  });
  return (
    <ChromeContext.Provider value={chromes[pair.leader.value]}>
      <div class={`nl-app nl-diff${showsList.value ? " nl-shows-list" : ""}`}>
        <header class="nl-toolbar">
          <MainMenu />
          <Tally pair={pair} />
          <div class="nl-tools">
            <Stepper pair={pair} />
            <span class="nl-wide-only">
              <CommandButton id="plot" icon="plot" />
              <CommandButton id="link-panes" icon="link" />
            </span>
            <span class="nl-narrow-only">
              <IconButton
                icon="outline"
                label="List"
                pressed={showsList.value}
                onClick={() => (showsList.value = !showsList.value)}
              />
            </span>
            {onClose && (
              <button type="button" class="nl-button nl-close-diff" onClick={onClose}>
                Close the diff
              </button>
            )}
          </div>
        </header>
        <div class={`nl-diff-body${run ? " nl-has-run" : ""}`}>
          <div class={`nl-panes${pair.viewers[0].preferences.toggles.value.horizontal ? " nl-stacked" : ""}`}>
            {SIDES.map((side) => (
              <Pane key={side} pair={pair} side={side} chrome={chromes[side]} />
            ))}
            <ZoomBar />
          </div>
          {run && pair.hasRatios && <DepthPlot pair={pair} run={run} />}
          <RowList pair={pair} onPick={() => (showsList.value = false)} />
          <MatchPanel pair={pair} />
        </div>
        <Dialogs hasSearch={false} />
      </div>
    </ChromeContext.Provider>
  );
}
