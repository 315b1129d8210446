// The box in which a message is written. What is typed stays with its session, and outlasts a reload.

import { byId, setText } from "./dom.js";
import { short } from "./format.js";
import { dismiss, report } from "./notice.js";
import { href, refOf, route } from "./route.js";

/** @import { Agent, Ref } from "./types.js" */
/** @import { Turn } from "./turn.js" */

const [form, box] = [byId("composer", HTMLFormElement), byId("message", HTMLTextAreaElement)];
const [sendButton, stopButton] = [byId("send", HTMLButtonElement), byId("stop")];

/** What is typed for a session, and its last message if the server is not known to have it.
 * @typedef {{text: string, unconfirmed?: {text: string, id: string}, sending?: boolean}} Draft */

/** Larger drafts last only until a reload, since the browser's storage is small. */
const storedCharacters = 100_000;
/** @type {Map<string, Draft>} */
const drafts = new Map();
/** The key of the draft that is in the box. */
let shown = "";

/** @param {Ref} ref */
const keyOf = (ref) => `draft${href(refOf(ref))}`;
/** @param {string} key @returns {Draft} */
const read = (key) => drafts.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? '{"text":""}');

/** Puts a message that is on its way back into the text. @param {Draft} draft @returns {Draft} */
const unsent = ({ text, unconfirmed, sending }) => ({ text: sending && unconfirmed ? unconfirmed.text + text : text, unconfirmed, sending: false });

/** @param {string} key @param {Partial<Draft>} change */
function write(key, change) {
  const draft = { ...read(key), ...change };
  const encoded = JSON.stringify(unsent(draft)); // a reload may cut the request off
  drafts.set(key, draft);
  if (key === shown && box.value !== draft.text) box.value = draft.text;
  if (encoded.length > storedCharacters || !(draft.text || draft.unconfirmed)) sessionStorage.removeItem(key);
  else sessionStorage.setItem(key, encoded);
}

function showDraft() {
  const key = keyOf(route());
  if (key !== shown) box.value = read((shown = key)).text;
}

/** Forgets a message that has arrived, so that the same words can be sent as a new one. @param {string} key @param {string | undefined} id */
function settle(key, id) {
  const { text, unconfirmed, sending } = read(key);
  if (!unconfirmed || unconfirmed.id !== id) return;
  const putBack = !sending && text.startsWith(unconfirmed.text);
  write(key, { text: putBack ? text.slice(unconfirmed.text.length) : text, unconfirmed: undefined, sending: false });
}

/** Hands what has been typed since a session's first message to that session. @param {Ref} ref */
export function carryDraft(ref) {
  const unnamed = keyOf({ ...ref, id: "" });
  write(keyOf(ref), { text: read(unnamed).text });
  write(unnamed, { text: "" });
}

/** @param {(text: string, id: string) => Promise<void>} send gets the same id for a message that is sent again */
export function startComposer(send) {
  addEventListener("hashchange", showDraft);
  box.addEventListener("input", () => write(shown, { text: box.value }));
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) sendButton.click();
  };
  async function submit() {
    const [key, text] = [shown, box.value];
    const { unconfirmed, sending } = read(key);
    if (sending) return;
    const id = unconfirmed?.text === text ? unconfirmed.id : crypto.randomUUID();
    dismiss();
    write(key, { text: "", unconfirmed: { text, id }, sending: true });
    try {
      await send(text, id);
      settle(key, id);
    } catch (error) {
      if (read(key).unconfirmed?.id !== id) return; // the session shows it, so only the answer was lost
      write(key, unsent(read(key)));
      report(error);
    }
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim()) submit();
    box.focus();
  };
}

/** @param {Agent | undefined} agent @param {Turn | undefined} last @param {boolean} open whether the scene takes messages */
export function drawComposer(agent, last, open) {
  showDraft();
  settle(shown, last?.view().message);
  const state = last?.view().state;
  const busy = state === "working" || state === "waiting";
  form.hidden = !open && !busy;
  box.hidden = sendButton.hidden = !open;
  box.placeholder = `Message ${agent?.id.split("/")[1] ?? "the agent"}`;
  sendButton.disabled = busy || !agent?.revision;
  stopButton.hidden = !busy;
  stopButton.onclick = () => (last?.stop(), box.focus());
  setText(byId("composer-hint"), open ? hint(agent, last) : "");
}

/** @param {Agent | undefined} agent @param {Turn | undefined} last */
function hint(agent, last) {
  if (!agent?.revision) return "The manifests have no working agent of this name, so nothing can be sent.";
  if (read(shown).sending) return "Sending…";
  if (last?.view().state === "waiting") return "Answer above, or stop the turn. A message never approves a call.";
  if (agent.problem) return `The manifests have an error, so messages go to the last good revision, ${short(agent.revision)}.`;
  if (last && last.revision !== agent.revision) return `The manifests were edited: the next message runs revision ${short(agent.revision)}. Rerun a turn to compare.`;
  return "Enter sends, and Shift+Enter starts a new line.";
}
