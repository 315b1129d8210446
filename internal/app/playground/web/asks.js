// The forms with which a person approves calls and answers questions.

import { deliberate } from "./deliberate.js";
import { h } from "./dom.js";
import { revealed } from "./format.js";

/** @import { Ask, Decision, Question } from "./types.js" */

/** @param {Ask[]} asks @param {(decisions: Decision[]) => void} decide */
export function askForm(asks, decide) {
  return asks[0].questions.length > 0 ? questions(asks[0], decide) : approvals(asks, decide);
}

/** Each call gets a decision of its own. They are sent when the last has one.
 * @param {Ask[]} asks @param {(decisions: Decision[]) => void} decide */
function approvals(asks, decide) {
  const send = h("button", { className: "primary", hidden: true }, "Send the decisions");
  const cards = asks.map((ask) => approval(ask, asks.length > 1, (final) => {
    const complete = cards.every((card) => card.decided());
    send.hidden = !complete || final;
    if (complete && final) sendAll();
  }));
  // Reasons are read only now, so that one typed after its Reject counts.
  const sendAll = () => decide(cards.map((card) => card.decision()));
  deliberate(send, sendAll);
  return h("div", {}, ...cards.map((card) => card.element),
    asks.length > 1 && h("div", "buttons", h("p", "hint", "Nothing runs until each call has a decision."), send));
}

/** @param {Ask} ask @param {boolean} several @param {(final: boolean) => void} changed is told false while a reason may follow */
function approval({ id, agent, tool, arguments: given }, several, changed) {
  const reason = h("input", { placeholder: "Reason for rejecting (optional)", ariaLabel: "Reason for rejecting" });
  const [approve, reject] = [h("button", "primary", "Approve"), h("button", {}, "Reject")];
  /** @type {boolean | undefined} */
  let approved;
  /** @param {boolean} yes @param {boolean} final */
  function choose(yes, final) {
    approved = yes;
    [approve.ariaPressed, reject.ariaPressed] = [String(yes), String(!yes)];
    if (!final) reason.focus({ preventScroll: true });
    changed(final);
  }
  deliberate(approve, () => choose(true, true));
  deliberate(reject, () => choose(false, !several || reason.value !== ""));
  reason.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault(); // the composer, which gets the focus, would take it for a new line
    if (!event.repeat) choose(false, true);
  };
  return {
    element: h("div", { className: "ask", role: "group", ariaLabel: `Approval of ${tool}` },
      h("p", {}, h("b", {}, agent || "The agent"), " wants to call ", h("code", {}, revealed(tool))),
      h("pre", {}, revealed(given)),
      h("div", "buttons", approve, reject, reason)),
    decided: () => approved !== undefined,
    /** @returns {Decision} */
    decision: () => ({ id, approved, reason: approved ? "" : reason.value }),
  };
}

/** @param {Ask} ask @param {(decisions: Decision[]) => void} decide */
function questions(ask, decide) {
  const fields = ask.questions.map(question);
  const form = h("form", "ask", ...fields.map((field) => field.element), h("div", "buttons", h("button", "primary", "Answer")));
  form.onsubmit = (event) => {
    event.preventDefault();
    const unanswered = fields.find((field) => field.answers().length === 0);
    if (unanswered) unanswered.element.querySelector("input")?.focus();
    else decide([{ id: ask.id, answers: fields.map((field) => field.answers()) }]);
  };
  return form;
}

/** @param {Question} question @param {number} index */
function question({ question, choices = [], multiple }, index) {
  const boxes = choices.map((value) => h("input", { type: multiple ? "checkbox" : "radio", name: `question-${index}`, value }));
  const other = h("input", { placeholder: choices.length > 0 ? "Something else" : "Your answer", ariaLabel: `Answer to: ${question}` });
  if (!multiple) {
    other.oninput = () => boxes.forEach((box) => (box.checked = false));
    for (const box of boxes) box.oninput = () => (other.value = "");
  }
  return {
    element: h("fieldset", {}, h("legend", {}, question), ...boxes.map((box) => h("label", {}, box, box.value)), other),
    answers: () => [...boxes.filter((box) => box.checked), other].map((input) => input.value.trim()).filter(Boolean),
  };
}
