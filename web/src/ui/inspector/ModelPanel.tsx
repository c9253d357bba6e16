import type { Fact, Summary } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { formatBytes, formatCount, formatExact, formatSum, plural } from "../format";
import { Callout } from "../widgets/controls";
import { Costliest, Facts, LinkRow, Links, OperatorCounts, Sheet, type Tile, Tiles } from "./blocks";
import { figureTile, sampleWords } from "./costs";
import { MemoryPlot } from "./MemoryPlot";
import { SizeForm } from "./SizeForm";

const FEW_INPUTS = 2;
const CLASS_NAMES: Record<string, string> = {
  learned: "Learned",
  statistics: "Running statistics",
  quantization: "Quantisation",
  constants: "Constants",
};

function totalTiles(summary: Summary): Tile[] {
  const { parameters, macs, batch, weightBytes, peak } = summary;
  const basis = sampleWords(summary) || (batch ? ` at batch ${batch}` : "");
  return [
    figureTile("Parameters", parameters, formatCount),
    ...(macs ? [figureTile(`MACs${basis}`, macs, formatCount)] : []),
    figureTile("Weights", weightBytes, formatBytes),
    ...(peak ? [figureTile("Peak activations", peak, formatBytes)] : []),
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
  forOneSample,
}: Summary): Fact[] {
  const facts: Fact[] = [
    ["Layers", formatExact(layers)],
    ["Weight tensors", formatExact(tensors)],
    ["Parameters", formatSum(parameters, formatExact)],
  ];
  for (const [name, count] of parameterClasses.length > 1 ? parameterClasses : []) {
    facts.push([`– ${CLASS_NAMES[name]}`, formatExact(count)]);
  }
  if (macs && !macs[2]) facts.push([forOneSample ? "MACs per sample" : "MACs", formatSum(macs, formatExact)]);
  if (macs && macsPerSample && batch !== 1)
    facts.push(["– For one sample", formatSum([macsPerSample, macs[1]], formatExact)]);
  return facts;
}

/** The inputs that get a field. A decoder's many inputs follow from a few free sizes, which are edited instead. */
function editable({ inputs, freeSizes }: Summary) {
  return freeSizes.length && inputs.length > FEW_INPUTS ? inputs.filter(({ isOpen }) => isOpen) : inputs;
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
      {summary.condition && <p class="nl-summary">The formulas are {summary.condition}.</p>}
      {summary.uncounted > 0 && (
        <Callout severity="info">
          The totals are lower bounds: the cost of {plural(summary.uncounted, "layer")} is not known.
          {summary.firstUncounted.map((link, place) => (
            <LinkRow key={place} link={link} />
          ))}
        </Callout>
      )}
      <Facts facts={[...file, ...graphFacts(summary)]} />
      <Facts title="Language model" facts={summary.languageModel} />
      <Links title="Inputs" links={summary.inputs} />
      {canResize && (
        <details class="nl-resize">
          <summary>Set input sizes</summary>
          <SizeForm key={viewer.subject.value} freeSizes={summary.freeSizes} asked={editable(summary)} />
        </details>
      )}
      <Links title="Outputs" links={summary.outputs} />
      <Costliest layers={summary.costliest} rankedAt={summary.rankedAt} />
      <MemoryPlot memory={summary.memory} />
      <OperatorCounts operators={summary.operators} />
      <Facts title="Metadata" facts={summary.metadata} />
    </Sheet>
  );
}
