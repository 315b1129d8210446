// The forms with which a person approves calls and answers questions.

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
  /** @type {Map<string, Decision>} */
  const decisions = new Map();
  const cards = asks.map(({ id, agent, tool, arguments: given }) => {
    const reason = h("input", { placeholder: "Reason for rejecting (optional)", ariaLabel: "Reason for rejecting" });
    const buttons = [h("button", "primary", "Approve"), h("button", {}, "Reject")];
    for (const button of buttons) {
      button.onclick = () => {
        const approved = button === buttons[0];
        decisions.set(id, { id, approved, reason: approved ? "" : reason.value });
        for (const each of buttons) each.ariaPressed = String(each === button);
        if (decisions.size === asks.length) decide([...decisions.values()]);
      };
    }
    reason.onkeydown = (event) => void (event.key === "Enter" && !event.isComposing && buttons[1].click());
    return h("div", { className: "ask", role: "group", ariaLabel: `Approval of ${tool}` },
      h("p", {}, h("b", {}, agent || "The agent"), " wants to call ", h("code", {}, revealed(tool))),
      h("pre", {}, revealed(given)),
      h("div", "buttons", ...buttons, reason));
  });
  return h("div", {}, ...cards, asks.length > 1 && h("p", "hint", "Nothing runs until each call has a decision."));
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
