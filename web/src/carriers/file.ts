/** The entry point of an exported HTML file. */

import { pageData } from "./document";
import { type Recording, recordedTransport } from "./recording";
import { fillWindow } from "./whole-page";

const { recording, options } = pageData<{
  recording: Recording;
  options: Parameters<typeof fillWindow>[1];
}>();

fillWindow(recordedTransport(recording), options);
