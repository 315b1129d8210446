// A turn and its rerun side by side, under what was edited between them.

import { followAgent } from "./agents.js";
import * as api from "./api.js";
import { byId, drawn, fold, h, setText } from "./dom.js";
import { dotted, duration, short, total } from "./format.js";
import { report } from "./notice.js";
import { href, refOf } from "./route.js";
import { turn } from "./turn.js";

/** @import { Agent, Change, Comparison, Info, Ref, TurnView } from "./types.js" */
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
  let comparison = await api.comparison(fork, originalID, number);

  const [caveat, basis, outcome] = [h("p", "warning caveat"), h("p", "hint basis"), h("p", { className: "outcome", role: "status" })];
  const [inputs, calls] = [h("div", "inputs"), h("div", "calls")];
  const drawInputs = drawn(inputs, (/** @type {Change[]} */ changes) => changes.map((change, i) => folded(change, i < 3)));
  const drawCalls = drawn(calls, (/** @type {Change[]} */ changes) => changes.map((change) => folded(change, false)));
  const sides = refs.map((ref, i) => turn(ref, placed[i], signal, () => (judge().catch(report), moved())));
  const [before, after] = placed.map((each) => each.revision);

  function draw() {
    drawInputs(comparison.inputs);
    drawCalls(comparison.calls);
    setText(basis, basisOf(before, after, comparison));
    setText(outcome, verdict(comparison, sides[0].view(), sides[1].view()));
  }
  let asked = 0;
  async function judge() {
    const mine = ++asked;
    const next = await api.comparison(fork, originalID, number);
    if (mine === asked) comparison = next;
    draw();
  }
  draw();
  followAgent((agent) => setText(caveat, caveatOf(agent, after)), signal);

  const columns = ["Original", "Rerun"].map((title, i) =>
    h("section", { ariaLabel: title },
      h("header", {}, h("h2", {}, title), h("span", "hint", `revision ${short(placed[i].revision)}`), h("a", { href: href(refs[i]) }, "Open the session")),
      sides[i].element));
  if (!signal.aborted) byId("stage").scrollTop = 0;
  const element = h("div", "compare", caveat, basis, inputs, outcome, calls, h("div", "sides", ...columns));
  return { element, session: pages[1].session, last: () => sides[1] };
}

/** Says when the rerun is not of the manifests as they are now. @param {Agent | undefined} agent @param {string} rerun its revision */
function caveatOf(agent, rerun) {
  if (agent?.problem) return "This does not show your latest edit, which has an error. Mend it, and rerun.";
  return agent && agent.revision !== rerun ? `The manifests have changed since this rerun. Rerun to try revision ${short(agent.revision)}.` : "";
}

/** Explains what the diffs alone would not. @param {string} before @param {string} after @param {Comparison} comparison */
function basisOf(before, after, { inputs, path }) {
  if (before !== after) return inputs.length > 0 ? "" : "The revisions differ in the agent's card or in the order of its subagents.";
  if (inputs.length > 0) return `These changed outside the manifests, so the revision is still ${short(after)}.`;
  return path && `No edit shows here: the revision is still ${short(after)}, and no skill that both turns read has changed.`;
}

/** @param {Change} change @param {boolean} open */
function folded({ title, lines }, open) {
  return fold(title, open, h("pre", "diff", ...lines.map(({ sign, spans }) => {
    if (sign === "@") return h("span", "hint", "⋯");
    return h(sign === "+" ? "ins" : sign === "-" ? "del" : "span", {}, sign, ...spans.map((text, i) => (i % 2 ? h("mark", {}, text) : text)));
  })));
}

/** @param {Comparison} comparison @param {TurnView} before @param {TurnView} after */
function verdict({ path, answer }, before, after) {
  if (after.state === "waiting") return "The rerun waits for you. The two are compared once both have ended.";
  if (!path || [before, after].some(({ state }) => state === "working" || state === "waiting")) return "The two are compared once both have ended.";
  /** @param {number} change @param {string} amount */
  const signed = (change, amount) => `${change < 0 ? "−" : "+"}${amount}`;
  const [time, used] = [after.elapsed - before.elapsed, total(after.usage) - total(before.usage)];
  return dotted(path, answer, Math.abs(time) >= 1e6 && signed(time, duration(Math.abs(time))), used !== 0 && signed(used, `${Math.abs(used).toLocaleString("en")} tokens`));
}

/** Links a fork to its comparison. @param {Info | undefined} session @param {AbortSignal} signal */
export async function linkOrigin(session, signal) {
  const link = byId("origin", HTMLAnchorElement);
  link.hidden = true;
  if (!session?.forked_from) return;
  const origin = await api.origin(refOf(session)).catch(report);
  if (!origin || signal.aborted) return;
  link.href = href({ ...session, ...origin });
  link.textContent = `Compare turn ${origin.turn} with the original`;
  link.hidden = !origin.turn;
}
