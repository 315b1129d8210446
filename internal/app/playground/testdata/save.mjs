// Saves a session whose prompts are edited along the way. The dialog must say what a replay then does.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { edit, page, play, say, sees, setup } from "./page.mjs";

const status = page.locator("#save-status");

/** Saves the session, and replays it. @param {string} name */
async function saveAndReplay(name) {
  await page.getByRole("button", { name: "Save as test" }).click();
  await page.locator("#test-name").fill(name);
  await page.locator("#save-submit").click();
  await sees(status, "Saved");
  const said = await status.innerText();
  await page.locator("#close-save").click();
  await page.locator("#message").click();
  const replay = spawnSync(setup.bridle, ["test", "-f", "swarm", "--replay", `swarm/tests/${name}.test.yaml`], { encoding: "utf8" });
  return { said, code: replay.status, printed: replay.stdout };
}

/** Edits the manifests, and waits until the server has read them. @param {string} from @param {string} to */
async function revise(from, to) {
  const revision = () => page.evaluate(async () => (await (await fetch("/api/workspace")).json()).agents[0].revision);
  const before = await revision();
  await edit(from, to);
  while ((await revision()) === before) await page.waitForTimeout(50);
}

await play({
  async "with no edit there is no remark, and the replay names the model that it did not try"() {
    await page.goto(setup.address);
    await sees(page.locator(".blank"), "on-call");
    await say("Why is checkout down?");
    const { said, code, printed } = await saveAndReplay("unedited");
    assert.doesNotMatch(said, /Note/);
    assert.equal(code, 0, printed);
    assert.match(printed, /ollama\/qwen3:8b is untested: the replies come from openai\/scripted/);
  },

  async "a turn before an edit of the root's prompt is stale, and the dialog says so"() {
    await revise("Answer briefly.", "Answer <b>kindly</b>.");
    await say("Thanks");
    const { said, code, printed } = await saveAndReplay("root");
    assert.match(said, /the prompt of on-call has changed since turn 1 ran: .*<b>kindly<\/b>.*--record-model/s);
    assert.doesNotMatch(said, /turn 2|cluster/);
    assert.equal(code, 1, printed);
    assert.match(printed, /STALE.*the prompt of on-call has changed since turn 1 ran/s);
  },

  async "so is one before an edit of a subagent's, with no turn since"() {
    await revise("You read a Kubernetes cluster.", "You watch a cluster.");
    const { said, printed } = await saveAndReplay("subagent");
    assert.match(said, /the prompt of cluster has changed since turn 1 ran/);
    assert.match(printed, /the prompt of cluster has changed/);
  },
});
