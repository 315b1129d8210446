// Breaks manifests and compares turns as a person would. revisions_test.go has the model's and the tools' lines.

import assert from "node:assert/strict";
import { readFile, rename, writeFile } from "node:fs/promises";
import { choose, lastTurn, page, play, say, screenshot, sees, setup } from "./page.mjs";

const [verdict, standing, facts] = ["#verdict", "#standing", "#facts"].map((id) => page.locator(id));
const [findings, options, outcome] = ["#finding-list li", "#agent option", ".outcome"].map((selector) => page.locator(selector));
const rerunSide = page.getByRole("region", { name: "Rerun" });
/** @type {Record<"stopTools" | "startTools", string>} */
const tools = JSON.parse(process.argv[2]);
const [desk, skill] = ["desk/desk.yaml", "desk/skills/refunds/SKILL.md"];

/** Saves an edit in one step, and returns a way to undo it. @param {string} file @param {string} from @param {string} to */
async function edit(file, from, to) {
  const text = await readFile(file, "utf8");
  assert.ok(text.includes(from), `${file} lacks ${from}`);
  const save = (/** @type {string} */ content) => writeFile("saving", content).then(() => rename("saving", file));
  await save(text.replace(from, to));
  return () => save(text);
}

const revision = async () => String((await facts.innerText()).match(/revision (\w+)/)?.[1]);

/** Edits the prompt, and waits until that runs. @param {string} from @param {string} to */
async function revise(from, to) {
  const before = await revision();
  await edit(desk, from, to);
  await facts.filter({ hasNotText: before }).waitFor();
}

/** The local skill is a warning, so this is as good as it gets. */
const mended = () => sees(verdict, /^1 warning$/);

/** @param {string} text @param {string} [state] */
async function ask(text, state) {
  await page.locator("#new").click();
  await sees(page.locator(".blank"), "Answers questions");
  await say(text, state);
}

/** Reruns the last turn on the page. */
async function rerun() {
  const before = page.url();
  await choose(lastTurn.locator(".rerun"));
  await page.waitForURL((url) => url.href !== before);
  await sees(page.locator("#title"), "rerun");
}

/** @param {string} title @returns {Promise<string[]>} the marked words of that diff */
async function marked(title) {
  await sees(page.locator("summary"), title);
  return page.locator("details").filter({ hasText: title }).locator("mark").allTextContents();
}

await play({
  async "a broken agent is marked, says why, and is not the one that opens"() {
    await page.goto(setup.address);
    await sees(page.locator(".blank"), "Answers questions about orders");
    assert.deepEqual(await options.allInnerTexts(), ["⚠ kagent/archive (cannot run)", "kagent/desk"]);
    await page.locator("#agent").selectOption("kagent/archive");
    await sees(standing, /archive cannot run.*archive\.yaml:\d+.*kagent\/attic/s);
    await screenshot("broken-agent");
    await edit("desk/archive.yaml", "name: attic", "name: shop");
    await standing.waitFor({ state: "hidden" });
    await page.locator("#agent").selectOption("kagent/desk");
    await mended();
  },

  async "a misspelled tool leaves the last good revision running"() {
    const [good, undo] = [await revision(), await edit(desk, "[find_order]", "[find_ordr]")];
    await sees(standing, new RegExp(`last good revision, ${good}.*no tool "find_ordr".*needs approval`, "s"));
    await ask("Hello");
    await sees(lastTurn.locator("footer"), good);
    await sees(verdict, "1 error");
    await screenshot("misspelled");
    await undo();
    await standing.waitFor({ state: "hidden" });
  },

  async "so does a YAML slip under --model, which comes first and is said in a comparison"() {
    const [good, undo] = [await revision(), await edit("platform.yaml", '"0.2"}', '"0.2"')];
    await sees(standing, new RegExp(`last good revision, ${good}.*platform\\.yaml:\\d+`, "s"));
    await sees(verdict, "1 error");
    assert.match(await findings.first().innerText(), /platform\.yaml:\d+/);
    await rerun();
    await sees(page.locator(".caveat"), "does not show your latest edit");
    await sees(rerunSide, `revision ${good}`);
    await screenshot("slip");
    await undo();
    await page.locator(".caveat").waitFor({ state: "hidden" });
    await sees(page.locator(".basis"), "No edit shows here");
    await sees(outcome, "Same path · Same answer");
  },

  async "a file of -f that is moved away is an error until it is back"() {
    const good = await revision();
    await rename("platform.yaml", "away.yaml");
    await sees(standing, /last good revision.*platform\.yaml/s);
    await edit(desk, "friendly", "kind");
    await sees(verdict, /^1 error$/);
    assert.equal(await revision(), good);
    await rename("away.yaml", "platform.yaml");
    await facts.filter({ hasNotText: good }).waitFor();
    await sees(page.locator(".caveat"), "have changed since this rerun");
  },

  async "an agent that is mistyped or deleted is named"() {
    const undo = await edit("desk/archive.yaml", "kagent.dev", "kagnet.dev");
    await sees(findings, /archive\.yaml:2.*Agent "archive" has apiVersion/);
    await sees(page.locator("#agent"), "archive (edit not running)");
    await rename("desk/archive.yaml", "away.yaml");
    await sees(verdict, /^2 warnings$/);
    await verdict.click();
    await sees(findings, /archive\.yaml.*kagent\/archive.*no longer in the manifests/);
    await undo();
    await mended();
  },

  async "a server that goes down is one error, without an edit"() {
    await fetch(tools.stopTools);
    await sees(verdict, "1 error");
    assert.match(await findings.first().innerText(), /cannot list the tools of MCP server shop/);
    assert.doesNotMatch(await page.locator("main").innerText(), /--offline/);
    await sees(standing, "may not work");
    await screenshot("server-down");
    await fetch(tools.startTools);
    await page.locator("#check-again").dispatchEvent("click"); // a repeated check may have hidden it
    await mended();
  },

  async "a comparison opens at its diff, marks words, and tells arguments apart"() {
    await ask("Hello");
    await say("Look it up");
    assert.ok(await page.locator("#stage").evaluate((stage) => stage.scrollTop > 0));
    await revise("order one", "order two");
    await rerun();
    await sees(outcome, "Same tools, other arguments · Same answer");
    assert.equal(await page.locator("#stage").evaluate((stage) => stage.scrollTop), 0);
    assert.deepEqual(await marked("Edited: prompt of the agent"), ["one", "two"]);
    assert.deepEqual(await marked("find_order: the arguments differ"), ["one", "two"]);
    await page.getByText("the arguments differ").click();
    await screenshot("arguments");
  },

  async "it is found again from its fork"() {
    const comparison = page.url();
    await rerunSide.getByRole("link", { name: "Open the session" }).click();
    await page.locator("#message").focus();
    await say("Hello");
    await screenshot("fork");
    await page.getByRole("link", { name: "Compare turn 2 with the original" }).click();
    await sees(outcome, "other arguments");
    assert.equal(page.url(), comparison);
  },

  async "a failed call and a rejected call are no same path"() {
    await ask("Look it up twice");
    await rerun();
    await sees(outcome, "Same tools, other outcomes · Same answer");
    await ask("Refund it", "waiting");
    await choose(page.getByRole("button", { name: "Approve" }));
    await sees(lastTurn, "Done.");
    await rerun();
    await sees(outcome, "The rerun waits for you");
    await choose(rerunSide.getByRole("button", { name: "Reject" }));
    await sees(outcome, "Same tools, other outcomes · Same answer");
    await sees(page.locator(".calls"), /refund: the outcomes differ.*denied/s);
  },

  async "different errors are no same answer"() {
    await ask("Fail", "failed");
    await rerun();
    await sees(outcome, "Both failed, with different errors");
  },

  async "a skill's edit shows, although the revision is the same"() {
    await ask("Read the skill");
    await edit(skill, "30 days", "14 days");
    await edit(skill, "When to", "How to");
    await rerun();
    await sees(outcome, "Same tools, other results");
    assert.deepEqual(await marked("Edited: skill refunds"), ["30", "14"]);
    assert.deepEqual(await marked("skills offered to the agent"), ["When", "How"]);
    await sees(page.locator(".basis"), "outside the manifests");
    await screenshot("skill");
  },

  async "a skill that is broken is an error, with no edit of a manifest"() {
    const undo = await edit(skill, "description:", "descrption:");
    await sees(findings, /refunds.*no description/);
    await sees(standing, "may not work");
    await undo();
    await mended();
  },
});
