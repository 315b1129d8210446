// Words for numbers, times and states.

/** @import { TurnState, Usage } from "./types.js" */

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  const milliseconds = Math.round(nanoseconds / 1e6);
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1000) return `${milliseconds || "<1"} ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** @param {Usage} usage */
export const total = ({ input = 0, output = 0 }) => input + output;

/** Empty when the provider counted none. @param {Usage} usage */
export const tokens = (usage) => (total(usage) ? count(total(usage), "token") : "");

/** @param {Usage} usage */
export function breakdown({ input, output, cached_input, cache_write, reasoning }) {
  const parts = Object.entries({ in: input, "read from cache": cached_input, "written to cache": cache_write, out: output, reasoning });
  return parts.flatMap(([name, n]) => (n ? `${n.toLocaleString("en")} ${name}` : [])).join(", ");
}

/** @param {Usage} usage */
export const cached = ({ cached_input, cache_write }) => breakdown({ cached_input, cache_write });

/** @param {(string | false | undefined)[]} facts */
export const dotted = (...facts) => facts.filter(Boolean).join(" · ");

/** @param {string} digest */
export const short = (digest) => digest.slice(0, 8);

/** The time of day if it is today, and else the date. @param {string} time */
export function when(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, today ? { timeStyle: "short" } : { dateStyle: "medium" });
}

/** @type {Record<TurnState, string>} */
export const stateWords = { working: "Working", waiting: "Waiting for you", completed: "Completed", failed: "Failed", canceled: "Stopped" };

/** Spells out characters that hide or reorder text, so that what is approved is what is seen. @param {string} text */
export const revealed = (text) => text.replace(/[^\P{C}\n\t]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
