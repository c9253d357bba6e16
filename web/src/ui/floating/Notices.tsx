import { useSignalEffect } from "@preact/signals";
import { useViewer } from "../chrome";
import { formatBytes } from "../format";
import { IconButton } from "../widgets/controls";
import { Icon } from "../widgets/Icon";

const INFO_MS = 2500;

/** An upload's progress and passing messages. An error stays until it is closed. */
export function Notices() {
  const viewer = useViewer();
  const [notice, upload] = [viewer.notice.value, viewer.uploading.value];
  useSignalEffect(() => {
    if (viewer.notice.value?.severity !== "info") return;
    const timer = setTimeout(() => (viewer.notice.value = null), INFO_MS);
    return () => clearTimeout(timer);
  });
  return (
    <div class="nl-notices" aria-live="polite">
      {upload && (
        <div class="nl-card nl-upload">
          <span class="nl-clip">{upload.name}</span>
          <small aria-hidden="true">
            {formatBytes(upload.sent)} of {formatBytes(upload.total)}
          </small>
          <progress aria-label="Upload" value={upload.sent} max={upload.total || 1} />
        </div>
      )}
      {notice && (
        <div
          class={`nl-card nl-notice nl-${notice.severity}`}
          role={notice.severity === "error" ? "alert" : undefined}
        >
          <Icon name={notice.severity === "error" ? "error" : "check"} />
          <p>{notice.text}</p>
          {notice.severity === "error" && (
            <IconButton icon="close" label="Dismiss" onClick={() => (viewer.notice.value = null)} />
          )}
        </div>
      )}
    </div>
  );
}
