/** The style sheets of the chrome, in the order in which they build on each other. */

import "./frame.css";
import "./widgets/widgets.css";
import "./toolbar/toolbar.css";
import "./inspector/inspector.css";
import "./lists/lists.css";
import "./floating/floating.css";
