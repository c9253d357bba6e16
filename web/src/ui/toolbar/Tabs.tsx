import { useLayoutEffect, useRef } from "preact/hooks";
import { useViewer } from "../chrome";
import { IconButton } from "../widgets/controls";
import { Icon } from "../widgets/Icon";

/** The model's name or, where several are open, a tab for each. */
export function Tabs() {
  const viewer = useViewer();
  const [models, shown] = [viewer.models.value, viewer.model.value];
  const strip = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    strip.current
      ?.querySelector("[aria-current=true]")
      ?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [shown?.id]);
  if (models.length < 2) {
    return (
      <h1 class="nl-title" title={shown?.name}>
        <span class="nl-clip">{shown?.name ?? "netloupe"}</span>
        {shown?.format && <span class="nl-tag">{shown.format}</span>}
      </h1>
    );
  }
  return (
    <nav ref={strip} class="nl-tabs" aria-label="Open models">
      {models.map(({ id, name, state, error }) => (
        <div key={id} class="nl-tab">
          <button
            type="button"
            aria-current={id === shown?.id}
            title={error ?? name}
            onClick={() => viewer.showModel(id)}
          >
            {state === "error" && <Icon name="error" />}
            <span class="nl-clip">{name}</span>
          </button>
          {viewer.transport.offers("close") && (
            <IconButton icon="close" label={`Close ${name}`} onClick={() => viewer.closeModel(id)} />
          )}
        </div>
      ))}
    </nav>
  );
}
