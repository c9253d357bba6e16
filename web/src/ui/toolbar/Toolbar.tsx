import { useChrome } from "../chrome";
import { FindingsButton } from "../lists/Findings";
import { CommandButton, Name } from "../widgets/controls";
import { GraphPicker } from "./GraphPicker";
import { MainMenu, OverlayMenu } from "./menus";
import { Totals } from "./Totals";

export function Toolbar() {
  const chrome = useChrome();
  const { viewer } = chrome;
  const model = viewer.tabs.current.value;
  const toggleSearch = () =>
    chrome.side.value === "search" && chrome.isInSight("side")
      ? chrome.close("side")
      : chrome.showSide("search");
  return (
    <header class="nl-toolbar">
      <div class="nl-whereabouts">
        <MainMenu />
        <h1 class="nl-title">
          <Name>{model?.name ?? "netloupe"}</Name>
          {model?.format && <span class="nl-tag">{model.format}</span>}
        </h1>
        <GraphPicker />
      </div>
      {viewer.subject.value && <Totals />}
      {viewer.subject.value && (
        <div class="nl-tools">
          <FindingsButton />
          <CommandButton id="search" icon="search" onClick={toggleSearch} />
          <OverlayMenu />
          <div class="nl-spare">
            <CommandButton id="outline" icon="outline" />
            <CommandButton id="table" icon="table" />
            <CommandButton id="properties" icon="info" />
          </div>
        </div>
      )}
      {viewer.busy.value && viewer.status.value === "ready" && (
        <div class="nl-busy" role="progressbar" aria-label="Working" />
      )}
    </header>
  );
}
