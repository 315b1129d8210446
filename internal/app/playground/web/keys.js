// Keyboard shortcuts, and the dialog that lists them. Letters need Alt, so that typing never sets one off.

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
const inTurn = (selector) => /** @type {HTMLElement | null | undefined} */ ((focusedTurn() ?? turns().at(-1))?.querySelector(selector));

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

/** @param {string} key */
const needsAlt = (key) => /^[a-z]$/.test(key);

fill(byId("keys"), ...shortcuts.flatMap(([key, what]) => [h("dt", {}, h("kbd", {}, needsAlt(key) ? `Alt+${key.toUpperCase()}` : key)), h("dd", {}, what)]));
byId("show-keys").onclick = () => dialog.showModal();
byId("close-keys").onclick = () => dialog.close();

/** @param {KeyboardEvent} event @param {boolean} inField */
function shortcutOf({ key, code, altKey }, inField) {
  // On a Mac, Option and a letter is another character, which a text field must get.
  const pressed = altKey && !inField && !needsAlt(key) ? code.replace("Key", "").toLowerCase() : key;
  return shortcuts.find(([each]) => each === pressed && (needsAlt(each) ? altKey : !inField))?.[2];
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.isComposing || document.querySelector("dialog[open]")) return;
  const target = /** @type {Element} */ (event.target);
  const field = target.closest("input, textarea, select");
  const shortcut = shortcutOf(event, Boolean(field));
  if (shortcut) {
    event.preventDefault();
    if (!event.repeat) shortcut();
  } else if (event.key === "Escape" && field instanceof HTMLElement) {
    const next = focusedTurn() ?? turns().at(-1);
    next ? next.focus({ preventScroll: true }) : field.blur();
  } else if (event.key === "Escape" && inspected()) {
    closeInspector();
  } else if (!field && /^\S$/u.test(event.key)) {
    // Typing goes to the composer. Without one it still leaves a button, which its next space would press.
    target.closest("button")?.blur();
    byId("message").focus();
  }
});
