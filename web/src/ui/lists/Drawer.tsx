import { type Signal, useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer, useViewer } from "../chrome";
import { formatBytes, formatCount, formatExact, formatSum, plural } from "../format";
import { type Matches, matchesIn, useMatches } from "../search/matches";
import { AreaHeader } from "../widgets/Area";
import { Pending, Segments } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { isSelected, selectedNode } from "./selection";
import { Table } from "./Table";
import { layerTable, operatorHaystack, operatorTable, weightHaystack, weightTable } from "./tables";
import { parametersOf, totalOf } from "./totals";

const TABS = ["Layers", "Operators", "Weights"] as const;

interface TabProps {
  filter: Signal<string>;
  tab: Signal<(typeof TABS)[number]>;
}

/** How many rows there are, or what is wrong with the filter. */
function Tally({
  matches,
  count,
  noun,
  more,
}: {
  matches?: Matches;
  count: number;
  noun: string;
  more?: string;
}) {
  const passed = matches?.found ? `${formatExact(matches.found.length)} of ` : "";
  return (
    <small class={`nl-tally nl-clip${matches?.error ? " nl-warning" : ""}`} role="status">
      {matches?.error ?? `${passed}${plural(count, noun)}${more ? ` · ${more}` : ""}`}
    </small>
  );
}

function LayersTab({ filter }: TabProps) {
  const viewer = useViewer();
  const { data, error, isStale } = useAnswer("layers", {});
  // After a reload, matches must wait for the rows that they index.
  const matches = useMatches(filter.value, filter.value !== "" && !isStale);
  const model = useMemo(() => data && layerTable(data), [data]);
  const { found } = matches;
  const sums = useMemo(
    () =>
      data &&
      found &&
      `${formatSum(parametersOf(data, found), formatCount)} parameters · ${formatSum(totalOf(data.macs, found), formatCount)} MACs`,
    [data, found],
  );
  if (!model) return <Pending error={error} />;
  return (
    <>
      <Tally matches={matches} count={model.count} noun="layer" more={sums} />
      <Table
        model={model}
        shown={found}
        current={selectedNode(viewer)}
        onMove={(node) => viewer.graph.reveal({ kind: "node", node })}
      />
    </>
  );
}

function OperatorsTab({ filter, tab }: TabProps) {
  const { data, error } = useAnswer("summary", {});
  const rows = data?.operators;
  const current = useSignal(-1);
  const model = useMemo(() => rows && operatorTable(rows), [rows]);
  const matches = useMemo(
    () => rows && matchesIn(operatorHaystack(rows), filter.value),
    [rows, filter.value],
  );
  if (!rows || !model) return <Pending error={error} />;
  const listLayers = (row: number) => {
    filter.value = `op:"${rows[row].op}"`;
    tab.value = "Layers";
  };
  return (
    <>
      <Tally matches={matches} count={model.count} noun="operator" />
      <Table
        model={model}
        shown={matches?.found}
        current={current.value}
        onMove={(row) => (current.value = row)}
        onPick={listLayers}
      />
    </>
  );
}

function WeightsTab({ filter }: TabProps) {
  const viewer = useViewer();
  const { data: rows, error } = useAnswer("weights", {});
  const model = useMemo(() => rows && weightTable(rows), [rows]);
  const matches = useMemo(() => rows && matchesIn(weightHaystack(rows), filter.value), [rows, filter.value]);
  if (!rows || !model) return <Pending error={error} />;
  const current = rows.findIndex(({ part }) => isSelected(viewer, part));
  const size =
    matches?.found &&
    formatSum(
      totalOf(
        rows.map(({ bytes }) => bytes),
        matches.found,
      ),
      formatBytes,
    );
  const move = (row: number) => rows[row].part && viewer.graph.reveal(rows[row].part);
  return (
    <>
      <Tally matches={matches} count={model.count} noun="weight" more={size} />
      <Table model={model} shown={matches?.found} current={current} onMove={move} />
    </>
  );
}

const CONTENTS: Record<(typeof TABS)[number], (props: TabProps) => ComponentChildren> = {
  Layers: LayersTab,
  Operators: OperatorsTab,
  Weights: WeightsTab,
};

export function Drawer() {
  const holdsOnlyWeights = useAnswer("summary", {}).data?.macs === null;
  const tab: TabProps["tab"] = useSignal(holdsOnlyWeights ? "Weights" : "Layers");
  const filter = useSignal("");
  const Content = CONTENTS[tab.value];
  return (
    <>
      <AreaHeader area="drawer">
        <Segments
          label="Table"
          choices={TABS}
          value={tab.value}
          onChange={(choice) => {
            filter.value = "";
            tab.value = choice;
          }}
        />
        <label class="nl-field">
          <Icon name="search" />
          <input
            aria-label="Filter"
            placeholder={tab.value === "Layers" ? "Filter, like stride=2 macs>10M" : "Filter"}
            spellcheck={false}
            autocomplete="off"
            value={filter.value}
            onInput={(event) => (filter.value = event.currentTarget.value)}
          />
        </label>
      </AreaHeader>
      <Content filter={filter} tab={tab} />
    </>
  );
}
