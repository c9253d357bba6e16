import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useViewer } from "../chrome";

/** The whole viewer takes dropped files, where its carrier can send them. */
export function DropTarget({ children }: { children: ComponentChildren }) {
  const viewer = useViewer();
  const isOver = useSignal(false);
  const accepts = (event: DragEvent) =>
    viewer.transport.offers("upload") && event.dataTransfer?.types.includes("Files");
  const handlers = {
    onDragOver(event: DragEvent) {
      if (!accepts(event)) return;
      event.preventDefault();
      isOver.value = true;
    },
    onDrop(event: DragEvent) {
      if (!accepts(event)) return;
      event.preventDefault();
      isOver.value = false;
      void viewer.files.open([...(event.dataTransfer?.files ?? [])]);
    },
  };
  const leave = { onDragLeave: () => (isOver.value = false) };
  return (
    <div class="nl-app" {...handlers}>
      {children}
      {isOver.value && (
        <div class="nl-drop" {...leave}>
          <b>Drop to open</b>
        </div>
      )}
    </div>
  );
}
