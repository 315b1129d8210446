// A turn and its rerun side by side, under what was edited between them.

import * as api from "./api.js";
import { fold, h, setText } from "./dom.js";
import { dotted, duration, short, total } from "./format.js";
import { href } from "./route.js";
import { turn } from "./turn.js";

/** @import { PlacedTurn, Ref, TurnView } from "./types.js" */
/** @import { Scene } from "./main.js" */

/**
 * @param {Ref} fork
 * @param {string} originalID
 * @param {number} number
 * @param {AbortSignal} signal
 * @param {() => void} moved
 * @returns {Promise<Scene>}
 */
export async function compare(fork, originalID, number, signal, moved) {
  const refs = [{ ...fork, id: originalID }, fork];
  const pages = await Promise.all(refs.map((ref) => api.turns(ref, { last: number, count: 1 })));
  const placed = pages.map((page) => page.turns[0]);
  if (!placed.every((each) => each?.number === number)) throw new Error(`the two sessions do not both have a turn ${number}`);
  const changes = await changesBetween(placed[0], placed[1]);

  const outcome = h("p", { className: "outcome", role: "status" });
  const sides = refs.map((ref, i) => turn(ref, placed[i], signal, () => (judge(), moved())));
  const judge = () => setText(outcome, verdict(sides[0].view(), sides[1].view()));
  judge();
  const columns = ["Original", "Rerun"].map((title, i) =>
    h("section", { ariaLabel: title },
      h("header", {}, h("h2", {}, title), h("span", "hint", `revision ${short(placed[i].revision)}`), h("a", { href: href(refs[i]) }, "Open the session")),
      sides[i].element));
  return { element: h("div", "compare", changes, outcome, h("div", "sides", ...columns)), session: pages[1].session, last: () => sides[1] };
}

/** @param {PlacedTurn} before @param {PlacedTurn} after */
async function changesBetween(before, after) {
  if (before.revision === after.revision) return h("p", "hint", "Both ran the same revision. Edit a manifest and rerun to see what the edit does.");
  const changes = await api.changes(before.revision, after.revision);
  if (changes.length === 0) return h("p", "hint", "The revisions differ in the agent's card or in the order of its subagents.");
  return h("div", {}, ...changes.map(({ title, lines }) => fold(`Edited: ${title}`, true, diff(lines))));
}

/** @param {string[]} lines of a unified diff */
function diff(lines) {
  const element = h("pre", "diff");
  for (const line of lines) {
    if (line[0] !== "@") element.append(h(line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span", {}, line));
    else if (element.firstChild) element.append(h("span", "hint", "⋯"));
  }
  return element;
}

/** @param {TurnView} before @param {TurnView} after */
function verdict(before, after) {
  if ([before, after].some(({ state }) => state === "working" || state === "waiting")) return "The two are compared once both have ended.";
  /** @param {string} what @param {(view: TurnView) => unknown} of */
  const alike = (what, of) => `${JSON.stringify(of(before)) === JSON.stringify(of(after)) ? "Same" : "Different"} ${what}`;
  /** @param {number} change @param {string} amount */
  const signed = (change, amount) => `${change < 0 ? "−" : "+"}${amount}`;
  const [time, used] = [after.elapsed - before.elapsed, total(after.usage) - total(before.usage)];
  return dotted(
    alike("path", (view) => view.rows.filter((row) => row.call).map((row) => [row.depth, row.name])),
    alike("answer", (view) => [view.state, view.output, view.texts.at(-1)]),
    signed(time, duration(Math.abs(time))),
    used !== 0 && signed(used, `${Math.abs(used).toLocaleString("en")} tokens`));
}
