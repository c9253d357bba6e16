import { useViewer } from "../chrome";
import { GroupPanel } from "./GroupPanel";
import { ModelPanel } from "./ModelPanel";
import { NodePanel } from "./NodePanel";
import { TensorPanel } from "./TensorPanel";
import { ValuePanel } from "./ValuePanel";

/** The panel of whatever is selected, or else of the model. */
export function Inspector() {
  const part = useViewer().stage.selection.value;
  switch (part?.kind) {
    case "node":
      return <NodePanel node={part.node} />;
    case "value":
      return <ValuePanel value={part.value} />;
    case "group":
      return <GroupPanel group={part.group} />;
    case "tensor":
      return <TensorPanel key={`${part.node} ${part.slot}`} node={part.node} slot={part.slot} />;
    default:
      return <ModelPanel />;
  }
}
