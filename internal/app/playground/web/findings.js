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

// New errors open the list, and their end closes it.
const drawList = drawn(byId("finding-list"), (/** @type {Finding[]} */ findings) => {
  if (findings.length === 0 || findings.some(isError)) setOpen(findings.length > 0);
  if (findings.length === 0) return [h("li", "hint", "Nothing is wrong. The manifests are checked each time that one is saved.")];
  return findings.map(({ file, line, severity, message }) =>
    h("li", {}, h("b", severity, severity), h("span", {}, file && h("code", {}, line ? `${file}:${line}` : file), " ", message)));
});

/** @param {Finding} finding */
const isError = (finding) => finding.severity === "error";

/** @param {Workspace} workspace */
export function drawFindings({ findings, agents, checking }) {
  // A check passes what only a run needs, such as a key.
  const unreported = agents.filter(({ problem }) => problem && !findings.some(({ message }) => problem.includes(message)));
  /** @type {Finding[]} */
  const all = [...findings, ...unreported.map(({ id, problem }) => /** @type {Finding} */ ({ severity: "error", message: `${id} cannot run: ${problem}` }))];
  const errors = all.filter(isError).length;
  const warnings = all.length - errors;
  const counts = [errors && count(errors, "error"), warnings && count(warnings, "warning")].filter(Boolean).join(", ");
  setText(verdict, checking ? "Checking…" : counts || "Checks pass");
  verdict.dataset.state = checking ? "working" : errors ? "failed" : warnings ? "waiting" : "completed";
  drawList(all);
}
