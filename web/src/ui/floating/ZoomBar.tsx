import { useComputed } from "@preact/signals";
import { useViewer } from "../chrome";
import { CommandButton } from "../widgets/controls";

export function ZoomBar() {
  const viewer = useViewer();
  const percent = useComputed(() => {
    const value = 100 * viewer.stage.viewport.camera.value.scale;
    return value < 0.95 ? "<1%" : `${Math.round(value)}%`;
  });
  return (
    <fieldset class="nl-card nl-zoom" aria-label="Zoom">
      <CommandButton id="zoom-out" icon="minus" />
      <button
        type="button"
        class="nl-tool"
        title="Actual size"
        onClick={() => viewer.commands.run("actual-size")}
      >
        {percent}
      </button>
      <CommandButton id="zoom-in" icon="plus" />
      <CommandButton id="fit" icon="fit" />
    </fieldset>
  );
}
