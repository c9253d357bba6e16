import { useAnswer, useViewer } from "../chrome";
import { formatBytes, formatCount, formatExact, formatSum, plural } from "../format";

function Figure({ text, noun, isMinor }: { text: string; noun: string; isMinor?: boolean }) {
  return (
    <span class={isMinor ? "nl-minor" : undefined}>
      <b title={text.includes("×") ? text : undefined}>{text}</b> {noun}{" "}
    </span>
  );
}

export function Totals() {
  const viewer = useViewer();
  const { data, isStale } = useAnswer("summary", {});
  if (!data) return null;
  const { layers, tensors, parameters, macs, batch, peak, weightBytes, uncounted, forOneSample } = data;
  const basis = forOneSample ? " for one sample" : batch ? ` at batch ${batch}` : "";
  const [count, noun] = macs ? [layers, "layer"] : [tensors, "tensor"];
  const caveat = uncounted ? `Lower bounds: the cost of ${plural(uncounted, "layer")} is not known. ` : "";
  return (
    <button
      type="button"
      class={`nl-totals${isStale ? " nl-stale" : ""}`}
      title={`${caveat}Click for details.`}
      onClick={() => viewer.commands.run("properties")}
    >
      <Figure text={formatExact(count)} noun={count === 1 ? noun : `${noun}s`} isMinor={macs !== null} />
      <Figure text={formatSum(parameters, formatCount)} noun="parameters" />
      {macs && <Figure text={formatSum(macs, formatCount)} noun={`MACs${basis}`} />}
      {peak && !peak[2] ? (
        <Figure text={formatSum(peak, formatBytes)} noun="peak" />
      ) : (
        <Figure text={formatSum(weightBytes, formatBytes)} noun="of weights" />
      )}
    </button>
  );
}
