import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { messageOf } from "../../transport";
import { useChrome } from "../chrome";
import { droppedFiles, openDropped } from "../files";

/** Makes the whole viewer accept dropped files and folders, if its carrier can upload them. */
export function DropTarget({ children }: { children: ComponentChildren }) {
  const chrome = useChrome();
  const { viewer } = chrome;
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
        (files) => openDropped(chrome, files),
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
