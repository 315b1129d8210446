// What "bridle check" says of the manifests.

import { byId, drawn, h, setText } from "./dom.js";
import { count } from "./format.js";

/** @import { Finding, Workspace } from "./types.js" */

const [verdict, panel] = [byId("verdict"), byId("findings")];

/** @param {boolean} open */
function setOpen(open) {
  panel.hidden = !open;
  verdict.ariaExpanded = String(open);
}
verdict.onclick = () => setOpen(Boolean(panel.hidden));

let hadErrors = false;
// New errors open the list, and their end closes it.
const drawList = drawn(byId("finding-list"), (/** @type {Finding[]} */ findings) => {
  const hasErrors = findings.some(isError);
  if (hasErrors || hadErrors) setOpen(hasErrors);
  hadErrors = hasErrors;
  if (findings.length === 0) return [h("li", "hint", "The manifests are sound, and their MCP servers answer. Models and remote agents are not contacted.")];
  return findings.map(({ file, line, severity, message }) =>
    h("li", {}, h("b", severity, severity), h("span", {}, file && h("code", {}, line ? `${file}:${line}` : file), " ", message)));
});

/** @param {Finding} finding */
const isError = (finding) => finding.severity === "error";

/** @param {Workspace} workspace */
export function drawFindings({ findings, checking }) {
  const errors = findings.filter(isError).length;
  const warnings = findings.length - errors;
  const counts = [errors && count(errors, "error"), warnings && count(warnings, "warning")].filter(Boolean).join(", ");
  setText(verdict, checking ? "Checking…" : counts || "Checks pass");
  verdict.dataset.state = checking ? "working" : errors ? "failed" : warnings ? "waiting" : "completed";
  drawList(findings);
}
