/** The entry point of a diff's page, whether it is served or exported as a file. */

import type { Toggles } from "../state/preferences";
import { messageOf } from "../transport";
import { pageData } from "./document";
import { httpTransport } from "./http";
import { type Recording, recordedTransport } from "./recording";
import { fillWindowWithDiff } from "./whole-diff";

const {
  recording,
  fixed = {},
  lacks = [],
} = pageData<{ recording?: Recording; fixed?: Partial<Toggles>; lacks?: string[] }>();
const transport = recording ? recordedTransport(recording) : httpTransport(new URL(location.href), lacks);

try {
  await fillWindowWithDiff(transport, { fixed, lifetime: new AbortController().signal });
} catch (error) {
  document.body.dataset.state = "error";
  document.body.append(
    Object.assign(document.createElement("p"), { role: "alert", textContent: messageOf(error) }),
  );
}
