import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { centreOf } from "../../engine/boxes";
import type { Viewer } from "../../state/viewer";
import { useAnswer, useViewer } from "../chrome";
import { SizeForm } from "../inspector/SizeForm";
import { IconButton } from "../widgets/controls";
import { Icon } from "../widgets/Icon";

const MAX_FIELDS = 4;
const CARD_ROOM = 340;

/** Whether the graph's first card is clear of the corner that the prompt would cover. */
function hasRoom({ stage: { scene, viewport } }: Viewer): boolean {
  const shown = scene.peek();
  if (!shown || shown.start < 0) return true;
  const camera = viewport.camera.peek();
  const middle = centreOf(shown.cardBoxes.get(shown.start)).x;
  return (middle - camera.x) * camera.scale + viewport.size.peek().width / 2 > CARD_ROOM + 80;
}

/** Asks for the sizes that the file leaves open. It starts folded where it would hide much of the graph. */
export function SizePrompt() {
  const viewer = useViewer();
  const summary = useAnswer("summary", {}).data;
  const choice = useSignal<boolean | null>(null);
  const startsClear = useMemo(() => hasRoom(viewer), [viewer]);
  if (!summary?.takesSizes || !viewer.transport.offers("inputs")) return null;
  const asked = summary.inputs.filter(({ isOpen }) => isOpen);
  const unset = summary.freeSizes.filter(({ value }) => value === null);
  if (!asked.length && !unset.length) return null;
  const fields = asked.length + summary.freeSizes.length;
  // With only the batch free, every figure is shown already.
  const isNeeded = asked.length > 0 || unset.some(({ isBatch }) => !isBatch);
  const isRoomy = startsClear && viewer.stage.viewport.size.value.width >= 3 * CARD_ROOM;
  if (!(choice.value ?? (isNeeded && fields <= MAX_FIELDS && isRoomy))) {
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
        <IconButton icon="up" label="Collapse" onClick={() => (choice.value = false)} />
      </header>
      <p class="nl-summary">The file leaves them open. Give them to see each shape and cost as a number.</p>
      <SizeForm freeSizes={summary.freeSizes} asked={asked} />
    </section>
  );
}
