import { useSignal } from "@preact/signals";
import { useAnswer, useViewer } from "../chrome";
import { SizeForm } from "../inspector/SizeForm";
import { isOpen, symbolsOf } from "../inspector/sizes";
import { IconButton } from "../widgets/controls";
import { Icon } from "../widgets/Icon";

const MOST_FIELDS = 4;
const ROOMY_CANVAS = 1000;

/** Asks for the sizes that the file leaves open. It starts folded where it would hide much of the graph. */
export function SizePrompt() {
  const viewer = useViewer();
  const summary = useAnswer("summary").data;
  const choice = useSignal<boolean | null>(null);
  if (!summary?.takesSizes || !viewer.transport.offers("inputs")) return null;
  const asked = summary.inputs.filter(isOpen);
  const fields = asked.length + symbolsOf(summary.inputs).length;
  if (!fields) return null;
  const isRoomy = viewer.stage.lens.size.value.width >= ROOMY_CANVAS;
  if (!(choice.value ?? (fields <= MOST_FIELDS && isRoomy))) {
    return (
      <button
        type="button"
        class="nl-card nl-pill"
        aria-expanded={false}
        onClick={() => (choice.value = true)}
      >
        Set input sizes <Icon name="down" />
      </button>
    );
  }
  return (
    <section class="nl-card" aria-label="Input sizes" onFocusIn={() => (choice.value = true)}>
      <header>
        <h2>Input sizes</h2>
        <IconButton icon="up" label="Fold away" onClick={() => (choice.value = false)} />
      </header>
      <p class="nl-summary">The file leaves them open. Give them to see every shape and cost.</p>
      <SizeForm inputs={summary.inputs} asked={asked} />
    </section>
  );
}
