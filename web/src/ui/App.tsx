import { useSignalEffect } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Viewer } from "../state/viewer";
import { GraphCanvas } from "./canvas/GraphCanvas";
import { Chrome, ChromeContext, useChrome } from "./chrome";
import { chromeCommands } from "./commands";
import { Dialogs } from "./floating/Dialogs";
import { DropTarget } from "./floating/DropTarget";
import { Legend } from "./floating/Legend";
import { Notices } from "./floating/Notices";
import { SizePrompt } from "./floating/SizePrompt";
import { Start } from "./floating/Start";
import { TargetLegend } from "./floating/TargetLegend";
import { ZoomBar } from "./floating/ZoomBar";
import { Inspector } from "./inspector/Inspector";
import { Drawer } from "./lists/Drawer";
import { FindingsPanel } from "./lists/Findings";
import { OutlinePanel } from "./lists/Outline";
import { SearchPanel } from "./search/Search";
import { Tabs } from "./toolbar/Tabs";
import { Toolbar } from "./toolbar/Toolbar";
import { Area } from "./widgets/Area";
import "./styles";

const SIDES = { search: SearchPanel, outline: OutlinePanel, findings: FindingsPanel };

function Panels() {
  const chrome = useChrome();
  const open = chrome.open.value;
  const Side = chrome.side.value && SIDES[chrome.side.value];
  return (
    <>
      {open.includes("side") && Side && (
        <Area area="side" label="Side panel">
          <Side />
        </Area>
      )}
      {open.includes("drawer") && (
        <Area area="drawer" label="Tables">
          <Drawer />
        </Area>
      )}
      {open.includes("inspector") && (
        <Area area="inspector" label="Details">
          <Inspector />
        </Area>
      )}
    </>
  );
}

function OverCanvas() {
  const { viewer } = useChrome();
  if (viewer.status.value !== "ready") return <Start />;
  if (!viewer.subject.value) return null;
  return (
    <>
      <div class="nl-corner">
        <SizePrompt key={`${viewer.tabs.current.value?.id}/${viewer.graph.id.value}`} />
        <Legend />
        <TargetLegend />
      </div>
      <ZoomBar />
    </>
  );
}

export function App({
  viewer,
  root,
  overlay,
}: {
  viewer: Viewer;
  root: HTMLElement;
  overlay?: string | null;
}) {
  const chrome = useMemo(() => new Chrome(viewer, root, overlay), [viewer, root, overlay]);
  useLayoutEffect(() => viewer.commands.add(chromeCommands(chrome)), [viewer, chrome]);
  useSignalEffect(() => {
    if (viewer.models.startOverlay.value) chrome.overlay.value = { name: "file" };
  });
  // The canvas has one overlay, so the later choice wins.
  useSignalEffect(() => {
    if (chrome.overlay.value) chrome.target.value = null;
  });
  useSignalEffect(() => {
    if (chrome.target.value) chrome.overlay.value = null;
  });
  useSignalEffect(() => {
    if (!viewer.models.connectionError.value) chrome.answers.retryFailed();
  });
  // In a narrow window, a selection on the canvas brings the inspector to the front, unless a panel has the focus.
  useSignalEffect(() => {
    if (viewer.stage.selection.value && !chrome.focusedArea())
      chrome.raised.value = { area: "inspector", focus: 0 };
  });
  return (
    <ChromeContext.Provider value={chrome}>
      <DropTarget>
        <div>
          <Tabs />
          <Toolbar />
        </div>
        <div class="nl-body">
          <div class="nl-centre">
            <GraphCanvas viewer={viewer} />
            <OverCanvas />
            <Notices />
          </div>
          <Panels />
        </div>
        <Dialogs />
      </DropTarget>
    </ChromeContext.Provider>
  );
}
