// Tells the person what has happened outside the place that they look at.

import { byId } from "./dom.js";

const notice = byId("notice");

export function dismiss() {
  notice.hidden = true;
}
byId("dismiss").onclick = dismiss;

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export function report(error) {
  byId("notice-text").textContent = explain(error);
  notice.hidden = false;
}

/** Wraps an action so that its failure is shown, and so that it does not start again while it runs.
 * @template {unknown[]} Arguments @param {(...args: Arguments) => Promise<unknown>} action */
export function reporting(action) {
  let running = false;
  return async (/** @type {Arguments} */ ...args) => {
    if (running) return;
    running = true;
    dismiss();
    await action(...args).catch(report);
    running = false;
  };
}

/** Says something to a screen reader. @param {string} text */
export function announce(text) {
  byId("announcer").textContent = text;
}
