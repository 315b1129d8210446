// What has gone wrong in a turn. The manifests' check cannot know of it.

import { count } from "./format.js";

/** @import { Finding, TurnView } from "./types.js" */

/** Says in a few words what went wrong without ending a turn. It is empty if nothing did. @param {TurnView} view */
export function trouble({ failures, warnings }) {
  return [failures.length > 0 && count(failures.length, "failed call"), warnings.length > 0 && count(warnings.length, "warning")].filter(Boolean).join(" and ");
}

/** Keeps the header from saying that all is well above a turn in which it was not.
 * @param {TurnView | undefined} view @returns {Finding[]} */
export function troubleFindings(view) {
  if (!view || !(view.error || trouble(view))) return [];
  const what = view.error ? "failed" : `had ${trouble(view)}`;
  return [{ severity: "warning", message: `The last turn ${what}: ${view.error || (view.warnings[0] ?? view.failures[0])}` }];
}
