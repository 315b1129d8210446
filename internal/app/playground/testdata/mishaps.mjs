// Slips of the hand, more tabs, peers that fail, and everyday use. mishaps_test.go has the model's lines.

import assert from "node:assert/strict";
import { choose, edit, inspector, lastTurn, newSession, page, play, press, reaches, release, restart, say, screenshot, sees, setup } from "./page.mjs";

const [message, verdict, answer] = [page.locator("#message"), page.locator("#verdict"), lastTurn.locator(".markdown")];
const ask = lastTurn.locator(".ask");

/** Tells the model or the tools how to behave. @param {string} path */
const control = (path) => fetch(new URL(path, setup.release));
/** @param {string} tool @returns {Promise<string[]>} */
const callsOf = async (tool) =>
  ((await (await control("/tools/calls")).json()) ?? []).flatMap((/** @type {{Tool: string, Arguments: string}} */ call) => (call.Tool === tool ? call.Arguments : []));
/** @param {string} name */
const button = (name) => lastTurn.getByRole("button", { name, exact: true });

/** Opens the page once more. Such a tab shares its opener's process, and so is quick to start. */
async function openTab() {
  const [tab] = await Promise.all([page.waitForEvent("popup"), page.evaluate(() => void open(location.href))]);
  await tab.locator("article").first().waitFor();
  return tab;
}

/** Gives a button the second click of a double click, and types on. @param {import("playwright-core").Locator} target */
async function slipOnto(target) {
  await target.click({ trial: true });
  await target.hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.keyboard.type(" ok");
}

/** Makes the server's answer to the next POST go astray. @param {string} path */
const loseAnswer = (path) => page.route(`**/api/${path}?*`, (route) => route.fetch().then(() => route.abort()), { times: 1 });

/** Holds up the message that an act sends, and returns it. @param {() => Promise<void>} act */
async function holdSend(act) {
  /** @type {(route: import("playwright-core").Route) => void} */
  let hold = () => {};
  /** @type {Promise<import("playwright-core").Route>} */
  const held = new Promise((resolve) => (hold = resolve));
  await page.route("**/api/send?*", hold, { times: 1 });
  await act();
  return held;
}

/** Edits the manifests, and waits until they are what the next message runs. @param {string} from @param {string} to */
async function revise(from, to) {
  const before = await page.locator("#facts").innerText();
  await edit(from, to);
  await page.locator("#facts").filter({ hasNotText: before }).waitFor();
}

await play({
  async "typing neither approves nor reruns"() {
    await page.goto(setup.address);
    await sees(verdict, "Checks pass");
    await say("File one after another", "waiting");
    const url = page.url();
    await choose(button("Approve"));
    await sees(ask, "second");
    await page.keyboard.type("great, how come ");
    await press("Escape");
    await page.keyboard.type("we ran");
    assert.equal(await message.inputValue(), "great, how come we ran");
    assert.equal(page.url(), url);
    assert.deepEqual(await callsOf("create_ticket"), ['{"title":"first"}']);
    await message.clear();
    await press("Alt+x");
    await reaches("canceled");
  },

  async "a double click, or a click on a button that has only just come, approves nothing more"() {
    await newSession();
    await say("File one after another", "waiting");
    await page.evaluate(() => new MutationObserver((_, observer) => {
      const card = document.querySelector(".ask");
      if (!card?.textContent?.includes("second")) return;
      observer.disconnect();
      card.querySelector("button")?.dispatchEvent(new MouseEvent("click", { detail: 1 }));
    }).observe(document.body, { subtree: true, childList: true }));
    await choose(button("Approve"));
    await sees(ask, "second");
    await slipOnto(button("Approve"));
    await slipOnto(button("Rerun"));
    assert.equal(await message.inputValue(), " ok ok");
    await message.clear();
    await choose(button("Reject"));
    await reaches("completed");
    assert.deepEqual(await callsOf("create_ticket"), ['{"title":"first"}', '{"title":"first"}']);
  },

  async "a reason typed after Reject reaches the model, and the rows say who decided"() {
    await say("File two", "waiting");
    await choose(button("Reject").first());
    await page.keyboard.type("wrong queue");
    await page.context().setOffline(true);
    await page.locator("#offline").waitFor();
    await page.context().setOffline(false);
    await page.locator("#offline").waitFor({ state: "hidden" });
    await button("Reject").last().focus();
    await page.keyboard.down("Enter");
    await page.keyboard.down("Enter"); // it is held
    await page.keyboard.up("Enter");
    await page.keyboard.type("we have");
    await slipOnto(ask.last().getByRole("button", { name: "Reject" }));
    await screenshot("reasons");
    const slow = await holdSend(() => choose(button("Send the decisions")));
    await lastTurn.locator("[inert] .ask").first().waitFor();
    await slow.continue();
    await sees(answer, /wrong queue.*we have ok/s);
    await sees(lastTurn.locator(".step"), "rejected by the requester");
    await sees(page.locator("article").first().locator(".step"), "approved by the requester");
    await reaches("completed");
  },

  async "a tab that is behind answers nothing, and catches up"() {
    const tab = await openTab();
    await tab.route("**/api/latest?*", (route) => route.abort());
    await tab.waitForRequest("**/api/latest?*");
    await say("Ask one thing", "waiting");
    await tab.locator("#message").fill("unrelated");
    await tab.keyboard.press("Enter");
    await sees(tab.locator("#notice"), "nothing was sent");
    await sees(tab.locator(".ask"), "Which cluster?");
    assert.equal(await tab.locator("#message").inputValue(), "unrelated");
    await tab.unrouteAll();
    await ask.getByRole("textbox").fill("prod");
    await press("Enter");
    await sees(tab.locator("article").last().locator(".markdown"), "prod");
    await reaches("completed");
    await say("Seen in both");
    await sees(tab.locator(".markdown"), "You said: Seen in both");
    await tab.close();
  },

  async "a send or a rerun whose answer was lost runs once"() {
    await newSession();
    await loseAnswer("send");
    await message.fill("Lost first");
    await press("Enter");
    await sees(page.locator("#notice"), "safe to try again");
    await press("Enter");
    await sees(answer, "Lost first");
    await reaches("completed");
    await loseAnswer("send");
    await say("Lost later");
    assert.equal(await message.inputValue(), "");
    await page.reload();
    await say("Not lost");
    assert.deepEqual(await page.locator(".request").allInnerTexts(), ["Lost first", "Lost later", "Not lost"]);
    await loseAnswer("rerun");
    await choose(button("Rerun"));
    await sees(page.locator("#notice"), "safe to try again");
    await choose(button("Rerun"));
    await sees(page.locator("#sessions a"), /3 turns · fork/);
    assert.equal(await page.locator("#sessions a", { hasText: "Lost first" }).count(), 2);
  },

  async "a reload loses no message that is on its way, and swallows no repeat"() {
    await newSession();
    await say("Hello");
    for (const arrives of [false, true]) {
      await message.fill("Yes");
      const slow = await holdSend(() => press("Enter"));
      if (arrives) await slow.fetch();
      await page.reload();
      await reaches("completed");
      assert.equal(await message.inputValue(), arrives ? "" : "Yes");
    }
    await say("Yes");
    await sees(lastTurn.locator("footer"), "turn 3");
  },

  async "a hidden tab asks for nothing while its turn waits"() {
    await reaches("completed");
    await say("Ask one thing", "waiting");
    const tab = await openTab();
    await tab.evaluate(() => Object.defineProperty(document, "hidden", { value: true, configurable: true }));
    // The page in view is the clock.
    const tick = async () => {
      await press("Shift");
      await page.waitForResponse("**/api/watch?*");
    };
    await tick();
    let polls = 0;
    tab.on("request", (request) => /watch|latest/.test(request.url()) && polls++);
    for (let n = 0; n < 3; n++) await tick();
    assert.ok(polls <= 1, `it asked ${polls} times`); // one may have been under way
    await press("Alt+x");
    await tab.evaluate(() => Reflect.deleteProperty(document, "hidden"));
    await sees(tab.locator(".status"), "Stopped");
    await tab.close();
  },

  async "Stop works with seven tabs on a running turn, and what was streamed outlasts a restart"() {
    await newSession();
    await say("Talk slowly", "working");
    const tabs = [];
    while (tabs.length < 6) tabs.push(await openTab());
    for (const tab of tabs) await sees(tab.locator(".markdown"), "It starts here and");
    await page.locator("#stop").click();
    await reaches("canceled");
    for (const tab of tabs) await tab.close();
    await restart();
    await page.reload();
    await sees(answer, "It starts here and");
    await sees(lastTurn, "The reply was cut off here");
  },

  async "the page finds a turn again after a restart, and shows its text once"() {
    await say("Talk slowly", "working");
    await sees(answer, "It starts here and");
    await restart();
    await sees(lastTurn, "Resumed by process");
    await sees(answer, "It starts here and");
    assert.deepEqual(await answer.allInnerTexts(), ["It starts here and"]);
    await release();
    await reaches("completed");
    assert.deepEqual(await answer.allInnerTexts(), ["It starts here and finally ends."]);
  },

  async "a model that is down, throttled or locked says so, and Retry runs in place"() {
    await newSession();
    await control("/model/throttled");
    await say("Hello", "working");
    await sees(lastTurn.locator(".backoff"), /status 429.*trying again in 50s · \d+ s left/);
    await screenshot("backoff");
    await press("Alt+x");
    await reaches("canceled");
    await control("/model/down");
    await choose(button("Retry"));
    await reaches("failed");
    await sees(lastTurn.locator(".failure"), "that the server is running");
    await control("/model/locked");
    await choose(button("Retry"));
    await sees(lastTurn.locator(".failure"), /401.*check the key in OPENAI_API_KEY/);
    await screenshot("retry");
    await control("/model/well");
    await choose(button("Retry"));
    await sees(answer, "You said: Hello");
    await sees(verdict, "Checks pass");
    assert.equal(await page.locator("article").count(), 4);
  },

  async "a subagent's failures show, each with its own request"() {
    await newSession();
    await say("Fail twice");
    await sees(lastTurn.locator(".status"), "Completed, with 2 failed calls");
    await sees(lastTurn.locator(".warning"), "check the key in OPENAI_API_KEY");
    await sees(verdict, "1 warning");
    const failed = lastTurn.locator(".step[data-kind=model][data-state=error]");
    await failed.first().click();
    await sees(inspector, "doomed once");
    assert.doesNotMatch(await inspector.innerText(), /doomed again/);
    await screenshot("troubled");
    await failed.last().click();
    await sees(inspector, "doomed again");
  },

  async "a tool server that dies shows, and a warning outlasts a wait and a restart"() {
    await newSession();
    await say("File a ticket for that.", "waiting");
    await control("/tools/down");
    await choose(button("Approve"));
    await sees(lastTurn.locator(".status"), "Completed, with");
    await sees(lastTurn.locator(".warning"), "shop-tools");
    await sees(lastTurn, "If a server is down, start it");
    await sees(verdict, "warning");
    await screenshot("tools-down");
    await restart();
    await page.reload();
    await say("Warn, then ask", "waiting");
    await sees(lastTurn.locator(".warning"), "is unavailable");
    await ask.getByRole("textbox").fill("prod");
    await press("Enter");
    await reaches("completed");
    await sees(lastTurn.locator(".warning"), "is unavailable");
    await control("/tools/up");
    await restart();
    await page.reload();
    await sees(lastTurn.locator(".warning"), "is unavailable");
  },

  async "the list follows a session that is not on the stage"() {
    await newSession();
    await say("Think, then file", "working");
    await newSession();
    await sees(page.locator("#sessions a"), /Think, then file\s*Working/);
    await release();
    await sees(page.locator("#sessions a"), /Think, then file\s*Waiting for you/);
  },

  async "search takes words in any order, and a draft stays with its session"() {
    await message.fill("for a new one");
    await page.locator("#search").fill("  file   THINK ");
    await page.locator("#sessions a").nth(1).waitFor({ state: "detached" });
    await page.locator("#sessions a").click();
    await reaches("waiting");
    assert.equal(await message.inputValue(), "");
    await message.fill("for this one");
    await newSession();
    assert.equal(await message.inputValue(), "for a new one");
    await message.clear();
    await page.goBack();
    await page.reload();
    await reaches("waiting");
    assert.equal(await message.inputValue(), "for this one");
  },

  async "the inspector leaves Send free, widens, keeps a table's lines and copies"() {
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await newSession();
    await say("Why is checkout down?");
    await sees(lastTurn.locator("footer"), "4,000 read from cache, 500 written to cache");
    await page.setViewportSize({ width: 1024, height: 768 });
    await lastTurn.locator(".step[data-kind=tool]").first().click();
    const table = inspector.locator(".verbatim", { hasText: "CrashLoopBackOff" });
    assert.equal(await table.locator("pre").evaluate((pre) => getComputedStyle(pre).whiteSpace), "pre");
    await table.getByRole("button", { name: "Copy" }).click();
    let copied = "";
    for (let tries = 0; !copied && tries < 1000; tries++) copied = await page.evaluate(() => navigator.clipboard.readText());
    assert.match(copied, /^storefront-5c4b {2}Running\n/);
    await page.locator("#send").click({ trial: true });
    await screenshot("inspector-1024");
    const narrow = await inspector.evaluate((panel) => panel.clientWidth);
    await inspector.getByRole("button", { name: "Widen" }).click();
    assert.ok((await inspector.evaluate((panel) => panel.clientWidth)) > narrow + 100);
    await page.locator("#send").click({ trial: true });
    await lastTurn.locator(".step").last().click();
    await sees(inspector, "System prompt");
    await screenshot("inspector-wide");
    await page.setViewportSize({ width: 1440, height: 900 });
  },

  async "a call through call_tool shows as the tool that it names"() {
    await revise("        tools: [list_pods, get_pod_logs]\n", "");
    await newSession();
    await say("Use the catalogue");
    await lastTurn.locator(".step", { hasText: /list_pods\s*through call_tool/ }).click();
    await sees(inspector, /Tool list_pods.*CrashLoopBackOff/s);
  },

  async "a relayed answer streams, and has no request"() {
    await revise("  name: on-call\n", '  name: on-call\n  annotations: {bridle/relay: "true"}\n');
    await newSession();
    await say("Relay", "working");
    await sees(answer, "Tickets speaks, and");
    await release();
    await reaches("completed");
    assert.deepEqual(await answer.allInnerTexts(), ["Tickets speaks, and finally ends."]);
    await sees(lastTurn.locator("footer"), "answered by tickets");
    await lastTurn.locator(".step", { hasText: "relayed from tickets" }).click();
    await sees(inspector, "No model was asked");
  },

  async "a handover shows who answers"() {
    await revise("templateRef: {name: cluster}", "templateRef: {name: cluster}\n        mode: Transfer");
    await newSession();
    await say("Hand over");
    await sees(lastTurn.locator(".step"), "hands over to cluster");
    await sees(lastTurn.locator("footer"), "answered by cluster");
    await screenshot("handover");
  },
});
