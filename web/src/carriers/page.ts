/** The page that the server sends. */

import { httpTransport } from "./http";
import { fillWindow, pageData } from "./whole-page";

fillWindow(httpTransport(new URL(location.href), pageData<{ lacks: string[] }>().lacks));
