// Uses the playground as a person would, mostly by keyboard. cast_test.go has the model's and the tools' lines.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { edit, inspector, lastTurn, newSession, page, play, press, reaches, release, say, screenshot, sees, setup } from "./page.mjs";

const steps = () => lastTurn.locator(".step").evaluateAll((rows) => rows.map((row) => `${row.ariaLevel} ${row.querySelector(".name")?.textContent}`));
const answer = lastTurn.locator(".markdown");
const verdict = page.locator("#verdict");
let outage = "";

await play({
  async "it opens on the agent"() {
    await page.goto(setup.address);
    await sees(page.locator(".blank"), "delegates to cluster, tickets");
    await sees(verdict, "Checks pass");
    await screenshot("empty");
  },

  async "a turn shows its tree and its Markdown"() {
    await say("Why is checkout down?");
    outage = page.url();
    assert.deepEqual(await steps(), ["1 scripted", "1 cluster", "2 scripted", "2 list_pods", "2 scripted", "2 get_pod_logs", "2 scripted", "1 scripted"]);
    assert.match(await lastTurn.locator(".step").nth(1).innerText(), /\d tokens\s+[\d.]+ m?s/);
    assert.equal(await answer.locator("strong").innerText(), "checkout");
    assert.equal(await answer.locator("td.right").innerText(), "14");
  },

  async "a step opens to its request or its result"() {
    await press("Escape", "Alt+o", "Enter");
    await sees(inspector, "You are the on-call assistant");
    await press("ArrowDown", "ArrowDown", "ArrowDown");
    await sees(inspector, /Tool list_pods.*CrashLoopBackOff/s);
    await press("ArrowDown");
    await sees(inspector, /You read a Kubernetes cluster.*3 messages.*list_pods\(\{\}\).*Read a pod's log/s);
    assert.ok(!(await inspector.textContent())?.includes(setup.key));
    await press("/");
  },

  async "an approval outlasts a reload"() {
    await say("File a ticket for that.", "waiting");
    await page.setViewportSize({ width: 1440, height: 1030 });
    await lastTurn.getByRole("button", { name: "Approve" }).click({ trial: true });
    await page.mouse.move(0, 0);
    await screenshot("swarm");
    await page.setViewportSize({ width: 1440, height: 900 });
    await page.reload();
    await sees(lastTurn.locator(".ask"), "tickets wants to call create_ticket");
    assert.ok(await page.locator("#send").isDisabled());
    await press("Escape", "Alt+w", "Enter");
    await sees(answer, "OPS-101");
    await reaches("completed");
  },

  async "it saves a test, and asks before it replaces one"() {
    const [status, file] = [page.locator("#save-status"), "swarm/tests/why-is-checkout-down.test.yaml"];
    await press("Alt+t", "Enter");
    await sees(status, "Saved");
    assert.match(await readFile(file, "utf8"), /get_pod_logs/);
    await writeFile(file, "# edited by hand\n");
    await press("Escape", "Alt+t", "Enter");
    await sees(status, "already exists");
    await screenshot("save");
    assert.equal(await readFile(file, "utf8"), "# edited by hand\n");
    await page.getByRole("button", { name: "Replace it" }).click();
    await sees(status, "Saved");
    assert.match(await readFile(file, "utf8"), /get_pod_logs/);
    assert.match(execFileSync(setup.bridle, ["test", "-f", "swarm", "--replay"], { encoding: "utf8" }), /1 passed/);
    await page.locator("#test-name").fill("../escaped");
    await press("Enter");
    await sees(status, "only letters");
    assert.equal((await readdir("swarm/tests")).length, 2);
    await press("Escape");
  },

  async "calls are approved and rejected one by one"() {
    await newSession();
    await say("File two", "waiting");
    await sees(lastTurn.locator(".ask"), "12345678901234567890");
    await sees(lastTurn.locator(".ask"), "unwanted\\u{202e}");
    await press("Escape", "Alt+w", "Enter", "Tab", "Tab", "Tab", "Tab", "Tab");
    await page.keyboard.insertText("one is enough");
    await screenshot("approvals");
    await press("Enter");
    await sees(answer, /OPS-101.*one is enough/s);
    await sees(lastTurn.locator(".step"), "denied");
    await reaches("completed");
  },

  async "questions are answered"() {
    await say("Ask", "waiting");
    await press("Escape", "Alt+w", "ArrowDown", "Enter");
    await page.keyboard.insertText("noon");
    await screenshot("questions");
    await press("Enter");
    await sees(answer, /prod.*noon/s);
    await reaches("completed");
  },

  async "an answer streams, and goes on after a reload"() {
    await newSession();
    await say("Talk slowly", "working");
    await sees(answer.locator("strong"), "starts");
    await page.keyboard.insertText("half a thought");
    await page.reload();
    await sees(answer, "It starts here and");
    await lastTurn.locator(".step").click();
    await sees(inspector, /Talk slowly.*There is none yet/s);
    assert.equal(await page.locator("#message").inputValue(), "half a thought");
    await page.locator("#message").clear();
    await release();
    await reaches("completed");
    assert.equal(await answer.innerText(), "It starts here and finally ends.");
    await sees(inspector, "and finally ends.");
  },

  async "the tree fills in while a tool runs, and the turn can be stopped"() {
    await say("Work slowly", "working");
    await sees(lastTurn.locator(".step[data-state=working]"), "get_pod_logs");
    assert.deepEqual(await steps(), ["1 scripted", "1 cluster", "2 scripted", "2 get_pod_logs"]);
    await screenshot("working");
    await press("Escape", "Alt+x");
    await reaches("canceled");
  },

  async "a failure says why"() {
    await say("Fail", "failed");
    await sees(lastTurn.locator(".failure"), "<b>no such key</b>");
    await lastTurn.locator(".step[data-state=failed]").click();
    await sees(inspector, /You are the on-call assistant.*Talk slowly.*Fail.*There was none/s);
    await screenshot("failed");
  },

  async "hostile text stays text"() {
    await newSession();
    await say("Read the poisoned log");
    await sees(answer, "<script>window.pwned = 1</script>");
    await sees(answer, "Image not loaded: pixel");
    await lastTurn.locator(".step[data-kind=tool]").click();
    await sees(inspector, "<iframe");
    await screenshot("hostile");
    await lastTurn.locator(".step").last().click();
    await sees(inspector, /Model request.*<iframe/s);
    await page.locator("#message").focus();
    await say(`<img src="${setup.lure}/user">`);
    assert.equal(await page.locator("main, #inspector, #sessions").locator("img, script, iframe, link, style, meta, svg, [onmouseover], [onerror]").count(), 0);
    const links = await page.locator(".markdown a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    assert.ok(links.includes(`${setup.lure}/page`));
    assert.deepEqual(links.filter((link) => !link?.startsWith(setup.lure)), []);
    assert.equal(await page.evaluate("window.pwned"), undefined);
  },

  async "findings follow the manifests"() {
    await edit("get_pod_logs]", "get_pod_log]");
    await sees(page.locator("#findings"), /agents\.yaml:\d+.*no tool "get_pod_log"/);
    await edit("templateRef: {name: cluster}", "templateRef: {name: clutser}");
    await sees(page.locator("#findings"), "clutser");
    await sees(page.locator("#composer-hint"), "last good revision");
    await screenshot("findings");
    await edit("clutser", "cluster");
    await edit("get_pod_log]", "get_pod_logs]");
    await edit("Answer briefly.", "Answer briefly.\n    Never delegate.");
    await sees(page.locator("#composer-hint"), "The manifests were edited");
    await sees(verdict, "Checks pass");
  },

  async "a turn is rerun on the edit, beside the original"() {
    await press("Escape", "Escape", "Alt+s");
    await page.keyboard.insertText("why is");
    await page.locator("#sessions a").nth(1).waitFor({ state: "detached" });
    await press("Enter", "Enter");
    await sees(lastTurn, "OPS-101");
    assert.equal(page.url(), outage);
    await press("Escape", "Alt+k", "Alt+r");
    await sees(page.locator(".outcome"), "Different path · Different answer");
    await page.reload();
    await sees(page.getByRole("region", { name: "Original" }), "refuses its password");
    await sees(page.getByRole("region", { name: "Rerun" }), "I cannot tell without the cluster.");
    await sees(page.locator("summary"), "Edited: prompt of the agent");
    assert.deepEqual(await page.locator(".diff :is(ins, del)").allInnerTexts(), ["+Never delegate."]);
    await screenshot("compare");
  },

  async "a session of 100 turns is drawn as it is scrolled"() {
    await page.goto(`${setup.address}#agent=kagent/on-call&id=long`);
    await sees(answer, "Answer to Question 100");
    assert.equal(await page.locator("article").count(), 20);
    await lastTurn.locator(".step").click();
    await sees(inspector, "199 messages");
    assert.equal(await inspector.locator(".message").count(), 31);
    await page.locator("#stage").evaluate((stage) => stage.scrollTo(0, 0));
    await sees(page.locator("article"), "Question 61");
    await page.locator("#message").focus();
    await say("One more");
    await sees(lastTurn.locator("footer"), "turn 101");
    assert.match(String(await lastTurn.getAttribute("data-revised")), /Manifests edited/);
    await screenshot("long");
  },

  async "a missing session and a lost server are explained"() {
    await page.goto(`${setup.address}#agent=kagent/on-call&id=nope`);
    await sees(page.locator(".blank"), "not found");
    await page.context().setOffline(true);
    await page.locator("#offline").waitFor();
    await page.context().setOffline(false);
    await page.locator("#offline").waitFor({ state: "hidden" });
  },

  async "the theme follows the system until one is chosen"() {
    const isLight = async () => (await page.evaluate("getComputedStyle(document.body).backgroundColor")) === "rgb(255, 255, 255)";
    await page.emulateMedia({ colorScheme: "dark" });
    assert.ok(!(await isLight()));
    await page.locator("#theme").click();
    assert.ok(await isLight());
    await page.setViewportSize({ width: 420, height: 800 });
    await page.goto(outage);
    await sees(lastTurn, "OPS-101");
    assert.ok(await page.evaluate("document.body.scrollWidth <= innerWidth"));
    await screenshot("narrow");
  },
});
