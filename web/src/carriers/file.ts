/** The page of an exported HTML file. */

import type { ViewerOptions } from "../store/viewer";
import { pageData } from "./document";
import { bookmarkFrom } from "./link";
import { type Recording, recordedTransport } from "./recording";
import { fillWindow } from "./whole-page";

const { recording, options } = pageData<{ recording: Recording; options: ViewerOptions }>();
const start = location.hash ? bookmarkFrom(location.hash) : options.start;

fillWindow(recordedTransport(recording), { ...options, start });
