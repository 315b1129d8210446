// The picker, and what the page says of the chosen agent: which revision it runs, and why.

import { blank, byId, drawn, h } from "./dom.js";
import { dotted, short } from "./format.js";
import { route } from "./route.js";

/** @import { Agent, Workspace } from "./types.js" */

const [picker, standing] = [byId("agent", HTMLSelectElement), byId("standing")];
const drawings = new EventTarget();
/** @type {Agent | undefined} */
let chosen;

/** @param {Agent} agent */
const mark = ({ revision, problem, trouble }) => (!revision ? "cannot run" : problem ? "edit not running" : trouble && "has errors");

const drawPicker = drawn(picker, (/** @type {Agent[]} */ agents) =>
  agents.map((agent) => h("option", { value: agent.id }, mark(agent) ? `⚠ ${agent.id} (${mark(agent)})` : agent.id)));

/** What a new session shows. */
export const welcome = h("div");
const drawWelcome = drawn(welcome, (/** @type {Agent | null} */ agent) => [
  agent?.revision
    ? blank(agent.id.split("/")[1], h("p", {}, agent.description),
      h("p", "hint", dotted(agent.model, agent.subagents.length > 0 && `delegates to ${agent.subagents.join(", ")}`)))
    : blank(agent ? `${agent.id} cannot run` : "There is no such agent", h("p", {}, "Edit the manifests. This page follows as you save them.")),
]);

/** @param {Agent} agent */
function headline({ id, revision, problem }) {
  if (!revision) return `${id} cannot run.`;
  if (!problem) return `${id} runs revision ${short(revision)}, as the manifests have it, but may not work.`;
  return `Your edit is not running: ${id} keeps its last good revision, ${short(revision)}.`;
}

const drawStanding = drawn(standing, (/** @type {Agent | null} */ agent) => {
  standing.hidden = !agent || !mark(agent);
  if (!agent || standing.hidden) return [];
  return [
    h("b", {}, headline(agent)),
    h("p", {}, agent.problem || agent.trouble),
    agent.doubted && h("p", "hint", "Every call needs approval for now, since the edit may have been meant to take a tool away."),
  ];
});

/** Returns the agent that the address names. @param {Workspace} workspace */
export function drawAgents({ agents }) {
  const id = route().agent;
  chosen = agents.find((each) => each.id === id);
  drawPicker(agents);
  if (picker.value !== id) picker.value = id;
  drawWelcome(chosen ?? null);
  drawStanding(chosen ?? null);
  drawings.dispatchEvent(new Event("drawn"));
  return chosen;
}

/** Calls show with the chosen agent, now and whenever it may have changed.
 * @param {(agent: Agent | undefined) => void} show @param {AbortSignal} signal */
export function followAgent(show, signal) {
  drawings.addEventListener("drawn", () => show(chosen), { signal });
  show(chosen);
}
