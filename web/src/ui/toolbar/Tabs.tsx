import { useLayoutEffect, useRef } from "preact/hooks";
import type { ModelEntry } from "../../protocol";
import { messageOf } from "../../transport";
import { useViewer } from "../chrome";
import { IconButton, Name } from "../widgets/controls";
import { Icon } from "../widgets/Icon";
import { Menu } from "../widgets/Menu";

const labelOf = ({ name, qualifier }: ModelEntry) => (qualifier ? `${name} (${qualifier})` : name);

function Tab({ model, isCurrent }: { model: ModelEntry; isCurrent: boolean }) {
  const { id, name, qualifier, error } = model;
  const { tabs, transport } = useViewer();
  const label = labelOf(model);
  return (
    <div class="nl-tab">
      <button
        type="button"
        aria-current={isCurrent}
        aria-label={error ? `${label}, which can't be read` : label}
        title={error ?? undefined}
        onClick={() => tabs.showModel(id)}
      >
        {error && <Icon name="error" />}
        <Name>{name}</Name>
        {qualifier && <Name class="nl-qualifier">{qualifier}</Name>}
      </button>
      {transport.offers("close") && (
        <IconButton icon="close" label={`Close ${label}`} onClick={() => tabs.close(id)} />
      )}
    </div>
  );
}

/** Starts a diff with the current model on the left, where the carrier can make one. */
function CompareMenu({ current }: { current: ModelEntry }) {
  const { transport, models, notices } = useViewer();
  const { site } = transport;
  const others = models.entries.value.filter(({ id }) => id !== current.id);
  if (!site || !others.length) return null;
  const items = others.map((other) => ({
    title: labelOf(other),
    run: () => site.compare(current.id, other.id).catch((error) => notices.complain(messageOf(error))),
  }));
  return (
    <Menu label="Compare with" class="nl-to-left nl-compare" sections={() => [items]}>
      Compare with
      <Icon name="down" />
    </Menu>
  );
}

/** A row of tabs above the toolbar, if there is another model to go to. */
export function Tabs() {
  const viewer = useViewer();
  const [models, current] = [viewer.models.entries.value, viewer.tabs.current.value];
  const strip = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const tab = strip.current?.querySelector("[aria-current=true]")?.parentElement;
    tab?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [current?.id, models.length]);
  if (models.length < 2 && (current || !models.length || viewer.status.value === "loading")) return null;
  const scrollSideways = ({ deltaY }: WheelEvent) => strip.current?.scrollBy(deltaY, 0);
  return (
    <div class="nl-tab-row">
      <nav ref={strip} class="nl-tabs" aria-label="Open models" onWheel={scrollSideways}>
        {models.map((model) => (
          <Tab key={model.id} model={model} isCurrent={model.id === current?.id} />
        ))}
      </nav>
      {current && <CompareMenu current={current} />}
    </div>
  );
}
