import { useAnswer } from "../chrome";
import { formatExact } from "../format";
import { Callout } from "../widgets/controls";
import { Facts, Links, Sheet, TraceButtons } from "./blocks";

export function ValuePanel({ value }: { value: number }) {
  const state = useAnswer("value", { value });
  const edge = state.data;
  if (!edge) return <Sheet kind="Connection" state={state} />;
  const readers = edge.consumerCount > 1 ? `Read by ${formatExact(edge.consumerCount)} layers` : "Read by";
  return (
    <Sheet kind={edge.role} name={edge.name} tools={<TraceButtons />} state={state}>
      {edge.unknown && <Callout severity="info">The shape is not known. {edge.unknown}</Callout>}
      <Facts facts={edge.facts} />
      <Facts title="Quantisation" facts={edge.quantization} />
      <Links title="Values" links={edge.constant} />
      <Links title="Written by" links={edge.producer} />
      <Links title={readers} links={edge.consumers} />
    </Sheet>
  );
}
