// The panel that shows one step: a model's request and reply, or a call and its result.

import * as api from "./api.js";
import { copyButton } from "./clipboard.js";
import { byId, fill, fold, h } from "./dom.js";
import { breakdown, count, dotted, duration } from "./format.js";
import { explain } from "./notice.js";

/** @import { Child } from "./dom.js" */
/** @import { Message, Ref, Row } from "./types.js" */

const [panel, body] = [byId("inspector"), byId("inspector-body")];

/** How many messages, and how many characters of one text, are drawn before the reader asks for more. */
const [messagesAtOnce, charactersAtOnce] = [30, 20_000];

/** @type {HTMLElement | undefined} */
let source;
let opened = 0;

/** Returns the tree's row that is open. */
export const inspected = () => source;

/** @param {Ref} ref @param {string} task @param {Row} row @param {HTMLElement} element */
export async function inspect(ref, task, row, element) {
  const mine = ++opened;
  source?.removeAttribute("aria-selected");
  source = element;
  source.ariaSelected = "true";
  panel.hidden = false;
  const parts = await (row.call ? callParts(ref, row) : replyParts(ref, task, row)).catch((error) => [h("p", "failure", explain(error))]);
  if (mine !== opened) return;
  byId("inspector-title").textContent = { model: row.relayed ? "Relayed answer" : "Model request", tool: `Tool ${row.name}`, agent: `Subagent ${row.name}` }[row.kind];
  fill(body, ...parts);
  body.scrollTop = 0;
}

/** Reads a row again if it is the one that is open. @param {HTMLElement} element */
export function refreshInspector(element) {
  if (element === source) element.click();
}

export function closeInspector() {
  if (panel.contains(document.activeElement)) source?.focus();
  source?.removeAttribute("aria-selected");
  source = undefined;
  panel.hidden = true;
}
byId("close-inspector").onclick = closeInspector;

const widen = byId("widen-inspector");
widen.onclick = () => (widen.textContent = panel.classList.toggle("wide") ? "Narrow" : "Widen");

/** @param {Ref} ref @param {Row} row @returns {Promise<Child[]>} */
async function callParts(ref, row) {
  const call = await api.call(ref, row.call);
  const pending = row.state === "working" || row.state === "waiting";
  return [
    h("p", "hint", dotted(row.state, row.note, !pending && duration(row.elapsed), breakdown(row.usage))),
    fold("Arguments", true, verbatim(call.arguments)),
    fold("Result", true, pending ? h("p", "hint", "There is none yet.") : verbatim(call.result)),
    call.structured && fold("Structured result", false, verbatim(call.structured)),
  ];
}

/** @param {Ref} ref @param {string} task @param {Row} row @returns {Promise<Child[]>} */
async function replyParts(ref, task, row) {
  if (row.relayed) return [h("p", "hint", "No model was asked for this reply. It repeats the subagent's answer, whose steps are above it.")];
  const step = row.entry ? await api.step(ref, row.entry) : await api.unanswered(task, row.scope).catch(() => undefined);
  if (!step) return [h("p", "hint", "The request shows here once the model has replied.")];
  const tools = step.tools.map((tool) => fold(tool.name, false, h("p", {}, tool.description), verbatim(tool.schema)));
  return [
    h("p", "hint", dotted(step.agent, step.model, duration(row.elapsed), breakdown(row.usage))),
    fold("System prompt", true, verbatim(step.system)),
    fold(count(step.messages.length, "message"), true, latest(step.messages)),
    fold(count(tools.length, "tool"), tools.length <= 8, h("div", "tools", ...tools)),
    step.output_schema && fold("Output schema", false, verbatim(step.output_schema)),
    step.settings && fold("Model settings", false, verbatim(step.settings)),
    fold("Reply", true, step.reply ? message(step.reply) : h("p", "hint", row.state === "working" ? "There is none yet." : "There was none.")),
    copyButton("Copy as JSON", () => JSON.stringify(step, null, 2)),
  ];
}

/** @param {Message[]} messages @returns {HTMLElement} */
function latest(messages) {
  const earlier = messages.slice(0, -messagesAtOnce);
  const more = earlier.length > 0 && expander(count(earlier.length, "earlier message"), () => latest(earlier));
  return h("div", {}, more, ...messages.slice(-messagesAtOnce).map(message));
}

/** @param {Message} message */
function message({ role, name, status, reasoning, text, calls = [], finish }) {
  return h("div", `message ${role}`,
    h("p", "hint", dotted(role, name, status !== "ok" && status, finish && `cut short: ${finish}`)),
    reasoning && fold("Reasoning", false, verbatim(reasoning)),
    text && verbatim(text),
    ...calls.map((call) => verbatim(`${call.name}(${call.arguments})`)));
}

/** @param {string} text */
function verbatim(text) {
  if (!text) return h("p", "hint", "Empty");
  const rest = text.slice(charactersAtOnce);
  const start = text.slice(0, charactersAtOnce);
  const more = rest && expander(`Show ${count(rest.length, "more character")}`, () => h("span", {}, rest));
  return h("div", "verbatim", h("pre", isTable(start) ? "table" : "", start, more), copyButton("Copy", () => text));
}

/** Reports whether several lines have columns, which wrapping would scramble. @param {string} text */
const isTable = (text) => text.split("\n").filter((line) => /\S(  |\t| \| )/.test(line.trimEnd())).length > 1;

/** A button that gives way to what it stands for. @param {string} label @param {() => HTMLElement} content */
function expander(label, content) {
  const button = h("button", "quiet", label);
  button.onclick = () => {
    button.replaceWith(content());
    body.focus();
  };
  return button;
}
