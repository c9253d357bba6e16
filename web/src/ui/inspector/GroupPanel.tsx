import { useAnswer, useViewer } from "../chrome";
import { plural } from "../format";
import { Costliest, Links, OperatorCounts, Sheet, Tiles, TraceButtons } from "./blocks";
import { costTiles } from "./costs";

export function GroupPanel({ group }: { group: number }) {
  const viewer = useViewer();
  const state = useAnswer("group", { group });
  const summary = useAnswer("summary", {}).data;
  const { data } = state;
  if (!data) return <Sheet kind="Group" state={state} />;
  const fold = (
    <button type="button" class="nl-button" onClick={() => viewer.graph.fold({ group })}>
      {viewer.graph.folded.value.has(group) ? "Unfold" : "Fold"}
    </button>
  );
  return (
    <Sheet
      kind={`Group of ${plural(data.layers, "layer")}`}
      colour="group"
      name={data.title}
      tools={
        <>
          <TraceButtons />
          {fold}
        </>
      }
      state={state}
    >
      <Tiles tiles={costTiles(data, [0, true], summary)} />
      <Links title="Inside" links={data.parent} />
      <Links title="Inputs" links={data.inputs} />
      <Links title="Outputs" links={data.outputs} />
      <Costliest layers={data.costliest} rankedAt={summary?.rankedAt} />
      <OperatorCounts operators={data.operators} />
      <Links title="Identical groups" links={data.copies} />
    </Sheet>
  );
}
