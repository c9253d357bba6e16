import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { messageOf } from "../../transport";
import { useViewer } from "../chrome";
import { droppedFiles } from "../files";

/** The whole viewer takes dropped files and folders, where its carrier can send them. */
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
      if (!accepts(event) || !event.dataTransfer) return;
      event.preventDefault();
      isOver.value = false;
      droppedFiles(event.dataTransfer).then(
        (files) => viewer.files.open(files),
        (error) => viewer.notices.complain(messageOf(error)),
      );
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
