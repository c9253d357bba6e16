/** The entry point of the page that the server sends. */

import { pageData } from "./document";
import { httpTransport } from "./http";
import { fillWindow } from "./whole-page";

fillWindow(httpTransport(new URL(location.href), pageData<{ lacks: string[] }>().lacks));
