import { useSignal } from "@preact/signals";
import type { Fact } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { NodeFallback } from "../floating/TargetLegend";
import { plural } from "../format";
import { useFindings } from "../lists/Findings";
import { Callout, IconButton, Name } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { Attributes } from "./Attributes";
import { Facts, Links, Section, Sheet, Tiles, TraceButtons } from "./blocks";
import { costTiles, sumOf } from "./costs";
import { OperatorHelp } from "./OperatorHelp";

function NodeFindings({ node }: { node: number }) {
  const findings = useFindings().data?.findings.filter((finding) => finding.node === node) ?? [];
  return (
    <>
      {findings.slice(0, 20).map(({ severity, message }, place) => (
        <Callout key={place} severity={severity}>
          {message}
        </Callout>
      ))}
    </>
  );
}

function Subgraphs({ subgraphs }: { subgraphs: [string, number][] }) {
  const viewer = useViewer();
  if (!subgraphs.length) return null;
  return (
    <Section title="Subgraphs">
      {subgraphs.map(([name, graph]) => (
        <button key={name} type="button" class="nl-link" onClick={() => viewer.tabs.showGraph(graph)}>
          <Name>{name}</Name>
          <small>{plural(viewer.stage.scene.value?.model.graphs[graph]?.nodes ?? 0, "layer")}</small>
          <Icon name="right" />
        </button>
      ))}
    </Section>
  );
}

export function NodePanel({ node }: { node: number }) {
  const state = useAnswer("node", { node });
  const summary = useAnswer("summary", {}).data;
  const field = useAnswer("receptive-fields", state.data ? {} : null).data?.[node];
  const showsHelp = useSignal(false);
  const layer = state.data;
  if (!layer) return <Sheet kind="Layer" state={state} />;
  const tools = (
    <>
      <TraceButtons />
      <IconButton
        icon="help"
        label="Operator help"
        pressed={showsHelp.value}
        onClick={() => (showsHelp.value = !showsHelp.value)}
      />
    </>
  );
  const heading = { kind: layer.op, colour: layer.colour, tools, state };
  if (showsHelp.value) {
    return (
      <Sheet {...heading}>
        <OperatorHelp op={layer.op} isKnown={layer.summary !== null} />
      </Sheet>
    );
  }
  const costs = {
    macs: layer.macs,
    parameters: sumOf(layer.parameters),
    weightBytes: sumOf(layer.weightBytes),
  };
  const facts: Fact[] = [];
  if (layer.activation) facts.push(["Fused activation", layer.activation]);
  if (field) facts.push(["Receptive field", field]);
  if (layer.inPlace) facts.push(["In place", "yes"]);
  return (
    <Sheet {...heading} name={layer.name}>
      {layer.summary && <p class="nl-summary">{layer.summary}</p>}
      <NodeFallback node={node} />
      <NodeFindings node={node} />
      <Tiles tiles={costTiles(costs, layer.outputBytes, summary)} />
      <Facts facts={facts} />
      <Attributes op={layer.summary === null ? null : layer.op} attributes={layer.attributes} />
      <Subgraphs subgraphs={layer.subgraphs} />
      <Links title="Inputs" links={layer.inputs} />
      <Links title="Weights" links={layer.weights} />
      <Links title="Outputs" links={layer.outputs} />
      {layer.unknown && <p class="nl-summary">The shape is not known. {layer.unknown}</p>}
    </Sheet>
  );
}
