import type { Fact, Sum, Summary } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { formatBytes, formatCount, formatExact, formatSum, plural } from "../format";
import { Callout } from "../widgets/controls";
import { Costliest, Facts, LinkRow, Links, OperatorCounts, Section, Sheet, type Tile, Tiles } from "./blocks";
import { SizeForm } from "./SizeForm";

const CLASS_NAMES: Record<string, string> = {
  learned: "Learned",
  statistics: "Running statistics",
  quantization: "Quantisation",
  constants: "Constants",
};

function totalTiles({ parameters, macs, batch, weightBytes, peak }: Summary): Tile[] {
  const tile = (label: string, sum: Sum | null, format: typeof formatCount): Tile[] =>
    sum ? [{ label, text: formatSum(sum, format), exact: formatSum(sum, formatExact) }] : [];
  return [
    ...tile("Parameters", parameters, formatCount),
    ...tile(batch ? `MACs at batch ${batch}` : "MACs", macs, formatCount),
    ...tile("Weights", weightBytes, formatBytes),
    ...tile("Peak activations", peak, formatBytes),
  ];
}

function graphFacts({
  layers,
  tensors,
  parameters,
  parameterClasses,
  macs,
  macsPerSample,
  batch,
}: Summary): Fact[] {
  const facts: Fact[] = [
    ["Layers", formatExact(layers)],
    ["Weight tensors", formatExact(tensors)],
    ["Parameters", formatSum(parameters, formatExact)],
  ];
  for (const [name, count] of parameterClasses.length > 1 ? parameterClasses : []) {
    facts.push([`– ${CLASS_NAMES[name]}`, formatExact(count)]);
  }
  if (macs) facts.push(["MACs", formatSum(macs, formatExact)]);
  if (macs && macsPerSample && batch !== 1)
    facts.push(["– For one sample", formatSum([macsPerSample, macs[1]], formatExact)]);
  return facts;
}

export function ModelPanel() {
  const viewer = useViewer();
  const state = useAnswer("summary", {});
  const summary = state.data;
  const model = viewer.tabs.current.value;
  if (!summary) return <Sheet kind="Model" name={model?.name} state={state} />;
  const graphName = viewer.stage.scene.value?.model.graphs[viewer.graph.id.value]?.name;
  const file: Fact[] = [["Format", [summary.format, summary.version].filter(Boolean).join(", ")]];
  if (summary.files.length > 1) file.push(["Files", summary.files.join("\n")]);
  if (graphName) file.push(["Graph", graphName]);
  const canResize = summary.takesSizes && summary.inputs.length > 0 && viewer.transport.offers("inputs");
  return (
    <Sheet kind="Model" name={model?.name} state={state}>
      <Tiles tiles={totalTiles(summary)} />
      {summary.uncounted > 0 && (
        <Callout severity="info">
          The totals are lower bounds: the cost of {plural(summary.uncounted, "layer")} is not known.
          {summary.firstUncounted.map((link, place) => (
            <LinkRow key={place} link={link} />
          ))}
        </Callout>
      )}
      <Facts facts={[...file, ...graphFacts(summary)]} />
      <Links title="Inputs" links={summary.inputs} />
      {canResize && (
        <details class="nl-resize">
          <summary>Set input sizes</summary>
          <SizeForm key={viewer.subject.value} inputs={summary.inputs} asked={summary.inputs} />
        </details>
      )}
      <Links title="Outputs" links={summary.outputs} />
      <Costliest layers={summary.costliest} />
      {summary.peakAt && summary.peak?.[1] && (
        <Section title="Activations peak at">
          <LinkRow link={summary.peakAt} />
        </Section>
      )}
      <OperatorCounts operators={summary.operators} />
      <Facts title="Metadata" facts={summary.metadata} />
    </Sheet>
  );
}
