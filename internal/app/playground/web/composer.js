// The box in which a message is written. What is typed outlasts a reload.

import { byId, setText } from "./dom.js";
import { short } from "./format.js";
import { reporting } from "./notice.js";

/** @import { Agent } from "./types.js" */
/** @import { Turn } from "./turn.js" */

const [form, box] = [byId("composer", HTMLFormElement), byId("message", HTMLTextAreaElement)];
const [sendButton, stopButton] = [byId("send", HTMLButtonElement), byId("stop")];

/** @param {(text: string) => Promise<void>} send */
export function startComposer(send) {
  /** @param {string} text */
  const write = (text) => sessionStorage.setItem("draft", (box.value = text).slice(0, 1e6));
  box.value = sessionStorage.getItem("draft") ?? "";
  box.addEventListener("input", () => write(box.value));
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sendButton.click();
  };
  const submit = reporting(async () => {
    const text = box.value;
    write("");
    await send(text).catch((error) => {
      write(text + box.value);
      throw error;
    });
  });
  form.onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim()) submit();
    box.focus();
  };
}

/** @param {Agent | undefined} agent @param {Turn | undefined} last @param {boolean} open whether the scene takes messages */
export function drawComposer(agent, last, open) {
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
  if (last?.view().state === "waiting") return "Answer above, or stop the turn. A message never approves a call.";
  if (agent.problem) return `The manifests have an error, so messages go to the last good revision, ${short(agent.revision)}.`;
  if (last && last.revision !== agent.revision) return `The manifests were edited: the next message runs revision ${short(agent.revision)}. Rerun a turn to compare.`;
  return "Enter sends, and Shift+Enter starts a new line.";
}
