import { useSignal } from "@preact/signals";
import type { TensorChoice } from "../../protocol";
import { useAnswer, useViewer } from "../chrome";
import { Callout, IconButton, Pending, Segments } from "../widgets/controls";
import { Facts, Links, Sheet } from "./blocks";
import { ChannelChart, HistogramChart } from "./charts";
import { HeatMap } from "./HeatMap";
import { Values } from "./Values";

const FORMS = ["Dequantised", "Stored"] as const;
/** Up to this many values, listing them says more than any chart. */
const HANDFUL = 8;

function Contents({ choice, shape }: { choice: TensorChoice; shape: number[] }) {
  const { transport } = useViewer();
  const hasValues = transport.offers("tensor-values");
  const isHandful = hasValues && shape.reduce((count, length) => count * length, 1) <= HANDFUL;
  const { data, error, isStale } = useAnswer("statistics", isHandful ? null : choice);
  if (error) return <Pending error={error} />;
  return (
    <>
      {data?.histogram && <HistogramChart histogram={data.histogram} />}
      {data && <Facts facts={data.facts} />}
      {isStale && !data && !isHandful && <Pending>Reading the values…</Pending>}
      {data?.channels && <ChannelChart bars={data.channels} />}
      {data && <Facts title="Signal-to-noise under int8" facts={data.int8} />}
      {data && transport.offers("tensor-slice") && <HeatMap choice={choice} shape={shape} />}
      {hasValues && (data !== undefined || isHandful) && <Values choice={choice} shape={shape} />}
    </>
  );
}

export function TensorPanel({ node, slot }: { node: number | null; slot: number }) {
  const viewer = useViewer();
  const state = useAnswer("tensor", { node, slot });
  const form = useSignal<(typeof FORMS)[number]>("Dequantised");
  const tensor = state.data;
  if (!tensor) return <Sheet kind="Tensor" state={state} />;
  const choice = { node, slot, stored: form.value === "Stored" };
  const save = tensor.hasData && viewer.transport.offers("tensor-file") && (
    <IconButton icon="save" label="Save as .npy" onClick={() => viewer.files.save("tensor-file", choice)} />
  );
  return (
    <Sheet kind="Tensor" name={tensor.name} tools={save} state={state}>
      <Facts facts={tensor.facts} />
      <Links title={tensor.layers.length > 1 ? "Shared by" : "Layer"} links={tensor.layers} />
      <Facts title="Quantisation" facts={tensor.quantization} />
      {!tensor.hasData && !tensor.isEmpty && (
        <Callout severity="info">
          It has a shape but no values.{" "}
          {viewer.transport.offers("upload")
            ? "Drop its weight file on this page."
            : "Open the model together with its weight file."}
        </Callout>
      )}
      {tensor.hasData && tensor.isEncoded && (
        <Segments
          label="Values"
          choices={FORMS}
          value={form.value}
          onChange={(picked) => (form.value = picked)}
        />
      )}
      {tensor.hasData && tensor.shape && <Contents choice={choice} shape={tensor.shape} />}
    </Sheet>
  );
}
