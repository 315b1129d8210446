// Keyboard shortcuts, and the dialog that lists them.

import { byId, fill, h } from "./dom.js";
import { closeInspector, inspected } from "./inspector.js";

const dialog = byId("keys-dialog", HTMLDialogElement);
const turns = () => [...byId("stage").querySelectorAll("article")];
const focusedTurn = () => document.activeElement?.closest("article") ?? undefined;

/** @param {string} id */
const focus = (id) => () => byId(id).focus();
/** @param {string} id */
const press = (id) => () => byId(id).hidden || byId(id).click();
/** @param {number} by */
const moveTurn = (by) => () => {
  const [all, current] = [turns(), focusedTurn()];
  (current ? all[all.indexOf(current) + by] : all.at(-1))?.focus();
};
/** @param {string} selector */
const inTurn = (selector) => /** @type {HTMLElement | null | undefined} */ (focusedTurn()?.querySelector(selector));

/** @type {[key: string, what: string, action: () => void][]} */
const shortcuts = [
  ["/", "Write a message", focus("message")],
  ["x", "Stop the turn", press("stop")],
  ["k", "Previous turn", moveTurn(-1)],
  ["j", "Next turn", moveTurn(1)],
  ["o", "Go to the turn's steps: ↑ and ↓ move, Enter opens", () => inTurn(".step[tabindex='0']")?.focus()],
  ["i", "Go to the open step", focus("inspector-body")],
  ["w", "Go to what the turn waits for", () => inTurn(".ask button, .ask input")?.focus()],
  ["r", "Rerun the turn and compare", () => inTurn(".rerun")?.click()],
  ["t", "Save as a test", press("save")],
  ["n", "New session", press("new")],
  ["s", "Search sessions", focus("search")],
  ["a", "Pick an agent", focus("agent")],
  ["c", "Show or hide the findings", press("verdict")],
  ["?", "This list", () => dialog.showModal()],
];

fill(byId("keys"), ...shortcuts.flatMap(([key, what]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, what)]));
byId("show-keys").onclick = () => dialog.showModal();
byId("close-keys").onclick = () => dialog.close();

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  const field = /** @type {Element} */ (event.target).closest("input, textarea, select");
  if (event.key === "Escape" && field instanceof HTMLElement) {
    const next = focusedTurn() ?? turns().at(-1);
    next ? next.focus({ preventScroll: true }) : field.blur();
  } else if (event.key === "Escape" && inspected()) {
    closeInspector();
  }
  const shortcut = !field && shortcuts.find(([key]) => key === event.key);
  if (!shortcut || (event.repeat && event.key === "r")) return;
  event.preventDefault();
  shortcut[2]();
});
